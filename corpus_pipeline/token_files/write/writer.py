"""The last step of tokenizing: tasks copy segments into files that already have their final size.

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
from corpus_pipeline.token_files.write.layout import Span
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


def create_files(target: Target) -> None:
    """Create one dataset's files at their final size, for `write_span` to fill."""
    documents, sequences, tokens = target.size
    create_file(target.path, target.header, len(target.header) + tokens * target.id_bytes)
    if target.format == "megatron":
        create_index(index_of(target.path), np.dtype(target.dtype), sequences, documents)


def write_span(task: tuple[Target, Span]) -> None:
    target, span = task
    ids = span.segment.ids(target.dtype)[span.tokens.start : span.tokens.stop]
    write_at(target.path, (len(target.header) + span.before.tokens * target.id_bytes, ids))
    if target.format == "megatron":
        _index_span(target, span)


def _index_span(target: Target, span: Span) -> None:
    if span.documents is not None:
        lengths = np.diff(span.segment.offsets()[span.documents.start : span.documents.stop + 1])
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
