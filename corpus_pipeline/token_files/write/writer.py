"""The last step of tokenizing: tasks copy pieces into files that already have their final size.

Every byte has one writer and one possible value, so tasks may run in any order, or twice.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpus_pipeline.token_files.formats import llmc
from corpus_pipeline.token_files.formats.id_types import TokenFormat
from corpus_pipeline.token_files.formats.megatron import create_index, fill_index
from corpus_pipeline.token_files.mapping import create_file, write_at
from corpus_pipeline.token_files.paths import index_of
from corpus_pipeline.token_files.write.layout import FilePlan, SegmentRange
from corpus_pipeline.token_files.write.segments import Size


@dataclass(frozen=True)
class Target:
    path: Path  # of the .bin
    format: TokenFormat
    dtype: str
    size: Size
    pack_to: int | None

    @property
    def id_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def header(self) -> bytes:
        return llmc.header(self.id_bytes, self.size.tokens) if self.format == "llmc" else b""


def prepare(
    path: Path, plan: FilePlan, format: TokenFormat, dtype: str, pack_to: int | None
) -> list[tuple[Target, SegmentRange]]:
    """Create one dataset's files, and give the tasks for `write_span` that fill them."""
    target = Target(path, format, dtype, plan.size, pack_to)
    create_file(path, target.header, len(target.header) + plan.size.tokens * target.id_bytes)
    if format == "megatron":
        create_index(index_of(path), np.dtype(dtype), plan.size.sequences, plan.size.documents)
    return [(target, span) for span in plan.spans]


def write_span(task: tuple[Target, SegmentRange]) -> None:
    target, span = task
    ids = span.piece.ids(target.dtype)[span.tokens.start : span.tokens.stop]
    write_at(target.path, (len(target.header) + span.before.tokens * target.id_bytes, ids))
    if target.format == "megatron":
        _index_span(target, span)


def _index_span(target: Target, span: SegmentRange) -> None:
    if span.documents is not None:
        lengths = np.diff(span.piece.borders()[span.documents.start : span.documents.stop + 1])
        first_token = span.before.tokens
    else:
        assert target.pack_to, "only packing takes a Megatron dataset's documents apart"
        ended = (span.before.tokens + len(span.tokens)) // target.pack_to
        lengths = np.full(ended - span.before.sequences, target.pack_to)
        first_token = span.before.sequences * target.pack_to
    fill_index(
        index_of(target.path),
        target.size.sequences,
        lengths,
        first_document=span.before.documents,
        first_sequence=span.before.sequences,
        first_byte=first_token * target.id_bytes,
        id_bytes=target.id_bytes,
    )
