"""Corpora made from parts of other corpora. They copy no text, and write into a given folder."""

from pathlib import Path

import numpy as np

from corpus_pipeline.corpus.sampling import Draw, Sizes
from corpus_pipeline.corpus.shards import Corpus, Shard


def select_heads(shard: Shard, path: Path, which: Sizes, limits: Sizes) -> Shard:
    """Documents `which`, each truncated to its limit. One that is cut to nothing is left out."""
    sizes = shard.sizes()[which]
    kept = np.minimum(sizes, limits)
    if len(cut := np.flatnonzero((kept > 0) & (kept < sizes))):
        kept[cut] = shard.texts().take(which[cut]).head_sizes(kept[cut])
    remains = (kept > 0) | (sizes == 0)
    return shard.select(path, which[remains], kept[remains])


def select_head(shard: Shard, path: Path, max_bytes: int, documents: int | None = None) -> Shard:
    """The shard's first documents, with the last one truncated to fit `max_bytes`."""
    sizes = shard.sizes()[:documents]
    room = max_bytes - (np.cumsum(sizes) - sizes)
    which = np.flatnonzero(room > 0)
    return select_heads(shard, path, which, room[which])


def drawn_shards(corpus: Corpus, chosen: Draw, folder: Path) -> list[Shard]:
    """One shard for each of the corpus's, holding its part of a draw."""
    folder.mkdir(parents=True)
    shards = []
    for shard, first in zip(corpus.shards, corpus.first_positions, strict=True):
        sizes = shard.sizes()
        which, limits = chosen.kept(first, sizes)
        if len(cut := which[(limits > 0) & (limits < sizes[which])]):
            shard = shard.noting_cut(cut)
        shards.append(select_heads(shard, folder / f"{first}.npy", which, limits))
    return shards
