"""The stage graph, laid out in columns from left to right."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from corpus_pipeline.names import stage_of
from corpus_pipeline.report.summary import StageSummary, Summary, inputs_first

BOX_HEIGHT = 44
_COLUMN_GAP, _ROW_GAP, _MARGIN, _PADDING = 30, 14, 2, 8
_CHARACTER_WIDTH = 7.3  # of the 12 px monospace font
_FAMILY_FROM = 3  # members; fewer get a box each
_LABEL_CHARACTERS = 25

_Slot = tuple[str, int]  # a box in its own column, or the wire that carries it through a later one


class Box(NamedTuple):
    name: str
    members: Sequence[StageSummary]
    labels: Sequence[str]
    x: int
    y: int
    width: int


class Graph(NamedTuple):
    width: int
    height: int
    boxes: Sequence[Box]
    wires: Sequence[str]  # SVG paths


def lay_out(summary: Summary) -> Graph:
    box_of = _fold_families(summary)
    members: dict[str, list[StageSummary]] = {}
    for stage in summary.stages.values():
        members.setdefault(box_of[stage.name], []).append(stage)
    reads = {
        box: list(
            dict.fromkeys(box_of[name] for stage in stages for name in _reads(stage, summary))
        )
        for box, stages in members.items()
    }
    column = _columns(reads)
    feeds: dict[_Slot, list[_Slot]] = {}
    for box, inputs in reads.items():
        feeds[box, column[box]] = [(name, column[box] - 1) for name in inputs]
        for name in inputs:
            feeds |= {(name, at): [(name, at - 1)] for at in range(column[name] + 1, column[box])}
    middle, height = _rows(feeds, column)
    labels = {box: _labels(box, stages) for box, stages in members.items()}
    widths = [0] * (max(column.values(), default=0) + 1)
    for box, at in column.items():
        text = round(_CHARACTER_WIDTH * max(map(len, labels[box])))
        widths[at] = max(widths[at], text + 2 * _PADDING)
    left = list(accumulate((width + _COLUMN_GAP for width in widths), initial=_MARGIN))
    boxes = [
        Box(box, members[box], labels[box], left[at], middle[box, at] - BOX_HEIGHT // 2, widths[at])
        for box, at in column.items()
    ]
    wires = [
        _wire(middle[source], middle[name, at], left[at], widths[at] * (at != column[name]))
        for (name, at), sources in feeds.items()
        for source in sources
    ]
    return Graph(left[-1] - _COLUMN_GAP + _MARGIN, height, boxes, wires)


def _labels(name: str, members: Sequence[StageSummary]) -> list[str]:
    half = _LABEL_CHARACTERS // 2
    lines = name, members[0].kind + f" × {len(members)}" * (len(members) > 1)
    return [s if len(s) <= _LABEL_CHARACTERS else f"{s[:half]}…{s[-half:]}" for s in lines]


def _reads(stage: StageSummary, summary: Summary) -> list[str]:
    return [name for name in map(stage_of, stage.references) if name in summary.stages]


def _fold_families(summary: Summary) -> dict[str, str]:
    """`bpe-1000`, `bpe-2000` and `bpe-4000` share the box `bpe-*`, if alike in kind and depth."""
    depth: dict[str, int] = {}
    for name, stage in summary.stages.items():
        depth[name] = max((depth[earlier] + 1 for earlier in _reads(stage, summary)), default=0)
    keys = {
        name: (name.partition("-")[0], stage.kind, depth[name])
        for name, stage in summary.stages.items()
        if "-" in name
    }
    # Two families with one prefix cannot share a label, so the larger takes it.
    families = {
        key[0]: key
        for key, size in Counter(keys.values()).most_common()[::-1]
        if size >= _FAMILY_FROM
    }
    folded = {name: f"{key[0]}-*" for name, key in keys.items() if families.get(key[0]) == key}
    return {name: folded.get(name, name) for name in summary.stages}


def _columns(reads: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Place each box after its inputs, and as near to its first reader as possible."""
    column: dict[str, int] = {}
    for box in inputs_first(reads):
        column[box] = max((column[name] + 1 for name in reads[box]), default=0)
    for box in reversed(column):
        readers = [column[reader] for reader, inputs in reads.items() if box in inputs]
        column[box] = min(readers, default=column[box] + 1) - 1
    return column


def _rows(
    feeds: Mapping[_Slot, Sequence[_Slot]], column: Mapping[str, int]
) -> tuple[dict[_Slot, int], int]:
    """Return each slot's middle, level with its inputs where there is room, and the height."""
    middle: dict[_Slot, int] = {}
    height = 0
    for at in sorted({at for _, at in feeds}):
        wanted = {
            slot: round(fmean(middle[source] for source in sources)) if sources else None
            for slot, sources in feeds.items()
            if slot[1] == at
        }
        free = _MARGIN
        for slot in sorted(wanted, key=lambda slot: (wanted[slot] is None, wanted[slot] or 0)):
            half = BOX_HEIGHT // 2 if column[slot[0]] == at else 0
            middle[slot] = max(wanted[slot] or 0, free + half)
            free = middle[slot] + half + _ROW_GAP
        height = max(height, free - _ROW_GAP + _MARGIN)
    return middle, height


def _wire(from_y: int, to_y: int, end: int, onward: int) -> str:
    """Cross the gap that ends at `end`. The wire then runs `onward`, or else ends in an arrow."""
    bend = end - _COLUMN_GAP // 2
    curve = f"M{end - _COLUMN_GAP} {from_y}C{bend} {from_y} {bend} {to_y} {end} {to_y}"
    return curve + (f"h{onward}" if onward else "m-5-4l5 4l-5 4")
