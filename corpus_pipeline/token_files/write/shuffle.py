"""Sorting a corpus's documents by their random keys, in tasks of about one segment each.

Segments that cover the same range of keys are taken in groups. A group's range is cut into equal
parts, and one task collects a part from every segment of the group. Keys are uniform, so the new
segments are as large as the old. When each range has one segment, those in order are the result.
Groups are bounded, so that no task opens every segment of a large corpus for a few bytes of each.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np

from corpus_pipeline.token_files.write.segments import IDS, Segment, Size, finish_segment, gather

MAX_GROUP = 256


@dataclass(frozen=True)
class Collect:
    """The documents of `segments` whose keys lie in one of so many equal parts of all keys."""

    segments: Sequence[Segment]
    part: int
    parts: int
    dtype: str


def shuffle(
    segments: Sequence[Segment], dtype: str, run: Callable[[list[Collect]], Iterable[Segment]]
) -> list[Segment]:
    """Return the same documents in the order of their keys. `run` applies `collect` to tasks."""
    rounds = next(n for n in count(1) if MAX_GROUP**n >= len(segments))
    fan = next(n for n in count(1) if n**rounds >= len(segments))
    ranges = [list(segments)]
    while len(ranges[0]) > 1:
        groups = range(0, len(ranges[0]), fan)
        cuts = min(fan, len(ranges[0]))
        grouped = [[members[at : at + fan] for at in groups] for members in ranges]
        parts = len(ranges) * cuts
        tasks = [
            Collect(group, part, parts, dtype)
            for part in range(parts)
            for group in grouped[part // cuts]
        ]
        collected = iter(list(run(tasks)))
        ranges = [list(islice(collected, len(groups))) for _ in range(parts)]
    return [segment for members in ranges for segment in members]


def collect(task: Collect, folder: Path) -> Size:
    """Write one segment of the task's documents, sorted by key."""
    lowest = np.uint64((task.part << 64) // task.parts)
    highest = np.uint64(((task.part + 1) << 64) // task.parts - 1)
    all_keys, all_lengths, all_ids = [], [], []
    for segment in task.segments:
        keys = segment.keys()
        first, last = keys.searchsorted(lowest), keys.searchsorted(highest, side="right")
        offsets = segment.offsets()[first : last + 1]
        # Copies, since every live memory map holds a file descriptor.
        all_keys.append(keys[first:last].copy())
        all_lengths.append(np.diff(offsets))
        all_ids.append(segment.ids(task.dtype)[offsets[0] : offsets[-1]].copy())
    keys, lengths, ids = map(np.concatenate, (all_keys, all_lengths, all_ids))
    all_ids.clear()
    order = np.argsort(keys)
    starts = np.cumsum(lengths) - lengths
    (folder / IDS).write_bytes(gather(ids, starts[order], lengths[order], task.dtype).data)
    return finish_segment(folder, lengths[order], keys[order])
