"""Shards as JSON Lines, Parquet or plain text. Each function is one worker's task."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Sequence
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_json  # over four times as fast as `json` on long documents

if TYPE_CHECKING:
    import pyarrow as pa

    from corpus_pipeline.corpus.shards import Shard

PART = "part"  # the name of what a task writes into its folder
PARQUET_FILE_BYTES = 128_000_000
ROW_GROUP_BYTES = 8_000_000


def append(part: Path, whole: Path) -> None:
    with part.open("rb") as source, whole.open("ab") as target:
        shutil.copyfileobj(source, target, 2**20)


def write_jsonl(schema: pa.Schema | None, shard: Shard, folder: Path) -> None:
    """Each record gets every field of `schema`. NaN and Infinity, which JSON lacks, are null."""
    ends: Iterable[bytes] = repeat(b"}")
    if schema:
        batches = shard.fields(schema).to_batches(max_chunksize=10_000)
        rows = (row for batch in batches for row in batch.to_pylist())
        ends = (b", " + to_json(row, inf_nan_mode="null")[1:] for row in rows)
    with (folder / PART).open("wb", buffering=2**20) as file:
        for view, end in zip(shard.texts().views(), ends, strict=False):
            file.write(b'{"text": %b%b\n' % (to_json(bytes(view)), end))


def first_not_finite(schema: pa.Schema, shard: Shard) -> str | None:
    """The place of a document with a field of NaN or Infinity."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for column in shard.fields(schema).columns:
        is_float = column.type == pa.float64()
        if is_float and (row := pc.index(pc.is_finite(column), False).as_py()) >= 0:
            return shard.origins().place(row)
    return None


def write_plain(ending: bytes, shard: Shard, folder: Path) -> None:
    with (folder / PART).open("wb", buffering=2**20) as file:
        for view in shard.texts().views():
            file.writelines((view, ending))


def first_holding(needles: Sequence[bytes], shard: Shard) -> str | None:
    """The place of the first document that holds any of `needles`."""
    for index, document in enumerate(map(bytes, shard.texts().views())):
        if any(needle in document for needle in needles):
            return shard.origins().place(index)
    return None


def write_parquet(fields: pa.Schema | None, shards: Sequence[Shard], folder: Path) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields = fields or pa.schema([])
    schema = fields.insert(0, pa.field("text", pa.string()))
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(folder / PART, schema, **options) as writer:
        for shard in shards:
            whole, table = shard.texts(), shard.fields(fields)
            for rows in whole.batches(ROW_GROUP_BYTES):
                texts = whole.take(rows)
                offsets = pa.py_buffer(np.r_[0, np.cumsum(texts.sizes)])
                data = pa.py_buffer(b"".join(texts.runs()))
                column = pa.LargeStringArray.from_buffers(len(texts), offsets, data)
                columns = [column.cast(pa.string()), *table[rows].columns]
                writer.write_table(pa.table(columns, schema=schema))
