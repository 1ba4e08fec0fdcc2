"""How names, text and figures are written for people, in every kind of report."""

from typing import NamedTuple

from corpus_pipeline.metrics.ranking import Figures
from corpus_pipeline.units import show_bytes, show_number


class Column(NamedTuple):
    key: str
    label: str
    is_share: bool = False
    is_loss: bool = False  # anything above zero deserves a look

    def show(self, value: float | None) -> str:
        return show_share(value) if self.is_share else show_metric(self.key, value)


def show_share(share: float | None) -> str:
    """Format a percentage that reads 0% or 100% only when it is exactly that."""
    if share is None:
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def show_metric(key: str, value: float | None) -> str:
    """Format a size with its unit, and a ratio with three decimals so that columns line up."""
    if value is not None and key.rpartition(".")[2] == "bytes":
        return show_bytes(value)
    if isinstance(value, float) and (value == 0 or 0.01 <= abs(value) < 1000):
        return f"{value:.3f}"
    return show_number(value)


def show_headline(figures: Figures, limit: int = 4) -> str:
    """Format the first `limit` metrics, as in `documents 1,204 · bytes 2.5 MB`."""
    shown = [f"{key} {show_metric(key, value)}" for key, value in list(figures.items())[:limit]]
    return " · ".join(shown + ["…"] * (len(figures) > limit))
