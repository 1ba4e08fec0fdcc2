"""A 128-bit hash of each document: too many bits for two different texts to share by chance.

It is SipHash-2-4 (Aumasson and Bernstein), with the key of its published test vectors. A kernel
computes it because a call to `hashlib` costs more than reading a short document does.
"""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, load_8_bytes
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts

State = tuple[int, int, int, int]

_KEY = 0x0706050403020100, 0x0F0E0D0C0B0A0908
_START = (
    _KEY[0] ^ 0x736F6D6570736575,
    _KEY[1] ^ 0x646F72616E646F6D ^ 0xEE,
    _KEY[0] ^ 0x6C7967656E657261,
    _KEY[1] ^ 0x7465646279746573,
)


def fingerprints(texts: Texts) -> NDArray[np.int64]:
    """Two rows: the first and the second half of each document's hash."""
    halves = np.empty((2, len(texts)), np.int64)
    _siphash(read_only(texts.data), read_only(texts.starts), read_only(texts.ends), halves)
    return halves


@lean_kernel
def _siphash(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    halves: NDArray[np.int64],
) -> None:
    """Absorb each document in 8-byte words, and read nothing past the end of `data`.

    The last word holds the bytes that are left over, and the size in its top byte.
    """
    for document in range(len(starts)):
        state, at, end = _START, starts[document], ends[document]
        last = (end - at) << 56
        while at + 8 <= end:
            state = _absorb(state, load_8_bytes(data, at))
            at += 8
        if at + 8 <= len(data):
            last |= load_8_bytes(data, at) & (1 << 8 * (end - at)) - 1
        else:
            for byte in range(end - at):
                last |= get(data, at + byte) << (8 * byte)
        a, b, c, d = _absorb(state, last)
        a, b, c, d = _two_rounds(_two_rounds((a, b, c ^ 0xEE, d)))
        halves[0, document] = a ^ b ^ c ^ d
        a, b, c, d = _two_rounds(_two_rounds((a, b ^ 0xDD, c, d)))
        halves[1, document] = a ^ b ^ c ^ d


@inline
def _absorb(state: State, word: int) -> State:
    a, b, c, d = state
    a, b, c, d = _two_rounds((a, b, c, d ^ word))
    return a ^ word, b, c, d


@inline
def _two_rounds(state: State) -> State:
    a, b, c, d = state
    for _ in range(2):
        a, c = _add(a, b), _add(c, d)
        b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
        a, c = _add(_rotate(a, 32), d), _add(c, b)
        b, d = _rotate(b, 17) ^ c, _rotate(d, 21) ^ a
        c = _rotate(c, 32)
    return a, b, c, d


@inline
def _add(left: int, right: int) -> int:
    """Unsigned, because the compiler may assume that a signed sum does not overflow."""
    return np.int64(np.uint64(left) + np.uint64(right))  # type: ignore[return-value]


@inline
def _rotate(value: int, bits: int) -> int:
    return (value << bits) | ((value >> (64 - bits)) & ((1 << bits) - 1))
