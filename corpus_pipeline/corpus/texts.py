"""A batch of documents as bytes and offsets: what readers return and kernels take."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Texts:
    """Document `i` is `data[starts[i]:ends[i]]`, and is valid UTF-8.

    Documents may leave gaps, so a selection from a memory-mapped shard copies no text.
    Kernels check no bounds, so the constructor checks the offsets. That takes some microseconds,
    which `of`, `of_bytes` and `take` save because their offsets cannot be wrong.
    """

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def __post_init__(self) -> None:
        starts, ends = self.starts, self.ends
        if self.data.dtype != np.uint8 or not self.data.flags.c_contiguous:
            raise ValueError("data must be a contiguous array of uint8.")
        if starts.shape != ends.shape or not starts.dtype == ends.dtype == np.int64:
            raise ValueError("starts and ends must be int64 arrays of the same length.")
        if (wrong := (starts < 0) | (ends < starts) | (ends > len(self.data))).any():
            span = f"{starts[wrong][0]}:{ends[wrong][0]}"
            raise ValueError(f"the offsets {span} are not a range within {len(self.data)} bytes.")

    @classmethod
    def _unchecked(cls, **arrays: NDArray[np.integer]) -> "Texts":
        texts = object.__new__(cls)
        vars(texts).update(arrays)
        return texts

    @classmethod
    def of(cls, documents: Iterable[str]) -> "Texts":
        return cls.of_bytes([document.encode() for document in documents])

    @classmethod
    def of_bytes(cls, documents: Sequence[bytes]) -> "Texts":
        sizes = np.fromiter(map(len, documents), np.int64, len(documents))
        data, ends = np.frombuffer(b"".join(documents), np.uint8), sizes.cumsum()
        return cls._unchecked(data=data, starts=ends - sizes, ends=ends)

    @classmethod
    def from_sizes(cls, data: NDArray[np.uint8], sizes: NDArray[np.integer]) -> "Texts":
        """Documents that lie end to end."""
        ends = sizes.cumsum(dtype=np.int64)
        return cls(data, ends - sizes, ends)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.ends - self.starts

    def take(self, which: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Texts":
        starts, ends = (np.ascontiguousarray(array[which]) for array in (self.starts, self.ends))
        return self._unchecked(data=self.data, starts=starts, ends=ends)

    def batches(self, max_bytes: int) -> Iterator[slice]:
        """Slices for `take`, each a document and those that end within `max_bytes` after it."""
        ends, first = np.cumsum(self.sizes), 0
        while first < len(self):
            last = int(np.searchsorted(ends, ends[first] + max_bytes))
            yield slice(first, last)
            first = last

    def views(self) -> Iterator[memoryview]:
        data = self.data.data
        return (data[a:b] for a, b in zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    def strings(self) -> list[str]:
        return [str(view, "utf-8") for view in self.views()]

    def runs(self) -> Iterator[memoryview]:
        """All the text in order, in as few slices as the gaps allow."""
        if len(self):
            gaps = np.flatnonzero(self.starts[1:] != self.ends[:-1])
            starts, ends = self.starts[np.r_[0, gaps + 1]], self.ends[np.r_[gaps, -1]]
            yield from Texts(self.data, starts, ends).views()

    def heads(self, max_bytes: int | NDArray[np.int64]) -> "Texts":
        """Each document truncated to `max_bytes`, between characters."""
        return Texts(self.data, self.starts, self.starts + self.head_sizes(max_bytes))

    def head_sizes(self, max_bytes: int | NDArray[np.int64]) -> NDArray[np.int64]:
        """The size of each document's longest prefix that fits and ends between characters."""
        kept = np.minimum(self.sizes, max_bytes)
        cut = np.flatnonzero(kept < self.sizes)
        while len(cut := cut[self.data[self.starts[cut] + kept[cut]] & 0xC0 == 0x80]):
            kept[cut] -= 1
        return kept
