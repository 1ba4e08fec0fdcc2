"""A batch of documents as bytes and offsets: what readers give and kernels take."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Texts:
    """Document `i` is `data[starts[i]:ends[i]]`, and is valid UTF-8.

    Documents may leave gaps, so a selection from a memory-mapped shard copies no text.
    `data` is contiguous and read-only, and nothing may be read past its end.
    """

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, documents: Iterable[str]) -> "Texts":
        encoded = [document.encode() for document in documents]
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        ends = np.cumsum(sizes)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), ends - sizes, ends)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.ends - self.starts

    def take(self, which: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Texts":
        starts, ends = np.ascontiguousarray(self.starts[which]), self.ends[which]
        return Texts(self.data, starts, np.ascontiguousarray(ends))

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
        if not len(self):
            return
        gaps = np.flatnonzero(self.starts[1:] != self.ends[:-1])
        joined = Texts(self.data, self.starts[np.r_[0, gaps + 1]], self.ends[np.r_[gaps, -1]])
        yield from joined.views()

    def head_sizes(self, max_bytes: int | NDArray[np.int64]) -> NDArray[np.int64]:
        """The size of each document's longest head that fits and ends between characters."""
        kept = np.minimum(self.sizes, max_bytes)
        cut = np.flatnonzero(kept < self.sizes)
        while len(cut := cut[self.data[self.starts[cut] + kept[cut]] & 0xC0 == 0x80]):
            kept[cut] -= 1
        return kept
