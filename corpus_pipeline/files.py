"""JSON files whose bytes depend on their content alone."""

import json
from pathlib import Path
from typing import Any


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
