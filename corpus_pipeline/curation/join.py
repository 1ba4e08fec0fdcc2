"""Bringing together the items of a corpus that share a key, in the memory of one partition.

An item is a document or a line, and each shard has saved a row of hashes for each of its items.
Three kinds of task follow, and pass tables of int64 to each other as files:

1. `scatter` makes keyed rows from a span of items, and groups them by the partition of their key.
2. `search` takes one partition from every span, links equal keys, and groups its answers by span.
3. `collect` takes one span's answers from every partition.

Rows stay in the corpus's order throughout, so nothing is sorted by key, and no result depends on
the number of spans or partitions.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from corpus_pipeline.compiled.intrinsics import get, prefetch, put
from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.files import load_array

Rows = NDArray[np.int64]
Numbers = NDArray[np.int64]

HASHES_FILE = "hashes.npy"
ROWS_PER_PARTITION = 1 << 20
ROWS_PER_SPAN = 1 << 21
_MAX_PARTITIONS = 1024  # each reads from every span's file, so beyond this they grow instead
_GROUPS_FILE, _ANSWERS_FILE = "groups.i64", "answers.npy"
_LOOK_AHEAD = 16


class Hashed(NamedTuple):
    """The folder with one shard's HASHES_FILE, which has a row for each of `items`."""

    folder: Path
    items: int

    @property
    def digest(self) -> str:
        """For a task's key. The cache names the folder by its content."""
        return self.folder.name

    def hashes(self) -> NDArray[np.integer]:
        return load_array(self.folder / HASHES_FILE, mapped=True)


class Span(NamedTuple):
    """Items `start:stop` of a shard, whose first item is at `position` in the whole."""

    shard: Hashed
    position: int
    start: int
    stop: int


class Links(NamedTuple):
    """For each row, the first row with its key and the last one before it, or itself if none is."""

    first: Numbers
    previous: Numbers

    def repeats(self) -> Numbers:
        """The rows whose key an earlier row has."""
        return np.flatnonzero(self.first != np.arange(len(self.first)))


class Answers(NamedTuple):
    """What a join found for a span. `digest` stands for it in a task's key."""

    folder: Path
    digest: str


class Join(ABC):
    """What one search does in each of the three steps. It must pickle."""

    key_columns = 2
    rows_per_item = 1

    def rows(self, hashes: NDArray[np.integer]) -> Rows:
        """Make the items' rows, each of which starts with its key."""
        return np.asarray(hashes, np.int64)

    @abstractmethod
    def answer(self, rows: Rows, links: Links) -> Rows:
        """Answer for some rows, in order. A position ends a row, and starts an answer."""

    def confirm(self, span: Span, answers: Rows) -> Rows:
        """Make a span's final answers, whose first column counts from the start of its shard."""
        return answers


def spans_of(join: Join, shard: Hashed, position: int) -> list[Span]:
    step = max(ROWS_PER_SPAN // join.rows_per_item, 1)
    starts = range(0, shard.items or 1, step)
    return [Span(shard, position, start, min(start + step, shard.items)) for start in starts]


def count_partitions(rows: int) -> int:
    return min(rows // ROWS_PER_PARTITION + 1, _MAX_PARTITIONS)


def scatter(join: Join, partitions: int, span: Span, folder: Path) -> None:
    rows = join.rows(span.shard.hashes()[span.start : span.stop])
    grouped = np.empty((len(rows), rows.shape[1] + 1), np.int64)
    offsets = np.zeros(partitions + 2, np.int64)
    _group(read_only(rows), span.position + span.start, join.rows_per_item, offsets, grouped)
    _save_groups(folder, grouped, offsets[:-1])


def search(
    join: Join, scattered: Sequence[Path], edges: Sequence[int], partition: int, folder: Path
) -> None:
    """`edges` holds the position at which each span that wants answers starts, and the end."""
    rows = _read_group(scattered, partition)
    answers = join.answer(rows, link(rows, join.key_columns))
    _save_groups(folder, answers, np.searchsorted(answers[:, 0], edges))


def collect(join: Join, searched: Sequence[Path], task: tuple[int, Span], folder: Path) -> str:
    """Save a span's answers by item, and return their digest."""
    number, span = task
    answers = _read_group(searched, number)
    answers[:, 0] -= span.position
    answers = join.confirm(span, answers)
    answers = answers[np.argsort(answers[:, 0])]
    np.save(folder / _ANSWERS_FILE, answers)
    return xxh3_128_hexdigest(answers.tobytes())


def read_answers(spans: Sequence[Answers]) -> Rows:
    """The answers for one shard, by item."""
    return np.concatenate([load_array(span.folder / _ANSWERS_FILE) for span in spans])


def link(rows: Rows, key_columns: int) -> Links:
    """Link the rows that agree in their first columns, the first of which is a good hash."""
    links = Links(np.empty(len(rows), np.int64), np.empty(len(rows), np.int64))
    _link(read_only(rows), key_columns, np.zeros(2 << len(rows).bit_length(), np.uint32), links)
    return links


@lean_kernel
def _link(rows: Rows, key_columns: int, slots: NDArray[np.uint32], links: Links) -> None:
    """`slots` is an open-addressed table of the latest row with each key, plus 1."""
    mask, last_column = len(slots) - 1, key_columns - 1
    for row in range(len(rows)):
        prefetch(slots, rows[min(row + _LOOK_AHEAD, len(rows) - 1), 0] & mask)
        slot, first, previous = rows[row, 0] & mask, row, row
        while get(slots, slot):
            other = get(slots, slot) - 1
            if (
                rows[other, 0] == rows[row, 0]
                and rows[other, last_column] == rows[row, last_column]
            ):
                first, previous = get(links.first, other), other
                break
            slot = slot + 1 & mask
        put(slots, slot, row + 1)
        put(links.first, row, first)
        put(links.previous, row, previous)


@lean_kernel
def _group(rows: Rows, position: int, rows_per_item: int, offsets: Numbers, grouped: Rows) -> None:
    """Counting-sort the rows by their key's top bits, and add each one's position.

    While rows are placed, `offsets[p + 1]` is the next place in partition `p`, and so ends up as
    the start of the next partition.
    """
    partitions, width = len(offsets) - 2, rows.shape[1]
    for row in range(len(rows)):
        offsets[((rows[row, 0] >> 40 & 0xFFFFFF) * partitions >> 24) + 2] += 1
    for partition in range(partitions):
        offsets[partition + 2] += offsets[partition + 1]
    for item in range(len(rows) // rows_per_item):
        for row in range(item * rows_per_item, (item + 1) * rows_per_item):
            after = ((rows[row, 0] >> 40 & 0xFFFFFF) * partitions >> 24) + 1
            place = offsets[after]
            offsets[after] += 1
            for column in range(width):
                grouped[place, column] = rows[row, column]
            grouped[place, width] = position + item


def _save_groups(folder: Path, rows: Rows, offsets: Numbers) -> None:
    """Write the rows' width, the byte at which each group starts, the end, and the rows."""
    width = rows.shape[1]
    with (folder / _GROUPS_FILE).open("wb") as file:
        file.write(np.r_[width, 8 * (1 + len(offsets) + width * offsets)].astype("<i8").data)
        file.write(np.ascontiguousarray(rows, "<i8").data)


def _read_group(folders: Sequence[Path], group: int) -> Rows:
    """Join one group from each file. They are read and not mapped, since each part is small."""
    data = bytearray()
    for folder in folders:
        with open(f"{folder}/{_GROUPS_FILE}", "rb", buffering=16) as file:
            width = int.from_bytes(file.read(8), "little")
            file.seek(8 * (1 + group))
            start, stop = np.frombuffer(file.read(16), "<i8").tolist()
            file.seek(start)
            data += file.read(stop - start)
    return np.frombuffer(data, "<i8").reshape(-1, width)
