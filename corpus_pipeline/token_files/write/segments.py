"""Segments: runs of encoded documents, each in a task's folder, on their way into token files.

A segment holds the ids end to end in their final type, the offset at which each document starts,
and whichever of the columns below the settings call for. Its ids are deleted as soon as they have
been copied onward, so that the disk holds them only once.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.errors import WorkLost
from corpus_pipeline.token_files.mapping import map_file
from corpus_pipeline.token_files.write.bos_eod import NO_TOKEN

IDS, _OFFSETS = "ids", "offsets"
# Columns have a row for each document. TABLE is an Arrow table, and the others are uint64 arrays.
KEYS = "keys"  # the random key of a shuffle, by which the segment is sorted
SOURCES = "sources"  # the number of the document's source in a mix
TABLE = "table"  # the document's file, line and kept fields
Columns = Mapping[str, Any]


class Size(NamedTuple):
    documents: int
    sequences: int  # the documents that are not empty
    tokens: int


@dataclass(frozen=True)
class Segment:
    folder: Path
    size: Size
    dtype: str
    checksum: str  # of the ids
    columns: Sequence[str]

    @classmethod
    def of(cls, folder: Path, record: Mapping[str, Any]) -> Segment:
        """Open a segment from what `finish_segment` returned."""
        return cls(folder, Size(*record["size"]), *record["content"])

    def ids(self) -> NDArray[Any]:
        return self._read(IDS).view(self.dtype)

    def offsets(self) -> NDArray[np.int64]:
        """Document `i` is `ids[offsets[i]:offsets[i + 1]]`."""
        return self._read(_OFFSETS).view(np.int64)

    def keys(self) -> NDArray[np.uint64]:
        return self._read(KEYS).view(np.uint64)

    def column(self, name: str, rows: slice = slice(None)) -> Any:
        """Return a copy of some rows. A view would keep a file descriptor open."""
        data = self._read(name)
        if name != TABLE:
            return data.view(np.uint64)[rows].copy()
        import pyarrow as pa

        table = pa.ipc.open_file(pa.py_buffer(data)).read_all()[rows]
        return table.take(np.arange(len(table)))

    def free(self, *columns: str) -> None:
        """Delete the ids, and these columns."""
        for name in (IDS, *columns):
            (self.folder / name).unlink(missing_ok=True)

    @property
    def freed(self) -> bool:
        return not (self.folder / IDS).exists()

    def _read(self, name: str) -> NDArray[np.uint8]:
        try:
            return map_file(self.folder / name)
        except FileNotFoundError:
            raise WorkLost("ids that an earlier attempt encoded are missing") from None


def checksum_of(blocks: Iterable[NDArray[Any]]) -> str:
    state = xxhash.xxh3_128()
    for ids in blocks:
        state.update(ids.data)
    return state.hexdigest()


def write_ids(folder: Path, blocks: Iterable[NDArray[Any]]) -> str:
    """Write a segment's ids as they arrive, and return their checksum."""
    with (folder / IDS).open("wb") as file:

        def written(ids: NDArray[Any]) -> NDArray[Any]:
            file.write(ids.data)
            return ids

        return checksum_of(map(written, blocks))


def finish_segment(
    folder: Path, dtype: str, checksum: str, lengths: NDArray[np.int64], columns: Columns
) -> dict[str, Any]:
    """Write what goes with the ids in `folder`, and return the record for `Segment.of`."""
    (folder / _OFFSETS).write_bytes(np.cumsum(np.r_[0, lengths]).data)
    for name, column in columns.items():
        if name == TABLE:
            import pyarrow as pa

            with (folder / name).open("wb") as file, pa.ipc.new_file(file, column.schema) as writer:
                writer.write_table(column.combine_chunks())
        else:
            (folder / name).write_bytes(column.data)
    size = Size(len(lengths), int(np.count_nonzero(lengths)), int(lengths.sum()))
    return {"size": size, "content": [dtype, checksum, list(columns)]}


def write_sorted(
    folder: Path, ids: NDArray[Any], lengths: NDArray[np.int64], columns: Columns
) -> dict[str, Any]:
    """Write documents as a segment in the order of their keys, and return its record."""
    order, dtype = np.argsort(columns[KEYS]), ids.dtype.name
    starts = np.cumsum(lengths) - lengths
    checksum = write_ids(folder, [gather(ids, starts[order], lengths[order], dtype)])
    ordered = {name: column.take(order) for name, column in columns.items()}
    return finish_segment(folder, dtype, checksum, lengths[order], ordered)


def join_column(name: str, parts: Sequence[Any]) -> Any:
    if name != TABLE:
        return np.concatenate(parts)
    import pyarrow as pa

    return pa.concat_tables(parts)


def tokens_by_source(task: tuple[Segment, int, int]) -> NDArray[np.int64]:
    """Add up a segment's first `tokens` tokens by source, for a mix of `sources` sources."""
    segment, tokens, sources = task
    lengths = np.diff(np.minimum(segment.offsets(), tokens))
    return np.bincount(segment.column(SOURCES).astype(np.intp), lengths, sources).astype(np.int64)


def gather(
    ids: NDArray[Any],
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    dtype: str,
    bos: int = NO_TOKEN,
    eod: int = NO_TOKEN,
) -> NDArray[Any]:
    """Concatenate `bos`, `ids[start:start + length]` and `eod` for each non-empty document.

    The result has type `dtype`, which every id must fit.
    """
    extra_tokens = (bos != NO_TOKEN) + (eod != NO_TOKEN)
    gathered = np.empty(lengths.sum() + extra_tokens * np.count_nonzero(lengths), dtype)
    _gather(read_only(ids), read_only(starts), read_only(lengths), bos, eod, gathered)
    return gathered


@lean_kernel
def _gather(
    ids: NDArray[Any],
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    bos: int,
    eod: int,
    gathered: NDArray[Any],
) -> None:
    """Fill `gathered`, which has exactly the room needed. `gathered[:at]` is always final."""
    at = 0
    for document in range(len(starts)):
        start, length = starts[document], lengths[document]
        if length == 0:
            continue
        if bos != NO_TOKEN:
            gathered[at] = bos
            at += 1
        # Indices that count from zero cannot be negative, which lets the copy be vectorised.
        source, target = ids[start : start + length], gathered[at : at + length]
        for i in range(length):
            target[i] = source[i]
        at += length
        if eod != NO_TOKEN:
            gathered[at] = eod
            at += 1
