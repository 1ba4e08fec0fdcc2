"""Counting the documents that each line stands in, and removing the lines that are in too many.

The join's items are a shard's distinct lines, so a line that every document has is one row a shard.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.edits import Edit
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.curation.distinct_lines import distinct_lines
from corpus_pipeline.curation.join import (
    HASHES_FILE,
    Answers,
    Hashed,
    Join,
    Links,
    Numbers,
    Rows,
    read_answers,
)
from corpus_pipeline.curation.lines import Lines, find_lines, ranges_without
from corpus_pipeline.files import load_array

_LINES_FILE = "lines.npy"  # rows: each line's start and end, and which of the distinct ones it is
_OFFSETS_FILE = "offsets.npy"
_QUOTED_BYTES = 1000


def save_lines(shard: Shard, folder: Path) -> int:
    """Save each distinct line's hash, and how many of the shard's documents have it."""
    texts = shard.texts()
    lines = find_lines(texts)
    rows, items = distinct_lines(texts, lines)
    np.save(folder / HASHES_FILE, rows)
    np.save(folder / _LINES_FILE, np.stack([lines.starts, lines.ends, items]))
    np.save(folder / _OFFSETS_FILE, lines.offsets)
    return len(rows)


def _open_lines(hashed: Hashed) -> tuple[Lines, NDArray[np.uint32]]:
    starts, ends, items = load_array(hashed.folder / _LINES_FILE, mapped=True)
    return Lines(starts, ends, load_array(hashed.folder / _OFFSETS_FILE)), items


class LineJoin(Join):
    """Answers with each repeated line and, where it first occurs, its number of documents."""

    def __init__(self, min_documents: int) -> None:
        self._min_documents = min_documents

    def answer(self, rows: Rows, links: Links) -> Rows:
        totals = np.bincount(links.first, rows[:, 2], len(rows)).astype(np.int64)
        repeated = np.flatnonzero(totals[links.first] >= self._min_documents)
        return np.stack([rows[repeated, -1], totals[repeated]], axis=1)


def remove_repeated(hashed: Hashed, found: Sequence[Answers], shard: Shard) -> Edit:
    """A document that would lose all its letters is dropped as it is."""
    repeated = np.zeros(hashed.items, bool)
    repeated[read_answers(found)[:, 0]] = True
    emptied, ranges = np.zeros(shard.documents, bool), None
    counts = dict.fromkeys(["removed_lines", "removed_bytes", "changed_documents"], 0)
    if repeated.any():
        lines, items = _open_lines(hashed)
        removed = repeated.take(items)
        had = np.diff(lines.offsets)
        lost = np.diff(np.flatnonzero(removed).searchsorted(lines.offsets))
        emptied = (lost == had) & (lost > 0)
        if (removed := removed & ~np.repeat(emptied, had)).any():
            ranges = ranges_without(shard.texts(), lines, removed)
            counts["removed_lines"] = int(lost[~emptied].sum())
            counts["removed_bytes"] = shard.bytes - int((ranges[2] - ranges[1]).sum())
            counts["changed_documents"] = int(np.count_nonzero(lost[~emptied]))
    return Edit({"only_repeated_lines": emptied}, ranges=ranges, counts=counts)


def commonest(found: Sequence[Sequence[Answers]], limit: int) -> tuple[Rows, int]:
    """Return rows of (shard, item, documents) for the commonest lines, and the number of all."""
    best, count = np.empty((0, 3), np.int64), 0
    for number, own in enumerate(found):
        answers = read_answers(own)
        firsts = answers[answers[:, 1] > 0]
        count += len(firsts)
        best = np.vstack([best, np.insert(firsts, 0, number, axis=1)])
        best = best[np.argsort(-best[:, 2], kind="stable")[:limit]]
    return best, count


def quote_lines(task: tuple[Shard, Hashed, Numbers]) -> list[dict[str, Any]]:
    """The text of some of a shard's distinct lines, and the first document that has each."""
    shard, hashed, wanted = task
    lines, items = _open_lines(hashed)
    # Items are numbered in the order in which they first occur.
    firsts = np.searchsorted(np.maximum.accumulate(items), wanted.astype(np.uint32))
    documents = np.searchsorted(lines.offsets, firsts, "right") - 1
    own = Lines(lines.starts[firsts], lines.ends[firsts], np.arange(len(firsts) + 1))
    quoted = own.within(shard.texts().take(documents)).heads(_QUOTED_BYTES)
    origins = shard.origins(documents)
    return [
        {"text": text, "first": {"file": origins.names[file], "line": int(line)}}
        for text, file, line in zip(quoted.strings(), origins.files, origins.lines, strict=True)
    ]
