"""Writing each unit's documents as shards, and joining the units' shards into one corpus."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from corpus_pipeline.corpus.selections import select_head
from corpus_pipeline.corpus.shards import Shard, write_shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.files import read_json
from corpus_pipeline.reading.formats.batches import Batch, Problem
from corpus_pipeline.reading.loading.driver import Driver, Run
from corpus_pipeline.reading.loading.reading import ReadTask, read_batches
from corpus_pipeline.reading.loading.rereading import SourceRange
from corpus_pipeline.reading.loading.summary import Summary
from corpus_pipeline.threads import map_on_threads


def store_unit(
    with_text: bool,
    cores_are_idle: bool,
    then: Callable[[Shard, Texts], None] | None,
    task: ReadTask,
    folder: Path,
) -> Any:
    """Write a shard for each batch of a unit, and call `then` while its text is in memory.

    An idle core writes one batch while this one parses the next. Returns the shards' sizes and
    digests, and the unit's summary.
    """

    def store(numbered: tuple[int, Batch]) -> Any:
        number, batch = numbered
        stem, origins = folder / f"{number:05}", task.unit.origins(batch)
        shard = write_shard(stem, batch.texts, origins, batch.fields, with_text=with_text)
        if then:
            then(shard, batch.texts)
        if drops := [problem for problem in batch.problems if problem.is_drop]:
            Path(f"{stem}-drops.json").write_text(json.dumps(drops))
        return shard.documents, shard.bytes, shard.stored_digest, bool(drops)

    batches = enumerate(read_batches(task, summary := Summary()))
    stored = map_on_threads(store, batches, 2) if cores_are_idle else map(store, batches)
    return list(stored), vars(summary)


def stored_shards(
    driver: Driver, run: Run, budget: int | None, with_text: bool, dropped: TextIO, data: Path
) -> tuple[list[Shard], bool]:
    """Return the shards within a budget of bytes, and whether they fill it.

    `run` calls `store_unit`, and its values are a unit's folder and shards. Bad records are listed
    in `dropped`.
    """
    shards = []
    for task, lines_before, (folder, stored) in driver.read(run, budget):
        for number, (documents, size, digest, has_drops) in enumerate(stored):
            store = None if with_text else SourceRange(task, number, len(stored))
            shard = Shard(folder / f"{number:05}", documents, size, digest)
            shards.append(replace(shard, lines_before=lines_before, store=store))
            for row in read_json(Path(f"{shard.stem}-drops.json")) if has_drops else ():
                drop = Problem(*row)
                file, line = task.unit.files[drop.file].name, drop.line + lines_before
                row = {"file": file, "line": line, "reason": drop.reason, "problem": drop.message}
                dropped.write(json.dumps(row, ensure_ascii=False) + "\n")
    is_full = False
    if budget and (excess := driver.summary.counts["bytes"] - budget) >= 0:
        # Reading ended with the document that reached the budget.
        last, is_full = shards.pop(), True
        shards.append(select_head(last, data / "head.npy", last.bytes - excess))
    return [shard for shard in shards if shard.documents], is_full
