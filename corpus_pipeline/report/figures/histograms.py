"""The geometry of a field's histogram. Positions are percentages of the plot."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from corpus_pipeline.report.figures.charts import Axis, short
from corpus_pipeline.report.thresholds import Threshold

_BARS = 40
_TAIL = 0.001  # of the documents at each end, which may lie beyond the axis
_LOG_RATIO = 200  # of the highest value to the lowest, from which the axis is logarithmic
_MIN_HEIGHT = 3
_LABEL_CHARACTERS = 30
_LARGEST = 1e150  # beyond which the axis's arithmetic could overflow


class Bar(NamedTuple):
    x: float
    width: float
    height: float  # goes by the square root, since thresholds lie in the tails
    dropped_height: float  # of the part that fails a threshold
    title: str


class Line(NamedTuple):
    x: float
    label: str
    is_min: bool


class Histogram(NamedTuple):
    bars: Sequence[Bar]
    ticks: Sequence[tuple[float, str]]
    lines: Sequence[Line]


def show_value(value: float, digits: int = 4) -> str:
    if value == round(value) and abs(value) < 1e15:
        return f"{round(value):,}" if abs(value) >= 10_000 else str(round(value))
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def histogram(
    values: Sequence[float], documents: Sequence[int], thresholds: Sequence[Threshold]
) -> Histogram:
    """`values` ascend. The axis spans the thresholds that lie among or near them."""
    totals = list(accumulate(documents))
    low, high = (values[bisect_left(totals, share * totals[-1])] for share in (_TAIL, 1 - _TAIL))
    ends = [
        _within(end, -_LARGEST, _LARGEST) for end in (low, high, *(t.bound for t in thresholds))
    ]
    is_whole = all(isinstance(value, int) for value in values)
    positive = [end for end in (*ends, next((v for v in values if v > 0), 1)) if end > 0]
    is_log = is_whole and min(ends) >= 0 and max(positive) >= _LOG_RATIO * min(positive)
    axis = Axis("", log=is_log, from_zero=0 <= min(ends) <= max(ends) / 4)
    if is_log:
        ticks = axis.ticks([max(end, 1) for end in ends])
    else:
        ticks = axis.ticks(_widened(min(ends), max(ends), is_whole))
    across = axis.placer(ticks, 0, 100)

    def place(value: float) -> float:
        return across(_within(value, ticks[0], ticks[-1]))

    span = round(ticks[-1] - ticks[0])
    count = math.ceil(span / math.ceil(span / _BARS)) if is_whole and not is_log else _BARS
    groups: dict[int, list[tuple[float, int]]] = {}
    for value, number in zip(values, documents, strict=True):
        bar = min(int((place(value) + 0.051) * count / 100), count - 1)  # places are rounded
        groups.setdefault(bar, []).append((value, number))
    tallest = max(sum(number for _, number in group) for group in groups.values())
    bars = [_bar(bar, count, group, tallest, thresholds) for bar, group in groups.items()]
    labels = [short(tick) if is_log else show_value(round(tick, 12)) for tick in ticks]
    every = math.ceil(max(map(len, labels)) * (len(ticks) - 1) / _LABEL_CHARACTERS)
    lines = [
        Line(place(t.bound), f"{'min' if t.is_min else 'max'} {show_value(t.bound, 9)}", t.is_min)
        for t in thresholds
    ]
    return Histogram(bars, list(zip(map(across, ticks), labels, strict=True))[::every], lines)


def _within(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))


def _widened(low: float, high: float, is_whole: bool) -> list[float]:
    """Give a whole number room for its bar, and a single value some axis around it."""
    if is_whole:
        return [math.floor(low), math.floor(high) + 1 + math.floor(abs(high) / 1e9)]
    is_single = high - low <= max(abs(high), 1e-100) / 1e9
    return [float(low), float(high + (abs(high) or 1) if is_single else high)]


def _bar(
    number: int,
    count: int,
    group: Sequence[tuple[float, int]],
    tallest: int,
    thresholds: Sequence[Threshold],
) -> Bar:
    def fails(value: float) -> bool:
        return any(value < t.bound if t.is_min else value > t.bound for t in thresholds)

    total, dropped = sum(n for _, n in group), sum(n for value, n in group if fails(value))
    height = max(100 * math.sqrt(total / tallest), _MIN_HEIGHT)
    span = " to ".join(dict.fromkeys(show_value(group[end][0]) for end in (0, -1)))
    sizes = (100 * number / count, 90 / count, height, height * dropped / total)
    x, width, height, dropped_height = (round(size, 1) for size in sizes)
    return Bar(x, width, height, dropped_height, f"{span}: {total:,}")
