"""The first step of tokenizing a corpus: each shard of text becomes a segment."""

from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.hashing import hash_positions
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.errors import InputError
from corpus_pipeline.token_files.formats.id_types import MAX_INT32
from corpus_pipeline.token_files.write.bos_eod import NO_TOKEN
from corpus_pipeline.token_files.write.segments import IDS, finish_segment, gather
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

# A batch's ids stay in the CPU's cache, and in memory that the allocator reuses.
_BATCH_BYTES = 4 << 20
# There are two bins to each doubling. Bin `i` holds the lengths from edge `i` up to the next.
LENGTH_EDGES = [0, *sorted({isqrt(2**power) for power in range(63)})]


@dataclass(frozen=True)
class EncodingSettings:
    """How a document becomes ids."""

    tokenizer: Path
    match_special_tokens: bool
    dtype: str
    bos: int = NO_TOKEN
    eod: int = NO_TOKEN
    max_document_tokens: int | None = None  # with bos and eod
    shuffle_seed: int | None = None

    @property
    def extra_tokens(self) -> int:
        return (self.bos != NO_TOKEN) + (self.eod != NO_TOKEN)


def encode_shard(task: tuple[EncodingSettings, Shard, int], folder: Path) -> dict[str, Any]:
    """Write the segment for a shard, given the position of its first document in the corpus."""
    settings, shard, first_document = task
    keys, order = None, np.arange(shard.documents)
    if settings.shuffle_seed is not None:
        keys = hash_positions(settings.shuffle_seed, first_document, shard.documents)
        order = np.argsort(keys)
        keys = keys[order]
    full, kept = _write_ids(settings, shard, order, folder / IDS)
    lengths = kept + settings.extra_tokens * (kept > 0)
    if lengths.max(initial=0) > MAX_INT32:
        raise InputError(
            f"{shard.origins().place(order[lengths.argmax()])}: the document has "
            f"{lengths.max():,} tokens, and the limit is {MAX_INT32:,}. Set max_document_tokens."
        )
    bins = np.searchsorted(LENGTH_EDGES, lengths, side="right") - 1
    return {
        "size": finish_segment(folder, lengths, keys),
        "cut_documents": int(np.count_nonzero(kept < full)),
        "cut_tokens": int((full - kept).sum()),
        "longest": int(lengths.max(initial=0)),
        "length_bins": np.bincount(bins, minlength=len(LENGTH_EDGES) - 1).tolist(),
    }


def _write_ids(
    settings: EncodingSettings, shard: Shard, order: NDArray[np.intp], path: Path
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the number of tokens in each document's text, and how many of them were kept."""
    encoder = open_encoder(settings.tokenizer, match_special_tokens=settings.match_special_tokens)
    texts = shard.texts().take(order)
    room = (settings.max_document_tokens or np.iinfo(np.int64).max) - settings.extra_tokens
    full = np.zeros(len(texts), np.int64)
    with path.open("wb") as file:
        for batch in texts.batches(_BATCH_BYTES):

            def place(document: int, first: int = batch.start) -> str:
                return shard.origins().place(order[first + document])

            ids, lengths = encoder.encode(texts.take(batch), place)
            starts, kept = np.cumsum(lengths) - lengths, np.minimum(lengths, room)
            file.write(gather(ids, starts, kept, settings.dtype, settings.bos, settings.eod).data)
            full[batch] = lengths
    return full, np.minimum(full, room)


def length_histogram(bins: list[int]) -> dict[str, list[int]]:
    """Return the histogram of document lengths, without the empty bins at either end."""
    used = np.flatnonzero(bins).tolist()
    shown = range(used[0], used[-1] + 1) if used else range(0)
    return {
        "min_tokens": [LENGTH_EDGES[i] for i in shown],
        "max_tokens": [LENGTH_EDGES[i + 1] - 1 for i in shown],
        "documents": [bins[i] for i in shown],
    }
