"""Encoding with any tokenizer that has safe boundaries, asking the reference only about new words.

A word here is the text between two boundaries: some whitespace, and what follows it. A document's
first word starts with the byte _FIRST instead, because tokenizers treat the start differently.

The reference takes longer to start on a text than to encode a word, so it gets new words joined
into texts by a rare word, the anchor. With the anchor `zq`, the new words ` in` and ` on` are sent
as `zq in zq on`. The anchor's ids then show where each word's ids begin.
"""

from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.word_cache import WordCache
from corpus_pipeline.compiled.intrinsics import (
    bytes_equal,
    copy,
    get,
    load_8_bytes,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.character_classes import Bytes, code_point
from corpus_pipeline.pretokenize.scanner import PADDING, PreTokens
from corpus_pipeline.pretokenize.word_table import Cells, Rows
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.compiled import CachingEncoder, Reference, in_parts
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, Place
from corpus_pipeline.tokenizer.encoders.preprocessing import Segments
from corpus_pipeline.tokenizer.encoders.safe_boundaries import AFTER_THREE_BYTES, CODES
from corpus_pipeline.tokenizer.encoders.word_memo import WordMemo
from corpus_pipeline.tokenizer.spec import Spec
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

WINDOW_BYTES = 1 << 20
WORDS_PER_TEXT = 32  # few enough for the reference to spread a window's new words over its threads
# A new word costs the reference several times as much as running text. When over this share of a
# trial's bytes is new, it gets the text directly for a pause, which doubles while trials keep
# failing. The share is up to 0.16 for English and Hindi, and 0.2 to 0.4 for source code.
MAX_NEW_SHARE, TRIAL_BYTES = 0.2, 2_000_000
_FIRST_PAUSE, _LONGEST_PAUSE = 16, 128  # in trials
# Text with longer words than this needs no trial. The mean is 27 for Malayalam and 61 for Thai.
MAX_MEAN_WORD_BYTES = 50
_SAMPLE_BYTES = 20_000

_FIRST = 0xFF  # UTF-8 never has it
_SPACE, _TAB, _LINE_FEED, _RETURN = b" \t\n\r"


class WordByWordEncoder(CachingEncoder):
    """A cache is one thread's, and is dropped after an interrupt."""

    _count_bytes = WINDOW_BYTES

    def __init__(
        self,
        spec: Spec,
        vocabulary: Vocabulary,
        reference: Reference,
        match_special_tokens: bool,
        add_special_tokens: bool,
    ) -> None:
        super().__init__(spec, reference, add_special_tokens)
        self._table = reference().boundary_table(spec, match_special_tokens)
        anchor, self._anchor_ids, self._glue_ids = self._choose_anchor(vocabulary)
        self._table &= self._table[ord(anchor[-1])] | AFTER_THREE_BYTES
        self._glue = np.frombuffer(f" {anchor}".encode(), np.uint8)
        self._tried_bytes = self._new_bytes = self._direct_bytes = 0
        self._pause = _FIRST_PAUSE

    def encode(self, texts: Texts, place: Place = None) -> Encoded:
        """Take a window at a time, so that a trial that fails spares the rest of a large batch."""
        encode = super().encode
        parts = [encode(*part) for part in in_parts(texts, place, WINDOW_BYTES)]
        ids, lengths = zip(*parts or [encode(texts)], strict=True)
        return np.concatenate(ids), np.concatenate(lengths)

    def _choose_anchor(self, vocabulary: Vocabulary) -> tuple[str, int, NDArray[np.uint32]]:
        """Return the anchor, its number of ids at a text's start, and its ids after a space.

        It should be short, and end in a token that is late in the vocabulary, and so rare. It must
        allow as many separators after it as any Latin letter does.
        """
        flags = {letter: int(self._table[ord(letter)]) for letter in reversed(ascii_lowercase)}
        letter = max(flags, key=lambda letter: (flags[letter] & 1, flags[letter].bit_count()))
        if not flags[letter] & 1:
            raise NotByteBpe("a token could span the space between two words")
        late = range(vocabulary.size - 1, max(vocabulary.size * 3 // 4, vocabulary.size - 3000), -1)
        tokens = (vocabulary.token_bytes(i).decode(errors="replace").lstrip() for i in late)
        words = (word for word in tokens if word.isalpha() and ord(word[-1]) < CODES)
        fitting = (word for word in words if self._table[ord(word[-1])] == flags[letter])
        for anchor in [*sorted(fitting, key=len)[:100], letter]:
            try:
                ids, lengths = self._reference().encode(Texts.of([anchor, f"{anchor} {anchor}"]))
            except InputError:
                continue
            glue_ids = ids[2 * lengths[0] :]
            if anchor == letter or (len(glue_ids) and glue_ids[-1] in late):
                return anchor, int(lengths[0]), glue_ids
        raise NotByteBpe("it fails on plain words")

    def _prepare(self, texts: Texts, deferred: NDArray[np.bool_]) -> Segments:
        # Threads may race on these sums. That can change which way a batch goes, but not its ids.
        if self._direct_bytes > 0:
            self._direct_bytes -= int(texts.sizes.sum())
            deferred[:] = True
        elif _is_unspaced(texts):
            deferred[:] = True
        return Segments.of(texts)

    def _split(self, texts: Texts) -> Iterator[PreTokens]:
        for window in map(texts.take, texts.batches(WINDOW_BYTES)):
            size = int(window.sizes.sum()) + len(window) + PADDING
            text, offsets = np.empty(size, np.uint8), np.empty(size // 2 + len(window), np.uint32)
            source, ends = _arrays(window), np.empty(len(window), np.uint32)
            words = _find_words(*source, self._table, text, offsets, ends)
            yield PreTokens(text, offsets[: words + 1], ends)
            self._judge(size - PADDING)

    def _judge(self, size: int) -> None:
        self._tried_bytes += size
        if self._tried_bytes >= TRIAL_BYTES:
            if self._new_bytes > MAX_NEW_SHARE * self._tried_bytes:
                self._direct_bytes = self._pause * self._tried_bytes
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            else:
                self._pause = _FIRST_PAUSE
            self._tried_bytes = self._new_bytes = 0

    def _new_cache(self) -> WordCache:
        return WordMemo(self._split, self._ask_reference)

    def _ask_reference(self, words: Texts, per_text: int = WORDS_PER_TEXT) -> Encoded:
        data = np.empty(int(words.sizes.sum()) + len(self._glue) * len(words) + PADDING, np.uint8)
        ends, opens = np.empty(len(words), np.int64), np.empty(len(words), np.uint8)
        per_text = per_text if len(self._glue_ids) else 1
        _join(*_arrays(words), self._table, self._glue, per_text, data, ends, opens)
        glued = opens == 0
        sizes = np.diff(ends[np.append(~glued[1:], True)], prepend=0)
        ids, lengths = self._reference().encode(Texts.from_sizes(data, sizes))

        # Each word's ids start after those of the anchor or of the glue, and end at the next such.
        extra = np.where(glued, len(self._glue_ids), self._anchor_ids)
        extra[words.data[words.starts] == _FIRST] = 0
        starts = np.empty(len(words), np.int64)
        starts[~glued] = lengths.cumsum() - lengths + extra[~glued]
        if glued.any():
            is_glue = ids == self._glue_ids[-1]
            is_glue[_ranges(starts[~glued] - extra[~glued], extra[~glued])] = False
            if np.count_nonzero(is_glue) != np.count_nonzero(glued):
                return self._ask_reference(words, 1)  # a word has the anchor's id too
            starts[glued] = np.flatnonzero(is_glue) + 1
        lengths = np.append((starts - extra)[1:], len(ids)) - starts
        self._new_bytes += int(words.sizes.sum())
        return ids[_ranges(starts, lengths)], lengths


def _is_unspaced(texts: Texts) -> bool:
    """Judge a large batch by evenly spread bytes from its first document to its last."""
    if texts.sizes.sum() < 10 * _SAMPLE_BYTES:
        return False
    span = texts.data[texts.starts.min() : texts.ends.max()]
    sample = span[:: len(span) // _SAMPLE_BYTES or 1]
    return int(np.count_nonzero(sample <= _SPACE)) * MAX_MEAN_WORD_BYTES < len(sample)


def _arrays(texts: Texts) -> tuple[Bytes, Cells, Cells]:
    return read_only(texts.data), read_only(texts.starts), read_only(texts.ends)


def _ranges(starts: Cells, lengths: Cells) -> Cells:
    """Return `range(start, start + length)` for each pair, end to end."""
    shifts: Cells = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    return shifts + np.arange(len(shifts))


@inline
def _is_boundary(text: Bytes, at: int, separator: int, table: Bytes) -> bool:
    """Return whether the table allows the separator after the character that ends at `at`."""
    start, code = at - 1, get(text, at - 1)
    if code >= 0x80:
        while get(text, start) & 0xC0 == 0x80:
            start -= 1
        if get(text, start) >= 0xF0:  # this is _FIRST, or a code point that the table lacks
            return False
        code = code_point(load_8_bytes(text, start)) & CODES - 1
        if get(table, code) & AFTER_THREE_BYTES and (start < 3 or get(text, start - 3) >> 4 != 0xE):
            return False
    return get(table, code) >> (separator & 7) & 1 == 1


@lean_kernel
def _find_words(
    data: Bytes, starts: Cells, ends: Cells, table: Bytes, text: Bytes, offsets: Rows, last: Rows
) -> int:
    """Copy documents into `text`, each after _FIRST, and split them at their safe boundaries.

    Fills `offsets` and, as `last`, `document_ends` for `PreTokens`. Returns the number of words.
    """
    words = end = 0
    put(offsets, 0, 0)
    for document in range(len(starts)):
        start, size = end + 1, get(ends, document) - get(starts, document)
        put(text, end, _FIRST)
        copy(text, start, data, get(starts, document), size)
        end = start + size
        for block in range(start, end, 64):
            blanks = bytes_equal(text, block, _SPACE) | bytes_equal(text, block, _LINE_FEED)
            blanks |= bytes_equal(text, block, _TAB) | bytes_equal(text, block, _RETURN)
            blanks &= ~(blanks << 1) & (-1 if end - block >= 64 else (1 << end - block) - 1)
            while blanks:
                at = block + trailing_zeros(blanks)
                put(offsets, words + 1, at)
                words += _is_boundary(text, at, get(text, at), table)
                blanks &= blanks - 1
        words += 1
        put(offsets, words, end)
        put(last, document, words)
    return words


@lean_kernel
def _join(
    data: Bytes,
    starts: Cells,
    ends: Cells,
    table: Bytes,
    glue: Bytes,
    per_text: int,
    joined: Bytes,
    joined_ends: Cells,
    opens: Bytes,
) -> None:
    """Write words end to end, with where each ends and whether it opens a text.

    `glue` is a space and the anchor, and goes between two words if that makes a safe boundary.
    Otherwise the second word opens a text: after the anchor, or alone if it is a document's first.
    """
    at, may_glue = 0, False
    for word in range(len(starts)):
        start, end = get(starts, word), get(ends, word)
        is_first = get(data, start) == _FIRST
        new_text = is_first or not may_glue or word % per_text == 0
        skipped = len(glue) if is_first else int(new_text)
        copy(joined, at, glue, skipped, len(glue) - skipped)
        at, start = at + len(glue) - skipped, start + is_first
        copy(joined, at, data, start, end - start)
        at += end - start
        # Looking back from a first word's start could reach into the text before it.
        may_glue = not is_first and _is_boundary(joined, at, _SPACE, table)
        put(joined_ends, word, at)
        put(opens, word, new_text)
