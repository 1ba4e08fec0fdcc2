"""Sorting a corpus's documents by their random keys, in tasks of about one segment each.

Segments that cover the same range of keys are taken in groups. A group's range is cut into equal
parts, and one task collects a part from every segment of the group. Keys are uniform, so the new
segments are as large as the old. When each range has one segment, those in order are the result.
Groups are bounded, so that no task opens every segment of a large corpus for a few bytes of each.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from corpus_pipeline.token_files.write.segments import Segment, join_column, write_sorted

MAX_GROUP = 256


@dataclass(frozen=True)
class Collect:
    """The documents of `segments` whose keys lie in one of so many equal parts of all keys."""

    segments: Sequence[Segment]
    part: int
    parts: int


def shuffle(
    segments: Sequence[Segment], run: Callable[[list[Collect]], Iterable[Segment]]
) -> list[Segment]:
    """Return the same documents in the order of their keys. `run` applies `collect` to tasks.

    Each round frees the segments that it has read, so the disk holds the ids twice at most.
    """
    rounds = next(n for n in count(1) if MAX_GROUP**n >= len(segments))
    fan = next(n for n in count(1) if n**rounds >= len(segments))
    ranges = [list(segments)]
    while len(ranges[0]) > 1:
        groups = range(0, len(ranges[0]), fan)
        cuts = min(fan, len(ranges[0]))
        grouped = [[members[at : at + fan] for at in groups] for members in ranges]
        parts = len(ranges) * cuts
        tasks = [
            Collect(group, part, parts) for part in range(parts) for group in grouped[part // cuts]
        ]
        collected = iter(list(run(tasks)))
        for segment in chain(*ranges):
            segment.free(*segment.columns)
        ranges = [list(islice(collected, len(groups))) for _ in range(parts)]
    return [segment for members in ranges for segment in members]


def collect(task: Collect, folder: Path) -> dict[str, Any]:
    """Write one segment of the task's documents, sorted by key, and return its record."""
    lowest = np.uint64((task.part << 64) // task.parts)
    highest = np.uint64(((task.part + 1) << 64) // task.parts - 1)
    ids, lengths = [], []
    parts: dict[str, list[Any]] = {name: [] for name in task.segments[0].columns}
    for segment in task.segments:
        keys = segment.keys()
        first, last = keys.searchsorted(lowest), keys.searchsorted(highest, side="right")
        offsets = segment.offsets()[first : last + 1]
        # Copies, since every live memory map holds a file descriptor.
        ids.append(segment.ids()[offsets[0] : offsets[-1]].copy())
        lengths.append(np.diff(offsets))
        for name, column in parts.items():
            column.append(segment.column(name, slice(first, last)))
    columns = {name: join_column(name, column) for name, column in parts.items()}
    return write_sorted(folder, np.concatenate(ids), np.concatenate(lengths), columns)
