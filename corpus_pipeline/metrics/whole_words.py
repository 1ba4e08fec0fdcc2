"""How many running words are one token. Each distinct word is encoded once."""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.blanks import split_before_blanks
from corpus_pipeline.pretokenize.scanner import WINDOW_BYTES, joined
from corpus_pipeline.pretokenize.text_stats import text_stats
from corpus_pipeline.pretokenize.word_counts import count_pre_tokens
from corpus_pipeline.tokenizer.encoders.encoder import Encoder

# By code point. U+3000 is the last space, so the final entry stands for all later characters.
_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])


def count_single_token_words(encoder: Encoder, texts: Texts) -> int:
    """Count the words, as `str.split` finds them, that are one known token after a space."""
    windows = (split_before_blanks(texts.take(part)) for part in texts.batches(WINDOW_BYTES))
    distinct = count_pre_tokens(windows)
    # Only the distinct parts need the slower search for every kind of space.
    words_in_each = text_stats(distinct.words)[1]
    words = _split_at_spaces(distinct.words, int(words_in_each.sum()))
    ids, lengths = encoder.encode(words if _supplies_spaces(encoder) else _with_spaces(words))
    single = np.flatnonzero(lengths == 1)
    known = ids[np.cumsum(lengths)[single] - 1] != encoder.vocabulary.unknown_id
    return int(np.repeat(distinct.counts, words_in_each)[single[known]].sum())


def _supplies_spaces(encoder: Encoder) -> bool:
    """Whether the tokenizer adds a leading space itself, as SentencePiece does."""
    once, twice = (encoder.encode(Texts.of([text]))[0].tolist() for text in ("a", "a a"))
    return bool(once and twice == once * 2)


def _with_spaces(words: Texts) -> Texts:
    data, sizes = joined(words), words.sizes
    spaced, ends = np.insert(data, np.cumsum(sizes) - sizes, ord(" ")), np.cumsum(sizes + 1)
    return Texts(read_only(spaced), ends - sizes - 1, ends)


def _split_at_spaces(texts: Texts, words: int) -> Texts:
    # One entry to spare, for the write that follows the last word.
    starts, ends = np.empty((2, words + 1), np.int64)
    _find_words(texts.data, texts.starts, texts.ends, _IS_SPACE, starts, ends)
    return Texts(texts.data, starts[:-1], ends[:-1])


@lean_kernel
def _find_words(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    is_space: NDArray[np.bool_],
    word_starts: NDArray[np.int64],
    word_ends: NDArray[np.int64],
) -> None:
    """Write the offsets of the whitespace-separated words of all documents, in order.

    The first `words` entries are finished, non-empty words. Each space writes the text since the
    last one into the next entry, and keeps it by counting it only if it is not empty.
    """
    words = 0
    for document in range(len(starts)):
        start, end = starts[document], ends[document]
        for at in range(start, end):
            lead = np.int64(data[at])
            if lead <= 0x20:
                code, size = lead, 1
            elif lead == 0xC2:
                code, size = np.int64(data[at + 1]), 2
            elif 0xE1 <= lead <= 0xE3:
                code, size = (lead & 15) << 12 | (data[at + 1] & 63) << 6 | data[at + 2] & 63, 3
            else:
                continue  # no space starts with any other byte
            if is_space[min(int(code), len(is_space) - 1)]:
                word_starts[words], word_ends[words] = start, at
                words += at > start
                start = at + size
        word_starts[words], word_ends[words] = start, end
        words += end > start
