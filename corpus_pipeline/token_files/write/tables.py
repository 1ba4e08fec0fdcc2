"""The outputs that are tables: token files in Parquet, and the document index."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.hashes import ALGORITHMS, DIGEST_BLOCK_BYTES, algorithm_for
from corpus_pipeline.token_files.document_index import FILES_KEY, OWN_COLUMNS
from corpus_pipeline.token_files.formats.parquet import IDS_COLUMN, LENGTHS_KEY
from corpus_pipeline.token_files.mapping import map_file
from corpus_pipeline.token_files.paths import INDEX_FILE
from corpus_pipeline.token_files.write.layout import Span
from corpus_pipeline.token_files.write.segments import TABLE, Segment

_POSITION = [pa.field("first_token", pa.int64()), pa.field("tokens", pa.int64())]


@dataclass(frozen=True)
class TableSettings:
    """The columns that travel with each document: its kept fields, and for an index its origin."""

    fields: pa.Schema
    with_origin: bool
    with_source: bool

    @property
    def renamed(self) -> dict[str, str]:
        """The kept fields that are named like a column of ours, and the names that they get."""
        taken = [IDS_COLUMN, *(OWN_COLUMNS if self.with_origin else ())]
        return {name: f"fields.{name}" for name in self.fields.names if name in taken}

    @property
    def field_columns(self) -> list[pa.Field]:
        return [each.with_name(self.renamed.get(each.name, each.name)) for each in self.fields]

    @property
    def schema(self) -> pa.Schema:
        origin = [("file", pa.string()), ("line", pa.int64())] if self.with_origin else []
        source = [("mix_source", pa.string())] if self.with_source else []
        return pa.schema([*origin, *source, *self.field_columns])

    def rows(self, shard: Shard) -> pa.Table:
        columns = []
        if self.with_origin:
            origins = shard.origins()
            # A file name that is not UTF-8 reaches us with lone surrogates, which Arrow refuses.
            names = [name.encode(errors="backslashreplace") for name in origins.names]
            columns += [pa.array(names, pa.string()).take(origins.files), origins.lines]
        if self.with_source:
            columns.append(pa.repeat(shard.mixed_from, shard.documents))
        return pa.table([*columns, *shard.fields(self.fields).columns], schema=self.schema)


class ParquetTask(NamedTuple):
    name: str
    spans: Sequence[Span]
    dtype: str
    pack_to: int | None
    fields: Sequence[pa.Field]  # none for packed sequences, which belong to no one document


def write_parquet(task: ParquetTask, folder: Path) -> list[str]:
    """Write one token file, with a row for each sequence and a row group for each span."""
    lengths = [task.pack_to] if task.pack_to else list(_extreme_lengths(task.spans))
    ids_type = pa.list_(pa.from_numpy_dtype(task.dtype))
    metadata = {LENGTHS_KEY: json.dumps([min(lengths), max(lengths)] if lengths else [])}
    schema = pa.schema([(IDS_COLUMN, ids_type), *task.fields], metadata)
    groups = _packed(task, task.pack_to) if task.pack_to else _documents(task)
    return _write(folder / task.name, schema, groups)


def _offsets(span: Span) -> NDArray[np.int64]:
    assert span.documents is not None
    return span.segment.offsets()[span.documents.start : span.documents.stop + 1]


def _extreme_lengths(spans: Sequence[Span]) -> Iterator[int]:
    for span in spans:
        if span.tokens:
            lengths = np.diff(_offsets(span))
            yield from (int(lengths[lengths > 0].min()), int(lengths.max()))


def _documents(task: ParquetTask) -> Iterator[list[Any]]:
    """Yield each span's columns. As in a Megatron file, an empty document is no sequence."""
    for span in task.spans:
        assert span.documents is not None
        offsets = _offsets(span)
        filled = np.diff(offsets) > 0
        ids = span.segment.ids()[span.tokens.start : span.tokens.stop]
        columns = [pa.ListArray.from_arrays(offsets[np.r_[True, filled]] - offsets[0], ids)]
        if task.fields:
            rows = span.segment.column(TABLE, slice(span.documents.start, span.documents.stop))
            columns += rows.select([each.name for each in task.fields]).filter(filled).columns
        yield columns


def _packed(task: ParquetTask, length: int) -> Iterator[list[Any]]:
    """Yield the sequences that end in each span."""
    ids = np.empty(0, task.dtype)
    for span in task.spans:
        ids = np.concatenate([ids, span.segment.ids()[span.tokens.start : span.tokens.stop]])
        offsets = np.arange(0, len(ids) + 1, length)
        yield [pa.ListArray.from_arrays(offsets, ids[: offsets[-1]])]
        ids = ids[offsets[-1] :]


class IndexTask(NamedTuple):
    segments: Sequence[Segment]
    table: TableSettings
    file_tokens: Mapping[str, int]  # by the token files' names, in order


def write_index(task: IndexTask, folder: Path) -> list[str]:
    """Write a row for each document. Tokens that packing left out are not counted in any row."""
    written = sum(task.file_tokens.values())

    def groups() -> Iterator[list[Any]]:
        first = 0
        for segment in task.segments:
            offsets = np.minimum(first + segment.offsets(), written)
            yield [offsets[:-1], np.diff(offsets), *segment.column(TABLE).columns]
            first += segment.size.tokens

    schema = pa.schema([*_POSITION, *task.table.schema], {FILES_KEY: json.dumps(task.file_tokens)})
    return _write(folder / INDEX_FILE, schema, groups())


def _write(path: Path, schema: pa.Schema, row_groups: Iterable[list[Any]]) -> list[str]:
    """Write a file, and return its blocks' digests while it is still in the page cache."""
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for columns in row_groups:
            if len(columns[0]):
                writer.write_table(pa.table(columns, schema=schema))
    return block_digests(path)


def block_digests(path: Path) -> list[str]:
    data = map_file(path).data if path.exists() else b""
    starts = range(0, len(data), DIGEST_BLOCK_BYTES)
    new_hash = ALGORITHMS[algorithm_for(len(starts))]
    return [new_hash(data[at : at + DIGEST_BLOCK_BYTES]).hexdigest() for at in starts]
