"""llm.c's token files: 256 int32 of header (magic, version, tokens), and then the ids."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import InputError
from corpus_pipeline.token_files.mapping import damaged

HEADER_BYTES = 1024
_FIELDS = struct.Struct("<iii")
_BY_ID_BYTES = {2: (20240520, 1), 4: (20240801, 7)}  # magic and version


def header(id_bytes: int, tokens: int) -> bytes:
    return _FIELDS.pack(*_BY_ID_BYTES[id_bytes], tokens).ljust(HEADER_BYTES, b"\0")


def id_bytes_of(data: NDArray[np.uint8]) -> int | None:
    """Return the bytes per id that the file's magic number stands for, or None if it has none."""
    magic = int.from_bytes(data[:4].tobytes(), "little")
    return next((size for size, (known, _) in _BY_ID_BYTES.items() if known == magic), None)


def read_ids(path: Path, data: NDArray[np.uint8]) -> NDArray[Any]:
    id_bytes = id_bytes_of(data)
    if id_bytes is None:
        raise InputError(
            f"{path}: this is not an llm.c file: it does not start with 20240520 or 20240801."
        )
    if len(data) < HEADER_BYTES:
        raise damaged(path, f"the file is cut off inside its header, after {len(data):,} bytes")
    _, version, tokens = _FIELDS.unpack_from(data.data)
    if version != (known := _BY_ID_BYTES[id_bytes][1]):
        raise InputError(f"{path}: the header has version {version}, where llm.c writes {known}.")
    if len(data) != (size := HEADER_BYTES + tokens * id_bytes):
        declared = f"the header declares {tokens:,} tokens, which make a file of {size:,} bytes"
        raise damaged(path, f"{declared}, but it has {len(data):,}")
    return data[HEADER_BYTES:].view(f"<u{id_bytes}")
