"""BPE on documents, merging each distinct word once.

One kernel takes a window of text through every step, and then the next window. So a window can be
small enough to stay in the processor's cache, and Python, which needs the GIL, seldom runs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.buffers import Buffers
from corpus_pipeline.bpe.encode.character_merges import CharacterMerges, Ids, no_character_merges
from corpus_pipeline.bpe.encode.known_words import (
    KnownWords,
    Table,
    Words,
    add_words,
    is_spent,
    linked,
)
from corpus_pipeline.bpe.encode.look_up import Output, Places, look_up, write_ids
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID, MergeRanks
from corpus_pipeline.bpe.encode.merge_words import MergeBuffers, merge_words
from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.character_classes import Bytes
from corpus_pipeline.pretokenize.junctions import NO_JUNCTIONS, Junctions
from corpus_pipeline.pretokenize.patterns import Pattern, PatternRules
from corpus_pipeline.pretokenize.scanner import (
    PADDING,
    arrays_of,
    fill_window,
    scanner_tables,
)
from corpus_pipeline.progress import advance
from corpus_pipeline.units import show_bytes

Integers = NDArray[np.int64]

WINDOW_BYTES = 1 << 15
MAX_WORD_BYTES = 500_000_000  # so that a link to a window's ids stays below the flags of `Places`

_WINDOWS_PER_CALL = 256  # so that an interrupt need not wait long
_UNSPLIT = Pattern.named("none")


class _Source(NamedTuple):
    data: Bytes
    starts: Integers
    ends: Integers
    trailing_ids: Ids
    classes: Bytes  # of every code point
    rules: PatternRules
    junctions: Junctions


class _Window(NamedTuple):
    text: Bytes
    classes: Bytes
    offsets: Ids
    document_ends: Ids
    places: Places
    new_ids: Ids
    buffers: MergeBuffers

    @classmethod
    def of_size(cls, size: int) -> "_Window":
        size += PADDING
        text, classes = np.empty((2, size), np.uint8)
        offsets, ends = np.empty((2, size), np.uint32)
        new_ids = np.empty(2 * size, np.uint32)  # BPE makes no more ids than bytes
        buffers = MergeBuffers.for_words(size)
        return cls(text, classes, offsets, ends, Places.for_words(size), new_ids, buffers)

    def larger(self) -> "_Window":
        if len(self.text) > MAX_WORD_BYTES:
            raise InputError(
                f"a document has a word of over {show_bytes(MAX_WORD_BYTES)}, which is the limit. "
                "Shorten long documents with a truncate stage's max_document_bytes."
            )
        return self.of_size(4 * len(self.text))


class _Workspace(NamedTuple):
    """The memory that one thread needs while it encodes."""

    window: _Window
    outputs: Buffers[np.uint32]


# All encoders share these. One whose work was interrupted is not put back.
_idle: list[_Workspace] = []


def unreachable(tokens: Texts, ranks: MergeRanks, characters: CharacterMerges) -> Integers:
    """Return the ids whose bytes, `tokens[id]`, merge into something else."""
    words, ids = Words.of(tokens), np.flatnonzero(tokens.sizes)
    found = np.empty(len(words.text) + len(tokens), np.uint32)
    buffers = MergeBuffers.for_words(int(tokens.sizes.max()))
    merge_words(words, ids.astype(np.uint32), ranks, characters, buffers, found)
    links = words.links[ids]
    other: Integers = ids[(found[links] != 1) | (found[links + 1] != ids)]
    return other


class WordEncoder:
    """Threads may share an encoder, and then share the words that it has learned.

    `whole_words` are not merged: each is one token, with the id in `whole_ids`. Starting with the
    vocabulary's other words would save little, and push common words out of their first entries.
    """

    def __init__(
        self,
        ranks: MergeRanks,
        whole_words: Texts,
        whole_ids: Ids | Integers,
        characters: CharacterMerges | None = None,
        pattern: Pattern = _UNSPLIT,
        junctions: Junctions = NO_JUNCTIONS,
    ) -> None:
        self._merges = ranks, characters or no_character_merges()
        self._splitting = *scanner_tables(pattern), junctions
        found, links = linked(whole_ids.astype(np.uint32), np.ones(len(whole_ids), np.int64))
        words = Words.of(whole_words)._replace(links=links)
        self._known = KnownWords(words, found, len(ranks.made))

    def encode(self, texts: Texts, trailing_ids: Ids, with_ids: bool = True) -> Output:
        """Return the documents' ids, each followed by its trailing id, and their offsets."""
        try:
            space = _idle.pop()
        except IndexError:
            space = _Workspace(_Window.of_size(WINDOW_BYTES), Buffers(np.uint32))
        # The pages that stay unwritten cost nothing.
        room = int(texts.sizes.sum()) + len(texts) + PADDING if with_ids else 0
        output = Output(space.outputs.take(room), np.zeros(len(texts) + 1, np.int64))
        source = _Source(*arrays_of(texts), read_only(trailing_ids), *self._splitting)
        window = space.window
        document = done = written = 0
        while document < len(texts):
            document, done, written, is_too_long = _encode_windows(
                source, window, self._known.table(), *self._merges, output, document, done, written
            )
            if is_too_long:
                window = window.larger()
            advance(0)  # lets an interrupt stop the work
        _idle.append(space)
        return Output(output.ids[:written], output.offsets)

    def encode_words(self, words: Texts) -> tuple[Ids, Integers]:
        """Return the ids of texts that have no trailing ids, and how many each has."""
        ids, offsets = self.encode(words, np.full(len(words), NO_ID, np.uint32))
        return ids, np.diff(offsets)


@lean_kernel
def _encode_windows(
    source: _Source,
    window: _Window,
    table: Table,
    ranks: MergeRanks,
    characters: CharacterMerges,
    output: Output,
    document: int,
    done: int,
    written: int,
) -> tuple[int, int, int, bool]:
    """Encode some windows of text, from `done` bytes into `document`, until the table is spent.

    Returns the new `document`, `done` and `written`, and whether the next word is longer than the
    window.
    """
    data, starts, ends, trailing_ids, code_classes, rules, junctions = source
    text, (offsets, document_ends, places, new_ids, buffers) = window.text, window[2:]
    for _ in range(_WINDOWS_PER_CALL):
        count, ended, done = fill_window(
            data, starts, ends, document, done, code_classes, rules, junctions, *window[:4]
        )
        if not (count or ended):
            return document, done, written, True
        new = places.new[: look_up(table, text, offsets[: count + 1], places)]
        if len(new):
            words = Words(text, offsets, offsets[1:], places.links)
            merge_words(words, new, ranks, characters, buffers, new_ids)
            add_words(table, words, new, new_ids, True)
        documents = document_ends[:ended], trailing_ids[document:]
        rest = Output(output.ids, output.offsets[document + 1 :])
        written = write_ids(table, places, new_ids, count, *documents, rest, written)
        document += ended
        if document == len(starts) or is_spent(table):
            break
    return document, done, written, False
