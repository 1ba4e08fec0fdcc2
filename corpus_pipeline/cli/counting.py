"""The work of `corpus-pipeline count`, apart from its arguments because it is slow to import."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.corpus.sampling import draw
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors.local import ThreadExecutor
from corpus_pipeline.metrics.token_counts import TokenCounts
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.driver import BatchSummary, Totals, UnitResult, read_unit
from corpus_pipeline.reading.loading.reading import Documents, ReadTask
from corpus_pipeline.reading.loading.units import plan_units
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.units import counted

log = logging.getLogger(__name__)

Consumer = Callable[[int, Documents], Any]  # takes the index of a unit, and one of its batches


class Stream:
    """Runs the reader driver over some files on all cores, and stores nothing."""

    def __init__(self, files: Sequence[SourceFile], options: ReadOptions) -> None:
        self.units, self.options = list(plan_units(files, options)), options

    def map(self, label: str, consume: Consumer) -> list[Any]:
        """Return what `consume` returns for each batch, in order, and fill `totals`."""
        self.totals = Totals(self.options, "pass --skip-bad-records")
        threads, stopped = ThreadExecutor(), False
        likely_bytes = sum(unit.likely_bytes for unit in self.units) or 1

        def step(amount: int) -> None:
            if stopped:
                raise InterruptedError
            advance(amount)

        def read(index: int) -> UnitResult:
            # One thread reads a long compressed file, but all can work on its batches.
            helpers = round(threads.workers * self.units[index].likely_bytes / likely_bytes)
            with progress.listening(step):
                return read_unit(
                    ReadTask(self.units[index], self.options, is_first=not index),
                    lambda batch: (consume(index, batch), _summary(batch)),
                    ThreadExecutor(helpers).map if helpers > 1 else map,
                )

        values = []
        with (
            progress_bar(label, sum(unit.size for unit in self.units) or None) as advance,
            closing(threads.map(read, range(len(self.units)))) as results,
        ):
            try:
                for unit, result in zip(self.units, results, strict=True):
                    for value, summary in self.totals.values(unit, result):
                        self.totals.add(unit, summary)
                        values.append(value)
            finally:
                stopped = True
        return values

    def place(self, index: int, batch: Documents, document: int) -> str:
        """Name a document for a message. In the middle of a file, this rereads the lines before."""
        earlier = self.units[index - (self.units[index].window or 0) : index]
        lines = sum(read_unit(ReadTask(unit, self.options), len).line_ends for unit in earlier)
        names = [file.shown for file in self.units[index].files]
        origins = replace(batch.origins, names=names, lines=batch.origins.lines + lines)
        return origins.place(document)


def _summary(batch: Documents) -> BatchSummary:
    return BatchSummary.of(len(batch.texts), batch.drops, batch.cuts)


def count_files(
    stream: Stream, encoder: Encoder, budget: int | None, seed: int
) -> tuple[dict[str, float | None], list[str]]:
    """Return the figures and the warnings."""
    sample, whole = _sampler(stream, budget, seed) if budget else (None, {})
    total, lock = TokenCounts.empty(encoder.vocabulary.size), Lock()

    def count(index: int, batch: Documents) -> None:
        nonlocal total
        batch = sample(index, batch) if sample else batch
        counts = TokenCounts.of(encoder, batch.texts, partial(stream.place, index, batch))
        with lock:  # a long file has too many batches to keep the counts of each
            total += counts

    stream.map("count", count)
    totals = stream.totals
    totals.check()
    lost = total.lost(encoder.vocabulary)
    warnings = [*totals.warnings(), *lost.warnings()]
    if dropped := totals.dropped.total():
        first = f"The first is {totals.first_drop}. {totals.first_remedy}."
        warnings.append(f"dropped {counted(dropped, 'record')}. {first}")
    figures = {"tokens": total.tokens, "documents": total.documents, "bytes": total.bytes}
    return {
        **figures,
        "bytes_per_token": total.bytes_per_token,
        **lost.metrics(),
        **whole,
        **totals.metrics(),
    }, warnings


def _sampler(stream: Stream, budget: int, seed: int) -> tuple[Consumer, dict[str, int]]:
    """A first pass learns the documents' sizes, and so which of them `sample` would draw."""
    seen = stream.map("sample", lambda i, batch: (i, batch.texts.sizes.astype(np.uint32)))
    counts = np.zeros(len(stream.units) + 1, np.int64)
    for index, sizes in seen:
        counts[index + 1] += len(sizes)
    firsts, total = counts.cumsum().tolist(), sum(int(sizes.sum()) for _, sizes in seen)
    if total < budget:
        log.warning("the text has only %s, so all of it is counted.", counted(total, "byte"))
    chosen = draw(lambda: (sizes.astype(np.int64) for _, sizes in seen), budget, seed)

    def sample(index: int, batch: Documents) -> Documents:
        which, limits = chosen.kept(firsts[index] + batch.first, batch.texts.sizes)
        heads = batch.texts.take(which).heads(limits)
        remains = (heads.sizes > 0) | (batch.texts.sizes[which] == 0)
        return batch._replace(texts=heads.take(remains), origins=batch.origins.take(which[remains]))

    return sample, {"input_documents": firsts[-1], "input_bytes": total}
