"""Small files: JSON whose bytes depend on its content alone, and arrays."""

import json
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from numpy.typing import NDArray

_parsing = threading.Lock()


def json_text(value: Any) -> str:
    """Indented JSON that keeps scripts readable and refuses NaN and Infinity."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=2) + "\n"


def write_text(path: Path, text: str) -> None:
    # A file name that is not UTF-8 reaches us as lone surrogates; JSON reads their escapes back.
    path.write_bytes(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json_text(value))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def load_array(file: Path | BinaryIO, *, mapped: bool = False) -> "NDArray[Any]":
    """Read a `.npy` file on any thread.

    NumPy parses its header with `ast`, which in Python 3.11 now and then raises SystemError if two
    threads are in it at once.
    """
    import numpy as np

    with _parsing:
        array = np.load(file, mmap_mode="r" if isinstance(file, Path) else None)
    return np.asarray(array) if mapped or not isinstance(file, Path) else np.array(array)
