"""The documents of several corpora under one numbering, so that a match can be named and quoted."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from corpus_pipeline.corpus.edits import Edit, Matches
from corpus_pipeline.corpus.shards import Corpus, Shard

Positions = NDArray[np.int64]


def by_shard(edges: Positions, positions: Positions) -> Iterator[tuple[int, slice]]:
    """Each shard that holds some of the ascending `positions`, and which of them."""
    for number, (start, stop) in enumerate(pairwise(np.searchsorted(positions, edges).tolist())):
        if start < stop:
            yield number, slice(start, stop)


class Catalog:
    """Shard `i` holds the positions `edges[i]:edges[i + 1]`. `digest` stands for it in a key."""

    def __init__(self, corpora: Mapping[str, Corpus]) -> None:
        self.shards = [shard for corpus in corpora.values() for shard in corpus.shards]
        self.edges = np.cumsum([0, *(shard.documents for shard in self.shards)])
        self._names = [name for name, corpus in corpora.items() for _ in corpus.shards]
        held = self._names, [shard.digest for shard in self.shards]
        self.digest = xxh3_128_hexdigest(repr(held).encode())

    @property
    def documents(self) -> int:
        return int(self.edges[-1])

    def _documents(self, positions: Positions) -> Iterator[tuple[int, Positions, Positions]]:
        """Yield a shard's number, the indices of the positions in it, and their documents."""
        order = np.argsort(positions)
        for number, which in by_shard(self.edges, positions[order]):
            yield number, order[which], positions[order[which]] - self.edges[number]

    def locate(self, positions: Positions) -> Matches:
        labels: list[dict[str, str]] = []
        files, lines = np.empty((2, len(positions)), np.int64)
        for number, which, documents in self._documents(positions):
            shard = self.shards[number]
            origins = shard.origins(documents)
            used, own = np.unique(origins.files, return_inverse=True)
            files[which], lines[which] = len(labels) + own, origins.lines
            corpus = {"corpus": self._names[number]}
            corpus |= {"mix_source": shard.mixed_from} if shard.mixed_from else {}
            labels += [corpus | {"file": origins.names[file]} for file in used]
        return Matches(labels, files, lines)

    def places(self, positions: Positions) -> list[dict[str, Any]]:
        """The `corpus`, `file` and `line` of each document."""
        labels, files, lines = self.locate(positions)
        return [labels[file] | {"line": int(line)} for file, line in zip(files, lines, strict=True)]

    def heads(self, max_bytes: int, positions: Positions) -> list[str]:
        """The beginning of each document."""
        found: dict[int, str] = {}
        for number, which, documents in self._documents(positions):
            texts = self.shards[number].texts().take(documents).heads(max_bytes)
            found.update(zip(which.tolist(), texts.strings(), strict=True))
        return [found[index] for index in range(len(positions))]

    def drop(self, shard: Shard, reason: str, documents: Positions, matches: Positions) -> Edit:
        """Drop these ascending documents of a shard, and name the match of each."""
        dropped = np.zeros(shard.documents, bool)
        dropped[documents] = True
        return Edit({reason: dropped}, matches=self.locate(matches))
