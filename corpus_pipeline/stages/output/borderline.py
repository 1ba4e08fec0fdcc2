"""Finding, for the report, the documents that lie just either side of a filter's thresholds."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.corpus.fields import DROP_REASON
from corpus_pipeline.corpus.shards import Corpus, Shard
from corpus_pipeline.corpus.user_regex import compile_regex, search
from corpus_pipeline.report.summary import Summary
from corpus_pipeline.report.thresholds import Threshold, drawn_thresholds
from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.outputs import DROPPED

_DOCUMENTS = 2  # on each side
_QUOTED_BYTES = 1500
# Quoting a document whose text is not stored means reading its whole shard from the source.
_SHARDS = 4


class _Near(NamedTuple):
    """A document near a threshold. The best one sorts first."""

    has_other_reason: bool  # for which it would be dropped anyway
    distance: float
    shard: int
    document: int
    value: float
    other_reason: str | None


def add_borderline_documents(job: Job, summary: Summary) -> None:
    """Give each filter `borderline`: for each threshold, its `kept` and `dropped` documents."""
    for name, thresholds in drawn_thresholds(summary).items():
        kept, dropped = job.corpus(name), job.corpus(f"{name}.{DROPPED}")
        regex = summary.stages[name].settings["drop_regex"]
        sides = (
            _quotes(job, kept, thresholds, False, None),
            _quotes(job, dropped, thresholds, True, regex),
        )
        summary.stages[name].profile["borderline"] = {
            threshold: {"kept": passing, "dropped": failing}
            for threshold, passing, failing in zip(thresholds, *sides, strict=True)
        }


def _quotes(
    job: Job, corpus: Corpus, thresholds: Sequence[Threshold], are_dropped: bool, regex: str | None
) -> list[list[dict[str, Any]]]:
    """Search a few evenly spaced shards, and others only for a threshold that they leave short."""
    schema = corpus.field_schema({threshold.field for threshold in thresholds})
    nearest = partial(_nearest, schema, thresholds, are_dropped)
    shards = list(enumerate(corpus.shards))
    by_shard = list(job.each(nearest, shards, [1] * len(shards)))
    spaced = {len(shards) * step // _SHARDS for step in range(_SHARDS)} if shards else set()
    chosen: list[list[_Near]] = []
    for which in range(len(thresholds)):
        found = [near for number in spaced for near in by_shard[number][which]]
        for best in sorted(own[which][0] for own in by_shard if own[which]):
            if len(found) < _DOCUMENTS and best.shard not in spaced:
                spaced.add(best.shard)
                found += by_shard[best.shard][which]
        chosen.append(sorted(found)[:_DOCUMENTS])
    wanted: dict[int, list[int]] = {}
    for near in (near for own in chosen for near in own):
        wanted.setdefault(near.shard, []).append(near.document)
    tasks = [(corpus.shards[number], documents) for number, documents in wanted.items()]
    read = dict(zip(wanted, job.each(partial(_read, regex), tasks, [1] * len(tasks)), strict=True))
    return [
        [
            {"value": near.value, "other_reason": near.other_reason}
            | read[near.shard][near.document]
            for near in own
        ]
        for own in chosen
    ]


def _nearest(
    schema: pa.Schema, thresholds: Sequence[Threshold], are_dropped: bool, task: tuple[int, Shard]
) -> list[list[_Near]]:
    """Return a shard's best documents for each threshold."""
    number, shard = task
    table = shard.fields(schema)
    margins = {threshold: _margins(table, threshold) for threshold in thresholds}
    failed = np.asarray(np.count_nonzero([own < 0 for own in margins.values()], axis=0))
    reasons = shard.fields(pa.schema([(DROP_REASON, pa.string())]))[0] if are_dropped else None

    def near(threshold: Threshold, row: int, has_other_reason: bool) -> _Near:
        failing = [t.field for t in thresholds if margins[t][row] < 0]
        failing += [] if reasons is None else [reasons[row].as_py().removeprefix("where.")]
        other = next((field for field in failing if field != threshold.field), None)
        distance, value = abs(float(margins[threshold][row])), table[threshold.field][row].as_py()
        return _Near(has_other_reason, distance, number, row, value, other)

    found = []
    for threshold, own in margins.items():
        rows, other = np.flatnonzero(np.isfinite(own) & ((own < 0) == are_dropped)), failed > 1
        if reasons is not None:
            other |= pc.not_equal(reasons, f"where.{threshold.field}").to_numpy()
        best = rows[np.lexsort((np.abs(own[rows]), other[rows]))[:_DOCUMENTS]].tolist()
        found.append([near(threshold, row, bool(other[row])) for row in best])
    return found


def _margins(table: pa.Table, threshold: Threshold) -> NDArray[np.float64]:
    """How far each value lies inside a threshold. What is not a number is on neither side."""
    field, bound, is_min = threshold
    if field not in table.column_names or table[field].type not in (pa.int64(), pa.float64()):
        return np.full(len(table), np.nan)
    return np.asarray((table[field].to_numpy() - bound) * (1 if is_min else -1))


def _read(regex: str | None, task: tuple[Shard, list[int]]) -> dict[int, dict[str, Any]]:
    """A filter tries `regex` only on what `where` keeps, so it is tried on the others here."""
    shard, documents = task
    whole = shard.texts().take(which := np.array(documents))
    heads, lines = whole.heads(_QUOTED_BYTES).strings(), shard.origins(which).lines.tolist()
    quotes: list[dict[str, Any]] = [
        {"text": text + ("…" if size > _QUOTED_BYTES else ""), "line": line, "bytes": size}
        for text, line, size in zip(heads, lines, whole.sizes.tolist(), strict=True)
    ]
    if regex:
        pattern = compile_regex(regex)
        for quote, text in zip(quotes, whole.strings(), strict=True):
            if search(pattern, text):
                quote["other_reason"] = "drop_regex"
    return dict(zip(documents, quotes, strict=True))
