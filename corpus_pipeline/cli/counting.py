"""The work of `corpus-pipeline count`, apart from its arguments because it is slow to import."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate
from threading import Lock
from typing import Any

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.corpus.sampling import draw
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors import ThreadExecutor
from corpus_pipeline.metrics.token_counts import TokenCounts
from corpus_pipeline.reading.formats.batches import Batch
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.driver import Driver
from corpus_pipeline.reading.loading.reading import ReadTask, read_batches
from corpus_pipeline.reading.loading.summary import DROPPED, Summary
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.units import counted

log = logging.getLogger(__name__)

Consumer = Callable[[ReadTask, int, Batch], Any]  # takes a task, a batch's number and that batch
_HOW_TO_SKIP = "pass --skip-bad-records"


def map_batches(driver: Driver, label: str, consume: Consumer) -> list[Any]:
    """Call `consume` on every batch, on all cores, and return the results in order."""
    units = driver.read(partial(_in_threads, label, consume))
    return [value for _, _, values in units for value in values]


def _in_threads(
    label: str, consume: Consumer, tasks: list[ReadTask]
) -> Generator[tuple[Any, Summary]]:
    threads, stopped = ThreadExecutor(), False
    likely_bytes = sum(task.unit.likely_bytes for task in tasks) or 1

    def step(amount: int) -> None:
        if stopped:
            raise InterruptedError
        advance(amount)

    def read(task: ReadTask) -> tuple[Any, Summary]:
        # One thread reads a long compressed file, but all can work on its batches.
        helpers = round(threads.workers * task.unit.likely_bytes / likely_bytes)
        spread: Any = ThreadExecutor(helpers).map if helpers > 1 else map
        with progress.listening(step):
            batches = enumerate(read_batches(task, summary := Summary()))
            return list(spread(lambda numbered: consume(task, *numbered), batches)), summary

    with (
        progress_bar(label, sum(task.unit.size for task in tasks) or None) as advance,
        closing(threads.map(read, tasks)) as results,
    ):
        try:
            for result in results:  # noqa: UP028  # `yield from` would wait for them on closing
                yield result
        finally:
            stopped = True


def _place(task: ReadTask, batch: Batch, document: int) -> str:
    """Name a document for a message. In the middle of a file, this rereads the lines before."""
    earlier = (
        task._replace(unit=task.unit._replace(window=w)) for w in range(task.unit.window or 0)
    )
    lines = sum(part.line_ends for other in earlier for part in read_batches(other, Summary()))
    return f"{task.unit.files[batch.files[document]].shown}:{batch.lines[document] + lines}"


def count_files(
    files: Sequence[SourceFile],
    options: ReadOptions,
    encoder: Encoder,
    budget: int | None,
    seed: int,
) -> tuple[dict[str, float | None], list[str]]:
    """Return the figures and the warnings."""
    sample, whole = (
        _sampler(Driver(files, options, _HOW_TO_SKIP), budget, seed) if budget else (None, {})
    )
    total, lock = TokenCounts.empty(encoder.vocabulary.size), Lock()

    def count(task: ReadTask, number: int, batch: Batch) -> None:
        nonlocal total
        batch = sample(task, number, batch) if sample else batch
        counts = TokenCounts.of(encoder, batch.texts, partial(_place, task, batch))
        with lock:  # a long file has too many batches to keep the counts of each
            total += counts

    map_batches(driver := Driver(files, options, _HOW_TO_SKIP), "count", count)
    driver.check()
    lost = total.lost(encoder.vocabulary)
    warnings = [*driver.warnings(), *lost.warnings()]
    if dropped := driver.metrics()[DROPPED]:
        drop = driver.summary.first[DROPPED]
        first = f"The first is {driver.describe(drop)}. {drop.remedy}."
        warnings.append(f"dropped {counted(dropped, 'record')}. {first}")
    figures = {"tokens": total.tokens, "documents": total.documents, "bytes": total.bytes}
    return {
        **figures,
        "bytes_per_token": total.bytes_per_token,
        **lost.metrics(),
        **whole,
        **driver.metrics(),
    }, warnings


def _sampler(driver: Driver, budget: int, seed: int) -> tuple[Consumer, dict[str, int]]:
    """A first pass learns the documents' sizes, and so which of them `sample` would draw."""

    def measure(task: ReadTask, number: int, batch: Batch) -> Any:
        return (task, number), batch.texts.sizes.astype(np.uint32)

    seen = dict(map_batches(driver, "sample", measure))
    starts = list(accumulate(map(len, seen.values()), initial=0))
    firsts = dict(zip(seen, starts, strict=False))
    total = sum(int(sizes.sum()) for sizes in seen.values())
    if total < budget:
        log.warning("the text has only %s, so all of it is counted.", counted(total, "byte"))
    chosen = draw(lambda: (sizes.astype(np.int64) for sizes in seen.values()), budget, seed)

    def sample(task: ReadTask, number: int, batch: Batch) -> Batch:
        which, limits = chosen.kept(firsts[task, number], batch.texts.sizes)
        heads = batch.texts.take(which).heads(limits)
        remains = (heads.sizes > 0) | (batch.texts.sizes[which] == 0)
        lines, files = batch.lines[which[remains]], batch.files[which[remains]]
        return batch._replace(texts=heads.take(remains), lines=lines, files=files)

    return sample, {"input_documents": starts[-1], "input_bytes": total}
