"""Writing each unit's documents as shards, and joining the units' shards into one corpus."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TextIO

from corpus_pipeline.corpus.selections import select_head
from corpus_pipeline.corpus.shards import Shard, write_shard
from corpus_pipeline.files import read_json
from corpus_pipeline.reading.formats.batches import Drop
from corpus_pipeline.reading.loading.driver import BatchSummary, Totals, UnitResult, read_unit
from corpus_pipeline.reading.loading.reading import Documents, ReadTask
from corpus_pipeline.reading.loading.rereading import SourceRange


def store_unit(task: ReadTask, folder: Path, *, with_text: bool) -> UnitResult:
    """One worker's task: write a shard for each batch of a unit."""
    names = map("{:05}".format, count())

    def store(documents: Documents) -> tuple[object, ...]:
        name = next(names)
        shard = write_shard(
            folder / name, documents.texts, documents.origins, documents.fields, with_text=with_text
        )
        if documents.drops:
            (folder / f"{name}-dropped.json").write_text(json.dumps(documents.drops))
        stored = shard.documents, shard.bytes, shard.stored_digest
        return name, stored, len(documents.drops), documents.cuts

    return read_unit(task, store)


class CorpusBuilder:
    """Collects stored units in order, up to a budget of bytes.

    Whatever lies past the budget counts as never read: its drops and errors are not reported.
    """

    def __init__(
        self,
        totals: Totals,
        dropped_file: TextIO,
        max_bytes: int | None,
        with_text: bool,
        data: Path,
    ) -> None:
        self.shards: list[Shard] = []
        self.totals, self._with_text = totals, with_text
        self.bytes_left = max_bytes
        self._dropped_file, self._data = dropped_file, data

    @property
    def full(self) -> bool:
        return self.bytes_left == 0

    def add(self, task: ReadTask, first_file: int, result: UnitResult, folder: Path) -> None:
        """`first_file` is the place of the unit's first file among all that were found."""
        unit = task.unit
        for name, stored, dropped, cuts in self.totals.values(unit, result):
            source = SourceRange(task, first_file, int(name), len(result.values))
            store = None if self._with_text else source
            shard = Shard(folder / name, *stored)
            shard = replace(shard, lines_before=self.totals.lines_before, store=store)
            shard = self._within_budget(shard)
            self.shards += [shard] if shard.documents else []
            rows = read_json(folder / f"{name}-dropped.json") if dropped else []
            drops = [Drop(*row) for row in rows if not self.full or row[0] < shard.documents]
            cuts = [cut for cut in cuts if cut < shard.documents]
            self.totals.add(unit, BatchSummary.of(shard.documents, drops, cuts))
            for drop in drops:
                file, line = unit.files[drop.file].name, drop.line + self.totals.lines_before
                row = {"file": file, "line": line, "reason": drop.reason, "problem": drop.problem}
                self._dropped_file.write(json.dumps(row, ensure_ascii=False) + "\n")
            if self.full:
                return

    def _within_budget(self, shard: Shard) -> Shard:
        if self.bytes_left is None:
            return shard
        if shard.bytes < self.bytes_left:
            self.bytes_left -= shard.bytes
            return shard
        kept, self.bytes_left = self.bytes_left, 0
        return select_head(shard, self._data / "head.npy", kept)
