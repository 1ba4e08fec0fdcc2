"""Shards as JSON Lines, Parquet or plain text. Each function is one worker's task."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_json  # over four times as fast as `json` on long documents

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Shard

PART = "part"  # the name of what a task writes into its folder
PARQUET_FILE_BYTES = 128_000_000
ROW_GROUP_BYTES = 8_000_000


def append(part: Path, whole: Path) -> None:
    with part.open("rb") as source, whole.open("ab") as target:
        shutil.copyfileobj(source, target, 2**20)


def write_jsonl(shard: Shard, folder: Path) -> None:
    with (folder / PART).open("wb", buffering=2**20) as file:
        for view in shard.texts().views():
            file.write(b'{"text": %b}\n' % to_json(bytes(view)))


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


def write_parquet(shards: Sequence[Shard], folder: Path) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema([("text", pa.string())])
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(folder / PART, schema, **options) as writer:
        wholes = (shard.texts() for shard in shards)
        for texts in (whole.take(at) for whole in wholes for at in whole.batches(ROW_GROUP_BYTES)):
            offsets = pa.py_buffer(np.r_[0, np.cumsum(texts.sizes)])
            data = pa.py_buffer(b"".join(texts.runs()))
            column = pa.LargeStringArray.from_buffers(len(texts), offsets, data)
            writer.write_table(pa.table([column.cast(pa.string())], schema=schema))
