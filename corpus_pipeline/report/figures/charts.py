"""The geometry of line charts. A template turns it into SVG.

Positions are percentages of the plot, so that it can take any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Points = Sequence[tuple[float, float]]

STYLES = 8  # colours in style.css, and as many dash patterns
_LABEL_CHARACTERS = 26  # as many as fit side by side under a plot on a phone


class Palette(dict[str, tuple[int, int]]):
    """The colour and the dash pattern of each name, which it keeps throughout the page."""

    def __missing__(self, name: str) -> tuple[int, int]:
        self[name] = len(self) % STYLES, (len(self) + len(self) // STYLES) % STYLES
        return self[name]

    def style(self, name: str) -> str:
        return "c{} d{}".format(*self[name])

    def drawing_order(self, names: Sequence[str]) -> list[str]:
        """Put a solid line first, so that a dashed one that coincides with it shows on top."""
        return sorted(names, key=lambda name: self[name][1])


def short(value: float) -> str:
    """Format a round number as `32k` or `1.5M`."""
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def percent(value: float) -> str:
    """Format a share as `0.01%`, or as `1e-6` where that would be too wide for an axis."""
    return f"{value:.0e}".replace("e-0", "e-") if 0 < value < 5e-6 else f"{value * 100:g}%"


class Axis(NamedTuple):
    title: str  # that of the vertical axis is the chart's
    log: bool = False
    label: Callable[[float], str] = short
    from_zero: bool = True

    def ticks(self, values: Sequence[float]) -> list[float]:
        """Return round ticks that span the values: powers of ten, or even steps."""
        low, high = min(values), max(values)
        if self.log:
            first = math.floor(math.log10(low))
            last = max(math.ceil(math.log10(high)), first + 1)
            return [10.0**power for power in range(first, last + 1)]
        low = 0 if self.from_zero else low
        span = high - low or 4
        power = 10.0 ** math.floor(math.log10(span / 4))
        step = next(n * power for n in (1, 2, 4, 5, 10) if span / (n * power) <= 6)
        step = max(step, 1) if isinstance(high, int) else step
        return [step * n for n in range(int(low // step), math.ceil((low + span) / step) + 1)]

    def placer(self, ticks: Sequence[float], start: int, end: int) -> Callable[[float], float]:
        scale = math.log if self.log else float
        low, span = scale(ticks[0]), scale(ticks[-1]) - scale(ticks[0])
        return lambda value: round(start + (end - start) * (scale(value) - low) / span, 1)


class Chart(NamedTuple):
    title: str
    x_title: str
    x_ticks: Sequence[tuple[float, str]]  # position and label
    y_ticks: Sequence[tuple[float, str]]
    lines: Mapping[str, Points]

    def twin(self, name: str) -> str | None:
        """Return an earlier line that this one coincides with."""
        first = next(other for other, points in self.lines.items() if points == self.lines[name])
        return None if first == name else first


def line_chart(series: Mapping[str, Points], x: Axis, y: Axis) -> Chart | None:
    """Scale the series to the axes. Returns None when there is nothing to draw."""
    points = [point for one in series.values() for point in one]
    if not points:
        return None
    x_ticks, y_ticks = x.ticks([p[0] for p in points]), y.ticks([p[1] for p in points])
    across, up = x.placer(x_ticks, 0, 100), y.placer(y_ticks, 100, 0)
    widest = max(len(x.label(tick)) for tick in x_ticks)
    every = math.ceil(widest * (len(x_ticks) - 1) / _LABEL_CHARACTERS)
    return Chart(
        y.title,
        x.title,
        [(across(tick), x.label(tick)) for tick in x_ticks[::every]],
        [(up(tick), y.label(tick)) for tick in y_ticks],
        {name: [(across(a), up(b)) for a, b in one] for name, one in series.items() if one},
    )
