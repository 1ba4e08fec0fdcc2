"""Arrays in files: read through memory maps, and written at known offsets."""

import mmap
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def map_file(path: Path) -> NDArray[np.uint8]:
    """Map a file's bytes, read-only. Pages are read when they are touched."""
    with path.open("rb") as file:
        empty = os.fstat(file.fileno()).st_size == 0
        data = b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(data, np.uint8)


def create_file(path: Path, header: bytes, size: int) -> None:
    """Create a file at its final size, so that tasks can fill it in any order."""
    with path.open("wb") as file:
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
