"""Writing a piece as shards, and putting the pieces' shards together as one corpus."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from corpus_pipeline.corpus.loading.reading import Fault, PieceReader
from corpus_pipeline.corpus.loading.units import ReadUnit
from corpus_pipeline.corpus.selections import select_heads
from corpus_pipeline.corpus.shards import Shard, write_shard
from corpus_pipeline.corpus.sources.files import ReadOptions, SourceFile
from corpus_pipeline.files import read_json, write_json


class StoreTask(NamedTuple):
    piece: ReadUnit
    options: ReadOptions
    max_bytes: int | None


def store_piece(task: StoreTask, folder: Path) -> dict[str, Any]:
    reader = PieceReader(*task)
    shards = []
    for index, documents in enumerate(reader):
        shard = write_shard(folder / f"{index:05}", documents.texts, documents.origins)
        drops = [
            (drop.position, file, drop.line, drop.bad.reason, drop.bad.problem)
            for file, drop in documents.drops
        ]
        if drops:
            write_json(folder / f"{index:05}-dropped.json", drops)
        shards.append((shard.documents, shard.bytes, len(drops), documents.cuts))
    return {
        "shards": shards,
        "fault": reader.fault,
        "line_ends": reader.line_ends,
        "files_read": reader.files_read,
        "extent": reader.extent,
    }


class Assembly:
    """Takes stored pieces in order, mends their line numbers, and stops at a budget.

    What lies beyond the budget counts as never read: neither its drops nor its faults are told.
    """

    def __init__(self, dropped_file: TextIO, max_bytes: int | None) -> None:
        self.shards: list[Shard] = []
        self.dropped: Counter[str] = Counter()
        self.first_drop = ""
        self.cuts = 0
        self.wanted = max_bytes
        self.files: dict[SourceFile, None] = {}  # those that were read, in order
        self.extent: int | None = None  # how far the last one was read
        self._dropped_file = dropped_file
        self._lines_before = 0

    @property
    def full(self) -> bool:
        return self.wanted == 0

    def add(self, piece: ReadUnit, stored: dict[str, Any], folder: Path) -> None:
        if not piece.window:
            self._lines_before = 0
        self.files |= dict.fromkeys(piece.files[: stored["files_read"]])
        self.extent = stored["extent"]
        for index, (documents, size, drops, cuts) in enumerate(stored["shards"]):
            shard = Shard(folder / f"{index:05}", documents, size, None, self._lines_before)
            shard = self._within_budget(shard)
            self.shards += [shard] if shard.documents else []
            self.cuts += sum(cut < shard.documents for cut in cuts)
            for position, *drop in read_json(folder / f"{index:05}-dropped.json") if drops else ():
                if not self.full or position < shard.documents:
                    self._drop(piece, *drop)
            if self.full:
                return
        if stored["fault"]:
            raise Fault(*stored["fault"]).error(piece, self._lines_before, "on_bad_record: skip")
        self._lines_before += stored["line_ends"]

    def _within_budget(self, shard: Shard) -> Shard:
        if self.wanted is None:
            return shard
        if shard.bytes < self.wanted:
            self.wanted -= shard.bytes
            return shard
        sizes = shard.sizes()
        room = self.wanted - (np.cumsum(sizes) - sizes)
        which = np.flatnonzero(room > 0)
        self.wanted = 0
        return select_heads(shard, shard.stem.with_name("head.npy"), which, room[which])

    def _drop(self, piece: ReadUnit, file: int, line: int, reason: str, problem: str) -> None:
        source, line = piece.files[file], line + self._lines_before
        row = {"file": source.name, "line": line, "reason": reason, "problem": problem}
        self._dropped_file.write(json.dumps(row, ensure_ascii=False) + "\n")
        self.dropped[reason] += 1
        self.first_drop = self.first_drop or f"{source.shown}:{line}: {problem}"
