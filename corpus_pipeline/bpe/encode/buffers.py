"""Large arrays whose memory is used again, since a fresh page can cost more than filling it."""

import weakref
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import Item

_SMALL_BYTES = 1 << 18  # the allocator reuses smaller blocks by itself
_LEAST_BYTES, _MOST_BYTES = 16 << 20, 64 << 20  # of a buffer; only the pages in use take memory
_KEPT = 12


class Buffers(Generic[Item]):
    """Lends arrays to one thread at a time. One comes back when its last view is gone."""

    def __init__(self, dtype: type[Item]) -> None:
        self._dtype = np.dtype(dtype)
        self._lent: list[tuple[NDArray[np.uint8], weakref.ref[NDArray[Item]]]] = []

    def take(self, items: int) -> NDArray[Item]:
        size = items * self._dtype.itemsize
        if not _SMALL_BYTES < size <= _MOST_BYTES:
            return np.empty(items, self._dtype)
        unused = (i for i, (_, user) in enumerate(self._lent) if user() is None)
        fitting = [i for i in unused if len(self._lent[i][0]) >= size]
        if fitting:
            memory, _ = self._lent.pop(fitting[-1])
        else:  # with room to spare, or each slightly larger batch would need another
            memory = np.empty(max(2 << size.bit_length(), _LEAST_BYTES), np.uint8)
        array = np.frombuffer(memory.data, self._dtype, items)
        self._lent = [*self._lent, (memory, weakref.ref(array))][-_KEPT:]
        return array
