"""MinHash signatures, and the bands by which similar ones find each other.

Under a random order of all n-grams, two documents have the same least n-gram with a probability
that is their Jaccard similarity. A signature holds one byte of that n-gram's hash for each of 128
orders. Unrelated bytes agree once in 256 times, for which the estimate corrects (Li and König's
b-bit minwise hashing). Its standard error is 0.035 at a similarity of 0.8, and 0.027 at 0.9.
"""

from math import ceil

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import count_ones, differing_bytes, get, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.hashing import hash_positions
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.ngrams import NGrams, hash_ngrams
from corpus_pipeline.curation.words import BATCH_BYTES, scramble, split_words
from corpus_pipeline.progress import advance

Signatures = NDArray[np.uint8]  # a row for each document

HASHES = 128
FACTORS = read_only(hash_positions(0, 0, HASHES).astype(np.uint32) | np.uint32(1))
BYTE_FACTOR = 0x9E3779B1  # the top bits of a least value are mostly 0, and its low bits are weak
_MIN_ROWS = 4  # with under 32 bits, the buckets of a large corpus would fill up with strangers
_MIN_RECALL = 0.9


def signatures(texts: Texts, ngram: int) -> Signatures:
    found, least = np.empty((len(texts), HASHES), np.uint8), np.empty(HASHES, np.uint32)
    for batch in texts.batches(BATCH_BYTES):
        part = texts.take(batch)
        _sign(hash_ngrams(part, split_words(part), ngram), FACTORS, least, found[batch])
        advance(int(part.sizes.sum()))
    return found


@lean_kernel
def _sign(
    ngrams: NGrams, factors: NDArray[np.uint32], least: NDArray[np.uint32], found: Signatures
) -> None:
    """Take four n-grams at a time through all orders, which LLVM does with vector instructions.

    At a document's end the last n-gram is taken again, which changes no minimum.
    """
    for document in range(len(found)):
        last = ngrams.offsets[document + 1] - 1
        for order in range(HASHES):
            least[order] = 0xFFFFFFFF
        for at in range(ngrams.offsets[document], last + 1, 4):
            a, b = get(ngrams.hashes, at), get(ngrams.hashes, min(at + 1, last))
            c, d = get(ngrams.hashes, min(at + 2, last)), get(ngrams.hashes, min(at + 3, last))
            for order in range(HASHES):
                factor = factors[order]
                ranks = _rank(a, factor), _rank(b, factor), _rank(c, factor), _rank(d, factor)
                least[order] = min(least[order], min(ranks))
        for order in range(HASHES):
            found[document, order] = np.uint32(least[order] * np.uint32(BYTE_FACTOR)) >> 24


@inline
def _rank(hashed: int, factor: np.uint32) -> np.uint32:
    """Both halves count, or among millions of one-n-gram documents some would seem equal."""
    return np.uint32(np.uint32(np.uint32(hashed) * factor) + np.uint32(hashed >> 32))


def rows_per_band(similarity: float) -> int:
    """The widest bands of which a pair at this similarity shares one nine times in ten.

    For 0.8 that is 16 bands of 8 rows, which a pair at 0.9 misses once in 8,000 times.
    """
    return max(
        rows
        for rows in range(_MIN_ROWS, HASHES + 1)
        if rows == _MIN_ROWS or 1 - (1 - similarity**rows) ** (HASHES // rows) >= _MIN_RECALL
    )


def band_keys(found: Signatures, rows: int) -> NDArray[np.int64]:
    """A row for each document: the hash of each band's number and bytes."""
    keys = np.empty((len(found), HASHES // rows), np.int64)
    _hash_bands(read_only(found).reshape(-1), rows, keys)
    return keys


@lean_kernel
def _hash_bands(found: Signatures, rows: int, keys: NDArray[np.int64]) -> None:
    """Each band has its own range of top bits, so a large group's buckets share no partition."""
    share = (1 << 24) // keys.shape[1]
    for document in range(len(keys)):
        for band in range(keys.shape[1]):
            key, start = scramble(band + 1), document * HASHES + band * rows
            for at in range(start, start + rows):
                key = (key ^ get(found, at)) * 0x5851F42D4C957F2D
            key = scramble(scramble(key))
            top = (band << 32 | key >> 32 & 0xFFFFFFFF) * share >> 24
            keys[document, band] = top << 32 | key & 0xFFFFFFFF


def bytes_needed(similarity: float) -> int:
    """In how many bytes two signatures must agree for this estimate."""
    return ceil(HASHES * (similarity + (1 - similarity) / 256))


def estimate(agreeing: int) -> float:
    return (agreeing / HASHES * 256 - 1) / 255


def count_agreeing(
    one: Signatures, rows: NDArray[np.int64], other: Signatures, other_rows: NDArray[np.int64]
) -> NDArray[np.uint8]:
    """For each `i`, the bytes in which `one[rows[i]]` and `other[other_rows[i]]` agree."""
    counts = np.empty(len(rows), np.uint8)
    flat, other_flat = read_only(one).reshape(-1), read_only(other).reshape(-1)
    _compare(flat, read_only(rows), other_flat, read_only(other_rows), counts)
    return counts


@lean_kernel
def _compare(
    one: Signatures,
    rows: NDArray[np.int64],
    other: Signatures,
    other_rows: NDArray[np.int64],
    counts: NDArray[np.uint8],
) -> None:
    for pair in range(len(rows)):
        start, other_start, count = rows[pair] * HASHES, other_rows[pair] * HASHES, HASHES
        for at in range(0, HASHES, 32):
            count -= count_ones(differing_bytes(one, start + at, other, other_start + at))
        put(counts, pair, count)
