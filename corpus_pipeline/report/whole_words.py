"""How many running words are one token. Each distinct word is encoded once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.encoding import Encoder


def count_single_token_words(encoder: Encoder, texts: Texts) -> int:
    """Words, cut as by `str.split`, that are one known token with their leading space."""
    words, counts = _distinct_words(texts)
    if not len(counts):
        return 0
    if not _supplies_spaces(encoder):
        space, nothing = (pa.scalar(text, pa.large_string()) for text in (" ", ""))
        words = pc.binary_join_element_wise(space, words, nothing)
    _, offsets, data = words.buffers()
    borders = np.frombuffer(offsets, np.int64)[words.offset :][: len(words) + 1].copy()
    ids, lengths = encoder.encode(
        Texts(np.frombuffer(memoryview(data).toreadonly(), np.uint8), borders[:-1], borders[1:])
    )
    single = np.flatnonzero(lengths == 1)
    known = ids[np.cumsum(lengths)[single] - 1] != encoder.vocabulary.unknown_id
    return int(counts[single[known]].sum())


def _distinct_words(texts: Texts) -> tuple[pa.LargeStringArray, NDArray[np.int64]]:
    borders, data = np.r_[0, np.cumsum(texts.sizes)], b"".join(texts.runs())
    documents = pa.LargeStringArray.from_buffers(
        len(texts), pa.py_buffer(borders), pa.py_buffer(data)
    )
    counted = pc.value_counts(pc.utf8_split_whitespace(documents).flatten())
    # Unlike `str.split`, Arrow gives an empty word for a space at either end.
    counted = counted.filter(pc.not_equal(counted.field("values"), ""))
    return counted.field("values"), counted.field("counts").to_numpy()


def _supplies_spaces(encoder: Encoder) -> bool:
    """SentencePiece marks a space before any text, and some files would mark ours as a second."""
    once, twice = (encoder.encode(Texts.of([text]))[0].tolist() for text in ("a", "a a"))
    return bool(once and twice == once * 2)
