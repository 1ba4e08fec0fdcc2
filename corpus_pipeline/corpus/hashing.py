"""The only source of random choices: hashes that no dependency upgrade can change."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def hash_texts(seed: int, texts: Iterable[bytes | memoryview]) -> NDArray[np.uint64]:
    """The first 8 bytes, little-endian, of SHA-256 over the seed in decimal, `:` and the text."""
    prefix = hashlib.sha256(b"%d:" % seed)
    heads = bytearray()
    for text in texts:
        digest = prefix.copy()
        digest.update(text)
        heads += digest.digest()[:8]
    return np.frombuffer(heads, "<u8")


def hash_positions(seed: int, first: int, count: int) -> NDArray[np.uint64]:
    """Outputs `first` onward of SplitMix64, whose state starts at the hash of the empty text.

    No two positions share a value, so sorting by it is a random order without ties.
    """
    return hash_numbers(seed, np.arange(first + 1, first + count + 1, dtype=np.uint64))


def hash_numbers(seed: int, steps: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """That generator's output after each of these numbers of steps."""
    x = steps * np.uint64(0x9E3779B97F4A7C15) + hash_texts(seed, [b""])[0]
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))
