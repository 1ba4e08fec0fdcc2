"""The `.idx` of Megatron's indexed datasets, and of fairseq's, which has no documents.

After the header come each sequence's length in tokens (int32), its offset in the `.bin` in bytes
(int64), the sequence at which each document starts and the last one ends (int64), and in a
multimodal set each sequence's mode (int8). All of it is little-endian.
"""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import InputError
from corpus_pipeline.token_files.mapping import blocks, create_file, damaged, map_file, write_at

_MAGIC = b"MMIDIDX\0\0"
_OLD_MAGIC = b"TNTIDX\0\0"
_FAIRSEQ_HEADER = struct.Struct("<9sQBQ")  # magic, version, dtype code, sequences
_HEADER = struct.Struct("<9sQBQQ")  # and document boundaries
_DTYPES = ("u1", "i1", "<i2", "<i4", "<i8", "<f8", "<f4", "<u2", "<u4", "<u8")  # codes from 1


@dataclass(frozen=True)
class Index:
    dtype: np.dtype[Any]
    lengths: NDArray[np.int32]
    offsets: NDArray[np.int64]
    boundaries: NDArray[np.int64] | None  # fairseq has none
    modes: NDArray[np.int8] | None

    @property
    def bin_bytes(self) -> int:
        """The size that the `.bin` must have."""
        if not len(self.lengths):
            return 0
        return int(self.offsets[-1]) + int(self.lengths[-1]) * self.dtype.itemsize


def create_index(path: Path, dtype: np.dtype[Any], sequences: int, documents: int) -> None:
    """Write the header and the first boundary, which is 0; `fill_index` writes the rest."""
    code = [np.dtype(name) for name in _DTYPES].index(dtype) + 1
    header = _HEADER.pack(_MAGIC, 1, code, sequences, documents + 1)
    create_file(path, header, _HEADER.size + 12 * sequences + 8 * (documents + 1))


def fill_index(
    path: Path,
    sequences: int,
    document_tokens: NDArray[np.int64],
    *,
    first_document: int,
    first_sequence: int,
    first_byte: int,
    id_bytes: int,
) -> None:
    """Write the entries for consecutive documents. An empty document has no sequence."""
    lengths = document_tokens[document_tokens > 0]
    offsets = first_byte + (np.cumsum(lengths) - lengths) * id_bytes
    boundaries = first_sequence + np.cumsum(document_tokens > 0)
    write_at(
        path,
        (_HEADER.size + 4 * first_sequence, lengths.astype("<i4")),
        (_HEADER.size + 4 * sequences + 8 * first_sequence, offsets.astype("<i8")),
        (_HEADER.size + 12 * sequences + 8 * (first_document + 1), boundaries.astype("<i8")),
    )


def read_index(path: Path) -> Index:
    """Map an index, once its size agrees with its header. Takes the same time at any size."""
    data = map_file(path)
    dtype, sequences = _read_header(path, data[: _HEADER.size].tobytes())
    if len(data) == _FAIRSEQ_HEADER.size + 12 * sequences:
        lengths, offsets = np.split(data[_FAIRSEQ_HEADER.size :], [4 * sequences])
        return Index(dtype, lengths.view("<i4"), offsets.view("<i8"), None, None)
    boundary_count = _HEADER.unpack_from(data.data)[-1]
    size = _HEADER.size + 12 * sequences + 8 * boundary_count
    if len(data) not in (size, size + sequences):
        cause = "is cut off" if len(data) < size else "has bytes that its header does not explain"
        raise InputError(
            f"{path}: the index {cause}. Its header declares {sequences:,} sequences and "
            f"{boundary_count:,} document boundaries, which take {size:,} bytes, but it has "
            f"{len(data):,}. Copy or build it again."
        )
    ends = [4 * sequences, 12 * sequences, size - _HEADER.size]
    lengths, offsets, boundaries, rest = np.split(data[_HEADER.size :], ends)
    modes = rest.view("i1") if len(rest) else None
    return Index(dtype, lengths.view("<i4"), offsets.view("<i8"), boundaries.view("<i8"), modes)


def _read_header(path: Path, head: bytes) -> tuple[np.dtype[Any], int]:
    if head.startswith(_OLD_MAGIC):
        raise InputError(
            f"{path}: this is an index of the old 'lazy' or 'cached' kind, which is not read. "
            "Build the dataset again with --dataset-impl mmap."
        )
    if not _MAGIC.startswith(head[: len(_MAGIC)]):
        raise InputError(
            f"{path}: this is not a Megatron index: it starts with {head[: len(_MAGIC)]!r}, "
            f"not the magic bytes {_MAGIC!r}."
        )
    empty_fairseq = len(head) == _FAIRSEQ_HEADER.size and not any(head[-8:])  # no sequences
    if len(head) < _HEADER.size and not empty_fairseq:
        raise damaged(path, f"the index is cut off inside its header, after {len(head)} bytes")
    _, version, code, sequences = _FAIRSEQ_HEADER.unpack_from(head)
    if version != 1:
        raise InputError(f"{path}: the index has version {version}, and only version 1 is known.")
    if not 1 <= code <= len(_DTYPES):
        raise InputError(f"{path}: the dtype code is {code}; the known ones are 1 to 10.")
    return np.dtype(_DTYPES[code - 1]), sequences


def check_index(path: Path, index: Index) -> None:
    """Read the whole index, a block at a time, and refuse one that contradicts itself."""
    if problem := _sequence_problem(index) or _boundary_problem(index):
        raise damaged(path, f"the index is damaged: {problem}")


def _sequence_problem(index: Index) -> str | None:
    end = 0
    for first, lengths in blocks(index.lengths):
        offsets = index.offsets[first : first + len(lengths)]
        if lengths.min() < 0:
            return f"sequence {first + lengths.argmin()} has length {lengths.min():,}"
        starts = np.cumsum(np.r_[end, lengths.astype(np.int64) * index.dtype.itemsize])
        if len(wrong := np.flatnonzero(starts[:-1] != offsets)):
            return (
                f"sequence {first + wrong[0]} has offset {offsets[wrong[0]]:,}, but the lengths "
                f"before it end at byte {starts[wrong[0]]:,}"
            )
        end = starts[-1]
    return None


def _boundary_problem(index: Index) -> str | None:
    boundaries, sequences = index.boundaries, len(index.lengths)
    if boundaries is None:
        return None
    if not len(boundaries):
        return "it has no document boundaries"
    if (boundaries[0], boundaries[-1]) != (0, sequences):
        return (
            f"its documents run from sequence {boundaries[0]:,} to {boundaries[-1]:,}, "
            f"not from 0 to {sequences:,}"
        )
    for first, ends in blocks(boundaries[1:]):
        if len(wrong := np.flatnonzero(ends < boundaries[first : first + len(ends)])):
            return f"document {first + wrong[0]} ends before it starts"
    return None
