"""A stored corpus: memory-mapped shards of text, and a selection from each.

Stored text is three files with one stem: `.utf8` holds the documents end to end, `.npy` a row
for each (where it ends, and the file and line that it came from), and `.json` the files' names.
A selection is a `.npy` of (document, bytes kept) rows, so sampling or splitting copies no text.
"""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.files import read_json, write_json

_DOCUMENT = np.dtype([("end", "<i8"), ("line", "<i8"), ("file", "<i4")])


@dataclass(frozen=True)
class Origins:
    """Document `i` began on line (or row) `lines[i]` of the file called `names[files[i]]`."""

    names: Sequence[str]
    files: NDArray[np.integer]
    lines: NDArray[np.integer]

    def take(self, which: NDArray[np.integer] | NDArray[np.bool_]) -> "Origins":
        return Origins(self.names, self.files[which], self.lines[which])

    def place(self, document: int) -> str:
        return f"{self.names[self.files[document]]}:{self.lines[document]}"


@dataclass(frozen=True)
class Shard:
    """A light, picklable handle: text is read only by whoever calls `texts`."""

    stem: Path
    documents: int
    bytes: int
    selection: Path | None = None
    # A reader that starts in the middle of a file learns its line numbers only afterwards.
    lines_before: int = 0

    def _rows(self) -> NDArray[np.void]:
        return np.asarray(np.load(self.stem.with_suffix(".npy"), mmap_mode="r"))

    def _selected(self) -> NDArray[np.int64]:
        """Two rows: the stored documents that are in this shard, and the bytes kept of each."""
        if self.selection is None:
            return np.stack([np.arange(self.documents), np.diff(self._rows()["end"], prepend=0)])
        return np.asarray(np.load(self.selection), np.int64)

    def sizes(self) -> NDArray[np.int64]:
        return np.asarray(self._selected()[1])

    def texts(self) -> Texts:
        documents, kept = self._selected()
        offsets = np.r_[0, self._rows()["end"]]
        with self.stem.with_suffix(".utf8").open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if offsets[-1] else b""
        starts = offsets[documents]
        return Texts(np.frombuffer(data, np.uint8), starts, starts + kept)

    def origins(self) -> Origins:
        rows, documents = self._rows(), self._selected()[0]
        names = read_json(self.stem.with_suffix(".json"))
        return Origins(names, rows["file"][documents], rows["line"][documents] + self.lines_before)

    def select(self, path: Path, which: NDArray[np.integer], kept: NDArray[np.int64]) -> "Shard":
        """Keep the first `kept[i]` bytes of document `which[i]`, and save that choice as `path`."""
        selected = self._selected()
        selection = np.stack([selected[0][which], kept])
        if self.selection is None and np.array_equal(selection, selected):
            return self
        np.save(path, selection.astype("<u4"))
        return replace(self, documents=len(which), bytes=int(kept.sum()), selection=path)


def write_shard(stem: Path, texts: Texts, origins: Origins) -> Shard:
    rows = np.empty(len(texts), _DOCUMENT)
    rows["end"], rows["line"], rows["file"] = np.cumsum(texts.sizes), origins.lines, origins.files
    with stem.with_suffix(".utf8").open("wb") as file:
        file.writelines(texts.runs())
    np.save(stem.with_suffix(".npy"), rows)
    write_json(stem.with_suffix(".json"), list(origins.names))
    return Shard(stem, len(texts), int(texts.sizes.sum()))


@dataclass(frozen=True)
class Corpus:
    """Documents in order. A shard may appear more than once."""

    shards: Sequence[Shard]

    @property
    def documents(self) -> int:
        return sum(shard.documents for shard in self.shards)

    @property
    def bytes(self) -> int:
        return sum(shard.bytes for shard in self.shards)

    @property
    def shard_bytes(self) -> list[int]:
        return [shard.bytes for shard in self.shards]
