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
from corpus_pipeline.reading.formats.batches import WARNING, Batch, Problem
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
        if problems := [problem for problem in batch.problems if problem.reason != WARNING]:
            Path(f"{stem}-problems.json").write_text(json.dumps(problems))
        return shard.documents, shard.bytes, shard.stored_digest, bool(problems)

    batches = enumerate(read_batches(task, summary := Summary()))
    stored = map_on_threads(store, batches, 1) if cores_are_idle else map(store, batches)
    return list(stored), vars(summary)


def stored_shards(
    driver: Driver, run: Run, left: int | None, with_text: bool, dropped: TextIO, data: Path
) -> tuple[list[Shard], bool]:
    """Return the shards within a budget of `left` bytes, and whether they fill it.

    `run` calls `store_unit`, and its values are a unit's folder and shards. Bad records are listed
    in `dropped`.
    """
    shards = []
    for task, lines_before, (folder, stored) in driver.read(run, lambda: left):  # noqa: B023
        for number, (documents, size, digest, has_problems) in enumerate(stored):
            store = None if with_text else SourceRange(task, number, len(stored))
            shard = Shard(folder / f"{number:05}", documents, size, digest)
            shard = replace(shard, lines_before=lines_before, store=store)
            is_past = left == 0
            if left:
                shard = select_head(shard, data / "head.npy", left) if size >= left else shard
                left = max(left - size, 0)
            for row in read_json(Path(f"{shard.stem}-problems.json")) if has_problems else ():
                problem = Problem(*row)
                if is_past or (left == 0 and problem.position >= shard.documents):
                    driver.summary.note(problem, -1)
                elif problem.is_drop:
                    file, line = task.unit.files[problem.file].name, problem.line + lines_before
                    row = {"file": file, "line": line, "reason": problem.reason}
                    row["problem"] = problem.message
                    dropped.write(json.dumps(row, ensure_ascii=False) + "\n")
            if shard.documents and not is_past:
                shards.append(shard)
    return shards, left == 0
