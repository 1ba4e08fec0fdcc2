"""The geometry of line charts. A template turns it into SVG."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 420, 250
LEFT, RIGHT, TOP, BOTTOM = 52, 404, 10, 208


class Series(NamedTuple):
    name: str
    colour: int
    points: Sequence[tuple[float, float]]  # in a `Chart`, positions in the drawing


def short(value: float) -> str:
    """Format a number as `32k` or `1.5M`."""
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def percent(value: float) -> str:
    """Format a share as `0.01%`, or as `1e-6` where that would be too wide for an axis."""
    return f"{value:.0e}".replace("e-0", "e-") if 0 < value < 5e-6 else f"{value * 100:g}%"


class Axis(NamedTuple):
    title: str = ""  # the chart's own title names the vertical axis
    log: bool = False
    label: Callable[[float], str] = short

    def ticks(self, values: Sequence[float]) -> list[float]:
        """Return round ticks that span the values: powers of ten, or even steps from zero."""
        low, high = min(values), max(values)
        if self.log:
            first = math.floor(math.log10(low))
            last = max(math.ceil(math.log10(high)), first + 1)
            return [10.0**power for power in range(first, last + 1)]
        power = 10.0 ** math.floor(math.log10(high / 4))
        step = next(n * power for n in (1, 2, 4, 5, 10) if high / (n * power) <= 6)
        return [step * n for n in range(math.ceil(high / step) + 1)]

    def placer(self, ticks: Sequence[float], start: int, end: int) -> Callable[[float], float]:
        scale = math.log if self.log else float
        low, span = scale(ticks[0]), scale(ticks[-1]) - scale(ticks[0])
        return lambda value: round(start + (end - start) * (scale(value) - low) / span, 1)


class Chart(NamedTuple):
    x_title: str
    x_ticks: Sequence[tuple[float, str]]  # position and label
    y_ticks: Sequence[tuple[float, str]]
    lines: Sequence[Series]


def line_chart(series: Sequence[Series], x: Axis, y: Axis) -> Chart | None:
    """Scale the series to the axes. Returns None when there is nothing to draw."""
    points = [point for one in series for point in one.points]
    if not points:
        return None
    x_ticks, y_ticks = x.ticks([p[0] for p in points]), y.ticks([p[1] for p in points])
    across, up = x.placer(x_ticks, LEFT, RIGHT), y.placer(y_ticks, BOTTOM, TOP)
    return Chart(
        x.title,
        [(across(tick), x.label(tick)) for tick in x_ticks],
        [(up(tick), y.label(tick)) for tick in y_ticks],
        [s._replace(points=[(across(a), up(b)) for a, b in s.points]) for s in series if s.points],
    )
