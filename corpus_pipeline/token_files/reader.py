"""Token datasets as sequences of numpy arrays, memory-mapped."""

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsIndex, get_args, overload

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.files import load_array
from corpus_pipeline.token_files.formats import llmc
from corpus_pipeline.token_files.formats.id_types import BareType, TokenFormat
from corpus_pipeline.token_files.formats.megatron import Index, check_index, read_index
from corpus_pipeline.token_files.mapping import blocks, damaged, map_file
from corpus_pipeline.token_files.paths import NPY, PARQUET, find_datasets, index_of
from corpus_pipeline.units import listed

_FORMATS, _BARE_TYPES = get_args(TokenFormat), get_args(BareType)
_NPY_MAGIC = b"\x93NUMPY"


class TokenDataset(Sequence[NDArray[Any]]):
    """Item `i` is sequence `i`, as a read-only view of the file.

    nanoGPT and llm.c files record no sequence boundaries, so each is one long sequence.
    """

    def __init__(self, path: Path, format: str, ids: NDArray[Any], index: Index | None) -> None:
        self.path = path  # of the .bin, .npy or .parquet
        self.format = format  # megatron, fairseq, nanogpt, llmc, npy or parquet
        self.ids = ids  # all sequences, end to end
        self.dtype, self.tokens = ids.dtype, len(ids)
        self.lengths: NDArray[np.integer] = (
            index.lengths if index else np.array([len(ids)] if len(ids) else [], np.int64)
        )
        # Document `d` holds the sequences from `document_borders[d]` up to the next boundary.
        self.document_borders = index.boundaries if index else None
        self.modes = index.modes if index else None  # of each sequence, in a multimodal set
        self._index = index

    @property
    def documents(self) -> int | None:
        """How many documents there are, in a format that records them."""
        return None if self.document_borders is None else len(self.document_borders) - 1

    def check(self) -> None:
        """Read the whole index, and raise InputError if it contradicts itself."""
        if self._index:
            check_index(index_of(self.path), self._index)

    def blocks(self, positions: range | None = None) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield (start, ids) for consecutive blocks of `ids`, or of those at some positions."""
        return blocks(self.ids, positions)

    def extreme_lengths(self) -> list[int]:
        """Return the shortest and the longest length, or nothing if there is no sequence."""
        return [int(self.lengths.min()), int(self.lengths.max())] if self else []

    def sequence(self, number: int) -> tuple[int, NDArray[Any]]:
        """Return the position of a sequence's first token in `ids`, and its ids."""
        start = int(self._index.offsets[number]) // self.ids.itemsize if self._index else 0
        end = start + int(self.lengths[number])
        if not 0 <= start <= end <= len(self.ids):
            self.check()
        return start, self.ids[start:end]

    def locate(self, token: int) -> tuple[int, int]:
        """Return the sequence that holds `ids[token]`, and the token's position in it."""
        offsets = self._index.offsets if self._index else [0]
        number = bisect_right(offsets, token * self.ids.itemsize) - 1
        return number, token - int(offsets[number]) // self.ids.itemsize

    def __len__(self) -> int:
        return len(self.lengths)

    @overload
    def __getitem__(self, which: SupportsIndex) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, which: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, which: SupportsIndex | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(which, slice):
            return [self[number] for number in range(len(self))[which]]
        number = operator.index(which)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no sequence {number} among {len(self):,}")
        return self.sequence(number % len(self))[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """A data loader's worker maps the files itself, rather than receive a copy of them."""
        if self.format == "nanogpt":
            return open_tokens, (self.path.absolute(), "nanogpt", self.dtype.name)
        return open_tokens, (self.path.absolute(),)

    def __repr__(self) -> str:
        return (
            f"<TokenDataset {self.path}: {self.format}, {len(self):,} sequences, "
            f"{self.tokens:,} tokens of {self.dtype}>"
        )


class _ParquetDataset(TokenDataset):
    """Parquet cannot be mapped, so `ids` and `lengths` read the whole file when they are used."""

    def __init__(self, path: Path) -> None:
        from corpus_pipeline.token_files.formats.parquet import ParquetIds

        self._file = ParquetIds(path)
        self.path, self.format = path, "parquet"
        self.dtype, self.tokens = self._file.dtype, int(self._file.first_tokens[-1])
        self.document_borders = self.modes = self._index = None

    @cached_property
    def ids(self) -> NDArray[Any]:  # type: ignore[override]
        return np.concatenate([np.empty(0, self.dtype), *(ids for _, ids in self.blocks())])

    @cached_property
    def lengths(self) -> NDArray[np.integer]:  # type: ignore[override]
        groups = map(self._file.row_group, range(len(self._file.first_rows) - 1))
        return np.concatenate([np.empty(0, np.int32), *(np.diff(ends) for _, ends in groups)])

    def blocks(self, positions: range | None = None) -> Iterator[tuple[int, NDArray[Any]]]:
        return self._file.blocks(range(self.tokens) if positions is None else positions)

    def extreme_lengths(self) -> list[int]:
        return self._file.extreme_lengths

    def sequence(self, number: int) -> tuple[int, NDArray[Any]]:
        return self._file.sequence(number)

    def locate(self, token: int) -> tuple[int, int]:
        number = int(self.lengths.cumsum().searchsorted(token, side="right"))
        return number, token - self.sequence(number)[0]

    def __len__(self) -> int:
        return int(self._file.first_rows[-1])


def open_tokens(
    path: str | os.PathLike[str], format: TokenFormat | None = None, dtype: BareType | None = None
) -> TokenDataset:
    """Open a dataset by its prefix, one of its files, or a folder that holds only it.

    Megatron, fairseq, llm.c, NumPy and Parquet files are recognised. A file with no header needs
    `format="nanogpt"`, which means uint16, or a `dtype`; other files ignore `dtype`.
    Raises InputError if the files' sizes and headers disagree.
    """
    if format not in (None, *_FORMATS):
        raise ConfigError(f"the format is {format!r}. The formats are {listed(_FORMATS)}.")
    if dtype not in (None, *_BARE_TYPES):
        raise ConfigError(f"the dtype is {dtype!r}. The types are {listed(_BARE_TYPES)}.")
    file, *others = find_datasets(Path(path))
    if others:
        raise InputError(
            f"{path}: there are {len(others) + 1:,} datasets here, from {file.name} to "
            f"{others[-1].name}. Name one."
        )
    if format == "parquet" or (format is None and file.suffix == PARQUET):
        return _ParquetDataset(file)
    if file.suffix == PARQUET:
        raise InputError(f"{file}: this is a Parquet file, not {format}. Leave out the format.")
    data = map_file(file)
    if data[: len(_NPY_MAGIC)].tobytes() == _NPY_MAGIC:
        return _open_npy(file)
    is_alone = format is None and not index_of(file).exists()
    if format == "llmc" or (is_alone and llmc.id_bytes_of(data)):
        return TokenDataset(file, "llmc", llmc.read_ids(file, data), None)
    if format == "nanogpt" or (is_alone and dtype):
        return TokenDataset(file, "nanogpt", _bare_ids(file, data, dtype), None)
    if file.suffix == NPY:  # OLMo and Dolma write such files
        raise InputError(f"{file}: it has no NumPy header. If it holds bare ids, give their dtype.")
    return _open_indexed(file, data)


def _open_npy(file: Path) -> TokenDataset:
    """A NumPy array of one dimension is one sequence, and one of two has a sequence in each row."""
    try:
        array = load_array(file, mapped=True)
    except (ValueError, EOFError) as error:
        raise damaged(file, f"NumPy cannot map this array ({error})") from None
    if array.dtype.kind not in "iu" or array.ndim not in (1, 2) or not array.flags.c_contiguous:
        raise InputError(
            f"{file}: this NumPy array holds {array.dtype} in the shape {array.shape}. "
            "Save the ids as integers, in one dimension or in rows (C order)."
        )
    if array.ndim == 1:
        return TokenDataset(file, "npy", array, None)
    lengths = np.full(len(array), array.shape[1], np.int32)
    offsets = np.arange(len(array)) * array.shape[1] * array.itemsize
    return TokenDataset(
        file, "npy", array.ravel(), Index(array.dtype, lengths, offsets, None, None)
    )


def _open_indexed(file: Path, data: NDArray[np.uint8]) -> TokenDataset:
    index_file = index_of(file)
    if not index_file.exists():
        raise InputError(
            f"{file}: its index, {index_file.name}, is not beside it. If it has none because it "
            "holds nanoGPT's bare uint16 ids, give the format as nanogpt."
        )
    index = read_index(index_file)
    if len(data) != index.bin_bytes or len(data) % index.dtype.itemsize:
        check_index(index_file, index)
        cause = "is cut off" if len(data) < index.bin_bytes else "is too long"
        raise InputError(
            f"{file}: the file has {len(data):,} bytes, but {index_file.name} describes "
            f"{index.bin_bytes:,} ({index.bin_bytes // index.dtype.itemsize:,} tokens of "
            f"{index.dtype}). It {cause}, or the two belong to different datasets."
        )
    format = "fairseq" if index.boundaries is None else "megatron"
    return TokenDataset(file, format, data.view(index.dtype), index)


def _bare_ids(file: Path, data: NDArray[np.uint8], dtype: BareType | None) -> NDArray[Any]:
    if llmc.id_bytes_of(data):
        raise InputError(f"{file}: it starts with llm.c's header. Give the format as llmc.")
    if index_of(file).exists():
        raise InputError(f"{file}: an index lies beside it. Give the format as megatron.")
    id_type = np.dtype(dtype or "uint16").newbyteorder("<")
    if len(data) % id_type.itemsize:
        raise InputError(
            f"{file}: {len(data):,} bytes are not a whole number of {id_type.name} ids. "
            "It is cut off, or it is not a nanoGPT file."
        )
    if dtype != "uint16" and _looks_like_64_bits(data):
        raise InputError(
            f"{file}: the ids seem to have 64 bits, which no trainer's format has. Save them with "
            "numpy.save, or give the dtype as uint16 if that is right."
        )
    if not dtype and _looks_like_32_bits(data):
        raise InputError(
            f"{file}: as uint16, every second id is 0 or close to it, so the ids seem to have 32 "
            "bits. Give the dtype as uint32, or as uint16 if that is right."
        )
    return data.view(id_type)


def _looks_like_64_bits(data: NDArray[np.uint8]) -> bool:
    if len(data) % 8 or len(data) < 64:
        return False
    lower, upper = data[: 1 << 20].view("<u4").reshape(-1, 2).max(axis=0)
    return bool(upper == 0 < lower)


def _looks_like_32_bits(data: NDArray[np.uint8]) -> bool:
    """In a vocabulary of up to a million, the upper half of a 32-bit id is below 16."""
    if len(data) % 4 or len(data) < 16:
        return False
    lower, upper = data[: 1 << 20].view("<u2").reshape(-1, 2).max(axis=0)
    return bool(upper < 16 <= lower or upper == 0 < lower)
