"""Corpora made from parts of other corpora. They copy no text, and write into a given folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_pipeline.corpus.sampling import Sizes, draw
from corpus_pipeline.corpus.shards import Corpus, Shard


def select_heads(shard: Shard, path: Path, which: Sizes, limits: Sizes) -> Shard:
    """Documents `which`, each cut between characters at its limit. One cut to nothing goes."""
    sizes = shard.sizes()[which]
    kept = np.minimum(sizes, limits)
    if len(cut := np.flatnonzero(kept < sizes)):
        kept[cut] = shard.texts().take(which[cut]).head_sizes(kept[cut])
    remains = (kept > 0) | (sizes == 0)
    return shard.select(path, which[remains], kept[remains])


def sampled(corpus: Corpus, budget: int, seed: int, folder: Path) -> Iterator[Shard]:
    """One shard for each of the corpus's, holding its share of a random `budget` bytes."""
    folder.mkdir(exist_ok=True)
    chosen = draw(lambda: (shard.sizes() for shard in corpus.shards), budget, seed)
    position = 0
    for index, shard in enumerate(corpus.shards):
        yield select_heads(shard, folder / f"{index}.npy", *chosen.kept(position, shard.sizes()))
        position += shard.documents


def filled(corpus: Corpus, budget: int, seed: int, folder: Path, *, repeat: bool) -> list[Shard]:
    """A sample. With `repeat`, the whole corpus as often as it fits comes before the sample."""
    folder.mkdir(exist_ok=True)
    rounds, rest = divmod(budget, corpus.bytes) if repeat and corpus.bytes else (0, budget)
    shards = list(sampled(corpus, corpus.bytes, seed, folder / "all")) * rounds if rounds else []
    if rest:
        shards += sampled(corpus, rest, seed, folder / "rest")
    return [shard for shard in shards if shard.documents]


def head(corpus: Corpus, documents: int | None, budget: int | None, folder: Path) -> list[Shard]:
    """The corpus's first so many documents and bytes."""
    shards = []
    documents, budget = documents or corpus.documents, budget or corpus.bytes + 1
    for index, shard in enumerate(corpus.shards):
        if documents <= 0 or budget <= 0:
            break
        sizes = shard.sizes()[:documents]
        room = budget - (np.cumsum(sizes) - sizes)
        which = np.flatnonzero(room > 0)
        shards.append(select_heads(shard, folder / f"{index}.npy", which, room[which]))
        documents, budget = documents - shard.documents, budget - shard.bytes
    return [shard for shard in shards if shard.documents]
