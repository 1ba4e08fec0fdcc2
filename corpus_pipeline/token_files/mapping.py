"""Arrays in files that may be far larger than memory: mapped, scanned and written in place."""

import mmap
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import InputError

_BLOCK = 1 << 20


def map_file(path: Path) -> NDArray[np.uint8]:
    """Map a file's bytes, read-only. Pages are read when they are touched."""
    with path.open("rb") as file:
        empty = os.fstat(file.fileno()).st_size == 0
        data = b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(data, np.uint8)


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path}: {problem}. Copy or build it again.")


def blocks(array: NDArray[Any], within: range | None = None) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield (start, view) for consecutive blocks that are small enough to compute on."""
    within = range(len(array)) if within is None else within
    for first in within[::_BLOCK]:
        yield first, array[first : min(first + _BLOCK, within.stop)]


def invalid_ids(ids: NDArray[Any], vocab_size: int) -> NDArray[np.intp]:
    """Return the positions of the values that are not ids in a vocabulary of this size."""
    if ids.dtype.kind != "f" and ids.min() >= 0 and ids.max() < vocab_size:
        return np.empty(0, np.intp)  # several times as fast as the test below
    fits = (ids >= 0) & (ids < vocab_size)
    return np.flatnonzero(~(fits & (ids == np.floor(ids)) if ids.dtype.kind == "f" else fits))


def create_file(path: Path, header: bytes, size: int) -> None:
    """Create a file at its final size, so that tasks can fill it in any order.

    What an earlier attempt wrote is kept, even if that got as far as making the file read-only.
    """
    path.touch()
    path.chmod(path.stat().st_mode | stat.S_IWUSR)
    with path.open("r+b") as file:
        file.write(header)
        file.truncate(size)


def write_at(path: Path, *placed: tuple[int, NDArray[Any]]) -> None:
    """Write each array at its byte offset, and leave the rest of the file as it is."""
    # Opened for writing only: an NFS client that may read fills out whole pages, and could put
    # stale bytes over those of a neighbouring task on another machine.
    with open(os.open(path, os.O_WRONLY | getattr(os, "O_BINARY", 0)), "wb") as file:
        for offset, array in placed:
            file.seek(offset)
            file.write(array.data)
