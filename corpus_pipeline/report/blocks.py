"""The tables and sections that the HTML and the Markdown both render.

Headers and cells are plain text. In titles, notes and cautions, backticks enclose code.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from corpus_pipeline.report.figures.charts import Chart
from corpus_pipeline.report.formats import Column


class Bar(NamedTuple):
    """A bar on a scale that ends at `full`."""

    value: float
    full: float
    interval: tuple[float, float] | None = None
    series: str = ""  # the tokenizer whose colour it takes


class Cell(NamedTuple):
    text: str = ""
    detail: str = ""  # small print
    style: str = ""  # a CSS class
    changes: Sequence[Sequence[int]] | None = None  # for quoted text, the ranges to highlight
    bar: Bar | None = None
    is_prose: bool = False  # one of our sentences, in which backticks enclose code
    histogram: Sequence[int] = ()  # documents by the bit length of their size


class Table:
    """A header and rows. The first `text_columns` hold words, and the rest figures."""

    def __init__(
        self,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[Cell | str]],
        note: str = "",
        *,
        text_columns: int = 1,
        terms: Sequence[Column] = (),  # to explain below it
        caution: str = "",  # stands above the figures that it undermines
        quotes_text: bool = False,  # then the Markdown, which CI posts, has only its title and note
    ) -> None:
        self.title, self.header, self.note, self.caution = title, header, note, caution
        self.rows = [[Cell(c) if isinstance(c, str) else c for c in row] for row in rows]
        self.text_columns, self.terms, self.quotes_text = text_columns, terms, quotes_text

    def columns(self, *, drawings: bool) -> list[int]:
        """Return the positions of the columns that have something to show."""
        return [
            at
            for at, cells in enumerate(zip(*self.rows, strict=True))
            if any(cell.text or (drawings and (cell.bar or cell.histogram)) for cell in cells)
        ]


class Drawing(NamedTuple):
    """A figure with its own template, which reads `block.data`."""

    template: str
    data: Any


class Section:
    """A titled part of the report, without its empty tables. Markdown has only tables."""

    def __init__(self, title: str, blocks: Iterable[Table | Chart | Drawing | None]) -> None:
        self.title = title
        self.blocks = [b for b in blocks if isinstance(b, Chart | Drawing) or (b and b.rows)]
