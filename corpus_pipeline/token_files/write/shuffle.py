"""Sorting a corpus's documents by their random keys, in tasks of about one piece each.

Pieces that cover the same range of keys are taken in groups. A group's range is cut into equal
parts, and one task collects a part from every piece of the group. Keys are uniform, so the new
pieces are as large as the old. When each range has one piece, the pieces in order are the result.
Groups are bounded, so that no task opens every piece of a large corpus for a few bytes of each.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np

from corpus_pipeline.token_files.write.segments import IDS, Segment, Size, finish_piece, gather

MAX_GROUP = 256


@dataclass(frozen=True)
class Collect:
    """The documents of `pieces` whose keys lie in one of so many equal parts of all keys."""

    pieces: Sequence[Segment]
    part: int
    parts: int
    dtype: str


def shuffle(
    pieces: Sequence[Segment], dtype: str, run: Callable[[list[Collect]], Iterable[Segment]]
) -> list[Segment]:
    """The same documents in the order of their keys. `run` applies `collect` to tasks."""
    rounds = next(n for n in count(1) if MAX_GROUP**n >= len(pieces))
    fan = next(n for n in count(1) if n**rounds >= len(pieces))
    ranges = [list(pieces)]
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
    return [piece for members in ranges for piece in members]


def collect(task: Collect, folder: Path) -> Size:
    lowest = np.uint64((task.part << 64) // task.parts)
    highest = np.uint64(((task.part + 1) << 64) // task.parts - 1)
    all_keys, all_lengths, all_ids = [], [], []
    for piece in task.pieces:
        keys = piece.keys()
        first, last = keys.searchsorted(lowest), keys.searchsorted(highest, side="right")
        borders = piece.borders()[first : last + 1]
        # Copies, since every live memory map holds a file descriptor.
        all_keys.append(keys[first:last].copy())
        all_lengths.append(np.diff(borders))
        all_ids.append(piece.ids(task.dtype)[borders[0] : borders[-1]].copy())
    keys, lengths, ids = map(np.concatenate, (all_keys, all_lengths, all_ids))
    all_ids.clear()
    order = np.argsort(keys)
    starts = np.cumsum(lengths) - lengths
    (folder / IDS).write_bytes(gather(ids, starts[order], lengths[order], task.dtype).data)
    return finish_piece(folder, lengths[order], keys[order])
