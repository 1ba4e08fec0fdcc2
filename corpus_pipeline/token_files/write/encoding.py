"""The first step of tokenizing a corpus: each task encodes some shards of text into a segment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.batching import batched
from corpus_pipeline.corpus.hashing import hash_positions
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.errors import InputError
from corpus_pipeline.token_files.formats.id_types import MAX_INT32
from corpus_pipeline.token_files.write.bos_eod import NO_TOKEN
from corpus_pipeline.token_files.write.segments import (
    KEYS,
    SOURCES,
    TABLE,
    Columns,
    finish_segment,
    gather,
    join_column,
    write_ids,
    write_sorted,
)
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.special_strings import count_special_strings

if TYPE_CHECKING:
    from corpus_pipeline.token_files.write.tables import TableSettings

# A batch's ids stay in the CPU's cache, and in memory that the allocator reuses.
_BATCH_BYTES = 2 << 20
# Small shards share a task. A shuffle opens every segment for every segment, so the passes of a
# short corpus that is repeated would otherwise cost time in the square of their number.
_TASK_BYTES, _TASK_SHARDS = 4 << 20, 256
# There are two bins to each doubling. Bin `i` holds the lengths from edge `i` up to the next.
LENGTH_EDGES = [0, *sorted({isqrt(2**power) for power in range(63)})]


@dataclass(frozen=True)
class EncodingSettings:
    """How a document becomes ids, and what is recorded beside them."""

    tokenizer: Path
    match_special_tokens: bool
    dtype: str
    bos: int
    eod: int
    max_document_tokens: int | None  # with bos and eod
    shuffle_seed: int | None
    sources: Sequence[str] = ()  # of a mix
    table: TableSettings | None = None


class EncodingTask(NamedTuple):
    settings: EncodingSettings
    shards: Sequence[Shard]
    first_document: int  # its position in the corpus

    @property
    def bytes(self) -> int:
        return sum(shard.bytes for shard in self.shards)


def plan_encoding(
    settings: EncodingSettings, shards: Sequence[Shard], singly: bool = False
) -> Iterator[EncodingTask]:
    first, most_shards = 0, 1 if singly else _TASK_SHARDS
    for group in batched(shards, lambda shard: shard.bytes, _TASK_BYTES, most_shards):
        yield EncodingTask(settings, group, first)
        first += sum(shard.documents for shard in group)


def encode_shard(settings: EncodingSettings, shard: Shard, folder: Path) -> dict[str, Any]:
    return encode_shards(EncodingTask(settings, [shard], 0), folder)


def encode_shards(task: EncodingTask, folder: Path) -> dict[str, Any]:
    """Write a segment. Return its record, with totals and the lengths of its documents."""
    settings, columns = task.settings, _columns(task)
    encoding = _Encoding(settings)
    blocks = (ids for shard in task.shards for ids in encoding.encode(shard))
    if KEYS in columns:
        ids = np.concatenate([np.empty(0, settings.dtype), *blocks])
        record = write_sorted(folder, ids, encoding.lengths(), columns)
    else:
        checksum = write_ids(folder, blocks)
        record = finish_segment(folder, settings.dtype, checksum, encoding.lengths(), columns)
    bins = np.searchsorted(LENGTH_EDGES, encoding.lengths(), side="right") - 1
    return record | {
        "totals": encoding.totals,
        "longest": int(encoding.lengths().max(initial=0)),
        "length_bins": np.bincount(bins, minlength=len(LENGTH_EDGES) - 1).tolist(),
    }


def _columns(task: EncodingTask) -> Columns:
    settings, shards, first = task
    documents, columns = [shard.documents for shard in shards], {}
    if settings.shuffle_seed is not None:
        columns[KEYS] = hash_positions(settings.shuffle_seed, first, sum(documents))
    if settings.sources:
        numbers = [settings.sources.index(shard.source) for shard in shards]
        columns[SOURCES] = np.repeat(np.array(numbers, np.uint64), documents)
    if settings.table:
        columns[TABLE] = join_column(TABLE, list(map(settings.table.rows, shards)))
    return columns


class _Encoding:
    """Encodes shards a batch at a time, and notes each document's length and what was lost."""

    def __init__(self, settings: EncodingSettings) -> None:
        self.totals: Counter[str] = Counter()
        self._settings = settings
        self._lengths = [np.zeros(0, np.int64)]

    def lengths(self) -> NDArray[np.int64]:
        """Return the length of each document so far, with BOS and EOD."""
        return np.concatenate(self._lengths)

    def encode(self, shard: Shard) -> Iterator[NDArray[Any]]:
        settings, texts = self._settings, shard.texts()
        match = settings.match_special_tokens
        encoder = open_encoder(settings.tokenizer, match_special_tokens=match)
        extra_tokens = (settings.bos != NO_TOKEN) + (settings.eod != NO_TOKEN)
        room = (settings.max_document_tokens or np.iinfo(np.int64).max) - extra_tokens
        for rows in texts.batches(_BATCH_BYTES):

            def place(document: int, first: int = rows.start) -> str:
                return shard.origins().place(first + document)

            batch = texts.take(rows)
            ids, full = encoder.encode(batch, place)
            kept = np.minimum(full, room)
            self._lengths.append(lengths := kept + extra_tokens * (kept > 0))
            if lengths.max() > MAX_INT32:
                raise InputError(
                    f"{place(int(lengths.argmax()))}: the document has {lengths.max():,} tokens, "
                    f"and the limit is {MAX_INT32:,}. Set max_document_tokens."
                )
            unknown_id = encoder.vocabulary.unknown_id
            self.totals.update(
                bytes=int(batch.sizes.sum()),
                tokens=len(ids),
                unknown_tokens=0 if unknown_id is None else int((ids == unknown_id).sum()),
                dropped_bytes=int(encoder.dropped_bytes(batch).sum()),
                special_strings=0 if match else count_special_strings(encoder.vocabulary, batch),
                cut_documents=int(np.count_nonzero(kept < full)),
                cut_tokens=len(ids) - int(kept.sum()),
            )
            starts = np.cumsum(full) - full
            yield gather(ids, starts, kept, settings.dtype, settings.bos, settings.eod)
            del ids  # so that the next batch gets their memory


def length_histogram(bins: list[int]) -> dict[str, list[int]]:
    """Return the histogram of document lengths, without the empty bins at either end."""
    used = np.flatnonzero(bins).tolist()
    shown = range(used[0], used[-1] + 1) if used else range(0)
    return {
        "min_tokens": [LENGTH_EDGES[i] for i in shown],
        "max_tokens": [LENGTH_EDGES[i + 1] - 1 for i in shown],
        "documents": [bins[i] for i in shown],
    }
