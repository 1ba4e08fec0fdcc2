"""Results on stdout, and errors on stderr."""

import sys
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.files import json_text
from corpus_pipeline.reading.sources.urls import scrubbed
from corpus_pipeline.terminal import visible

__all__ = ["print_error", "print_json", "print_warnings", "shown_path", "table", "visible"]


def print_json(value: Any) -> None:
    print(json_text(value), end="")


def print_error(error: PipelineError) -> None:
    lines = scrubbed(str(error)).split("\n")
    if error.stage and error.run_path:
        lines.append(f"Stage '{error.stage}' failed. Log: {shown_path(error.run_path / 'run.log')}")
    print(*map(visible, lines), sep="\n", file=sys.stderr)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {visible(warning)}", file=sys.stderr)


def shown_path(path: Path) -> str:
    """Relative to the working directory, if it lies under it."""
    return visible(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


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


def show_reuse(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(share * 100)}% reused"
