"""Results, on stdout."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from corpus_pipeline.files import json_text
from corpus_pipeline.terminal import visible

__all__ = ["print_json", "table", "visible"]


def print_json(value: Any) -> None:
    print(json_text(value), end="")


def table(rows: Iterable[Sequence[object]], right: Collection[int] = ()) -> str:
    """Aligned columns. Those whose index is in `right` are set flush right."""
    cells = [[visible(str(cell)) for cell in row] for row in rows]
    widths: dict[int, int] = {}
    for row in cells:
        for column, cell in enumerate(row):
            widths[column] = max(widths.get(column, 0), _width(cell))

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _width(cell))
        return padding + cell if column in right else cell + padding

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in cells)


def _width(text: str) -> int:
    """The cells that a terminal gives it: none to a mark above or below, two to an ideograph."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
