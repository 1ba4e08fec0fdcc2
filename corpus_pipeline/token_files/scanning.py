"""Scanning arrays that may be far larger than memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK = 1 << 20


def blocks(array: NDArray[Any], within: range | None = None) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield (start, view) for consecutive blocks that are small enough to compute on."""
    within = range(len(array)) if within is None else within
    for first in within[::_BLOCK]:
        yield first, array[first : min(first + _BLOCK, within.stop)]


def invalid_ids(ids: NDArray[Any], vocab_size: int) -> NDArray[np.intp]:
    """Return the positions of the values that are not ids in a vocabulary of this size."""
    fits = (ids >= 0) & (ids < vocab_size)
    return np.flatnonzero(~(fits & (ids == np.floor(ids)) if ids.dtype.kind == "f" else fits))


def locate(lengths: NDArray[np.integer], token: int) -> tuple[int, int]:
    """Return the sequence that holds a dataset's token, and the token's position in it."""
    for first, block in blocks(lengths):
        ends = np.cumsum(block, dtype=np.int64)
        if token < ends[-1]:
            number = int(ends.searchsorted(token, side="right"))
            return first + number, token - int(ends[number] - block[number])
        token -= int(ends[-1])
    raise IndexError("the token lies past the last sequence")
