"""The cache's own JSON files: written atomically, with a checksum."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any


def replace_file(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_record(path: Path, value: Any) -> None:
    """The first line is the SHA-256 of the second."""
    body = json.dumps(value, allow_nan=False).encode()
    replace_file(path, hashlib.sha256(body).hexdigest().encode() + b"\n" + body)


def read_record(path: Path) -> Any:
    """None if the record is missing or damaged."""
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return json.loads(body) if checksum == hashlib.sha256(body).hexdigest().encode() else None
