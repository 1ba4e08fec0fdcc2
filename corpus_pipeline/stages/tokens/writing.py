"""The steps of `tokenize` that follow encoding, as tasks for a job.

This module is slow to import, so the stage imports it only when it runs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from corpus_pipeline.errors import WorkLost
from corpus_pipeline.stages.base import Job, Part
from corpus_pipeline.token_files.paths import INDEX_FILE
from corpus_pipeline.token_files.write import writer
from corpus_pipeline.token_files.write.layout import FilePlan
from corpus_pipeline.token_files.write.segments import Segment, tokens_by_source
from corpus_pipeline.token_files.write.shuffle import Collect, collect, shuffle

if TYPE_CHECKING:
    from corpus_pipeline.token_files.formats.id_types import TokenFormat
    from corpus_pipeline.token_files.write.encoding import EncodingSettings
    from corpus_pipeline.token_files.write.tables import TableSettings


def shuffled(job: Job, segments: list[Segment]) -> list[Segment]:
    size = sum(each.size.tokens * np.dtype(each.dtype).itemsize for each in segments)

    def run(tasks: list[Collect]) -> list[Segment]:
        parts = job.map(collect, tasks, [size // len(tasks)] * len(tasks))
        return [Segment.of(part.folder, part.value) for part in parts]

    return shuffle(segments, run)


def count_sources(
    job: Job, segments: list[Segment], tokens: int, sources: Sequence[str]
) -> dict[str, int]:
    """Return how many of the segments' first `tokens` tokens each source of a mix has."""
    if not sources:
        return {}
    tasks = []
    for segment in segments:
        tasks.append((segment, tokens, len(sources)))
        tokens = max(tokens - segment.size.tokens, 0)
    counts = sum(job.each(tokens_by_source, tasks, [0] * len(tasks)), np.zeros(len(sources), int))
    return dict(zip(sources, counts.tolist(), strict=True))


def write_binary(
    job: Job, files: Mapping[str, FilePlan], format: TokenFormat, dtype: str, pack_to: int | None
) -> None:
    """Move the segments' ids into `.bin` files, and write Megatron's indexes."""
    blocks, spans = [], []
    for name, plan in files.items():
        target = writer.Target(job.folder / name, format, dtype, plan.size, pack_to)
        writer.create_files(target)
        blocks += writer.plan_blocks(target, plan.spans)
        spans += [(target, span) for span in plan.spans]
    if earlier := list(writer.earlier_moves(blocks)):
        sizes = [sum(len(move.bytes) for move in moves) for moves in earlier]
        list(job.each(writer.check_moves, earlier, sizes))

    digests = defaultdict(list)
    written = job.each(writer.write_block, blocks, [block.bytes for block in blocks])
    for digest, block in zip(written, blocks, strict=True):
        digests[block.path].append(digest)
        block.free_segments()
    for path, block_digests in digests.items():
        job.record_digest(path, block_digests)
    if format == "megatron":
        list(job.each(writer.index_span, spans, [span.segment.size.documents for _, span in spans]))


def write_parquet(
    job: Job, files: Mapping[str, FilePlan], settings: EncodingSettings, pack_to: int | None
) -> None:
    """Move the segments' ids into Parquet files."""
    from corpus_pipeline.token_files.write import tables

    fields = settings.table.field_columns if settings.table and not pack_to else []
    tasks = [
        tables.ParquetTask(name, plan.spans, settings.dtype, pack_to, fields)
        for name, plan in files.items()
    ]
    sizes = [plan.size.tokens * np.dtype(settings.dtype).itemsize for plan in files.values()]
    for part, task in zip(job.map(tables.write_parquet, tasks, sizes), tasks, strict=True):
        _publish(job, part, task.name)
        for span in task.spans:
            if span.ends_segment:
                span.segment.free()


def write_index(
    job: Job, files: Mapping[str, FilePlan], segments: Sequence[Segment], table: TableSettings
) -> None:
    from corpus_pipeline.token_files.write import tables

    task = tables.IndexTask(segments, table, {name: f.size.tokens for name, f in files.items()})
    [part] = job.map(tables.write_index, [task], [0])
    _publish(job, part, INDEX_FILE)


def _publish(job: Job, part: Part, name: str) -> None:
    """Move a task's file into the stage's folder, or check it if an earlier attempt did."""
    from corpus_pipeline.token_files.write.tables import block_digests

    if (part.folder / name).exists():
        (part.folder / name).replace(job.folder / name)
    elif block_digests(job.folder / name) != part.value:
        raise WorkLost(f"an earlier attempt's {name} is damaged")
    job.record_digest(job.folder / name, list(map(bytes.fromhex, part.value)))
