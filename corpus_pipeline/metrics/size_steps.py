"""What each step up in vocabulary size saves in tokens, and costs in embedding rows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple


class Point(NamedTuple):
    vocab_size: float
    tokens: float
    name: str = ""


class Step(NamedTuple):
    start: Point
    end: Point

    @property
    def rows(self) -> float:
        return self.end.vocab_size - self.start.vocab_size

    @property
    def saved(self) -> float:
        """The share of the smaller vocabulary's tokens that the larger one saves."""
        return 1 - self.end.tokens / self.start.tokens

    @property
    def rows_per_percent(self) -> float:
        return self.rows / (100 * self.saved)


def size_steps(points: Iterable[Point]) -> list[Step]:
    """Step from the smallest vocabulary up, skipping any that a smaller one matches or beats."""
    kept: list[Point] = []
    for point in sorted(points):
        if not kept or point.tokens < kept[-1].tokens:
            kept.append(point)
    return [Step(*pair) for pair in pairwise(kept)]


def curve_steps(curve: Mapping[str, Sequence[float]]) -> list[Step]:
    """Step along `curve.json` by its last three doublings of the number of learned tokens."""
    points = list(map(Point, curve["vocab_size"], curve["tokens"]))
    first, last = points[0].vocab_size, points[-1].vocab_size

    def nearest(size: float) -> Point:
        return min(points, key=lambda point: abs(point.vocab_size - size))

    return size_steps(nearest(first + (last - first) / parts) for parts in (8, 4, 2, 1))
