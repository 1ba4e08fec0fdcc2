"""A corpus to draw from, measured in bytes or in tokens. Imported only when a stage runs.

Documents are drawn in the order of their hashes. So a token budget needs the lengths of
only those documents whose hash lies below some edge. They are measured a band of hashes at a time,
and each band is a cache entry of its own. The edges are remembered, so a later budget finds the
same bands, and encodes only what lies beyond them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.sampling import Draw, Order, Sizes, draw
from corpus_pipeline.corpus.selections import drawn_shards
from corpus_pipeline.corpus.shards import Corpus, Shard
from corpus_pipeline.corpus.writers import PART, append
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.fields import CorpusRef, TokenizerRef
from corpus_pipeline.stages.outputs import Metrics, Output, Storage, TokenizerOutput

ESTIMATE_BYTES = 16_000_000  # a larger corpus's tokens are estimated from a sample of this size
_MARGIN = 1.03
_MAX_GROWTH = 16  # of the measured text in one step, in case its first documents are unusual
_BATCH_BYTES = 4 << 20
_LAST_HASH = 2**64 - 1


def order_of(job: Job, reference: str, seed: int, by_text: bool) -> Order:
    """An order by text uses another hash than `split`, so it does not begin with the holdout."""
    if not by_text:
        return Order(seed)
    from corpus_pipeline.curation.join import HASHES_FILE
    from corpus_pipeline.stages.corpus.joins import shared_hashes

    files = [shard.folder / HASHES_FILE for shard in shared_hashes(job, reference, "documents")]
    return Order(seed, dict(zip(job.corpus(reference).first_positions, files, strict=True)))


class Pool:
    """Measures in bytes."""

    def __init__(self, corpus: Corpus, order: Order) -> None:
        self.corpus, self._order = corpus, order

    def size(self, enough: int | None = None) -> int:
        """The corpus's size. If that is over `enough`, any number over `enough` may be returned."""
        return self.corpus.bytes

    def estimated_size(self) -> int:
        """The same whatever is in the cache, and cheap however large the corpus is."""
        return self.size()

    def draw(self, budget: int, folder: Path) -> tuple[list[Shard], int]:
        """A random sample, and its size. `size(budget)` must have been called."""
        shards = drawn_shards(self.corpus, self._draw_bytes(budget), folder)
        return shards, Corpus(shards).bytes

    def _draw_bytes(self, budget: int) -> Draw:
        return draw(lambda: (shard.sizes() for shard in self.corpus.shards), budget, *self._order)


class TokenPool(Pool):
    """Measures in tokens, and encodes little more text than its budgets need."""

    def __init__(self, job: Job, reference: str, tokenizer: str, order: Order) -> None:
        super().__init__(job.corpus(reference), order)
        seed, by_text = order.seed, order.fingerprints is not None
        self._job = job
        self._stage = TokenLengths(input=reference, tokenizer=tokenizer, seed=seed, by_text=by_text)
        contents = self.corpus.digest, job.input(tokenizer).contents[""]
        self._topic = ["token bands", *contents, seed, by_text]
        self._bands: list[BandOutput] = []
        self._edges: list[int] = []  # the highest hash in each band

    def size(self, enough: int | None = None) -> int:
        while self._total("documents") < self.corpus.documents:
            tokens, size = self._total("tokens"), self._total("bytes")
            if enough is None:
                self._measure(self.corpus.bytes)
            elif tokens > enough:
                break
            elif not size:
                self._measure(enough + 1)  # a token has at least one byte
            else:
                self._measure(int(size * min(_MARGIN * enough / (tokens or 1), _MAX_GROWTH)) + 1)
        return self._total("tokens")

    def estimated_size(self) -> int:
        sample = self._draw_bytes(ESTIMATE_BYTES)
        if sample.last_hash is None:
            return self.size()
        while not self._edges or self._edges[-1] < sample.last_hash:
            self._measure(ESTIMATE_BYTES)
        tokens = size = 0
        shards = zip(self.corpus.shards, self.corpus.first_positions, self._lengths(), strict=True)
        for shard, first, lengths in shards:
            which, _ = sample.kept(first, lengths)
            tokens, size = (
                tokens + int(lengths[which].sum()),
                size + int(shard.sizes()[which].sum()),
            )
        return tokens * self.corpus.bytes // size

    def draw(self, budget: int, folder: Path) -> tuple[list[Shard], int]:
        chosen = draw(self._lengths, budget, *self._order, side="right")
        tokens = self._total("tokens") if chosen.last_hash is None else budget - chosen.last_size
        return drawn_shards(self.corpus, replace(chosen, last_size=0), folder), tokens

    def _total(self, metric: str) -> int:
        return sum(int(band.metrics[metric] or 0) for band in self._bands)

    def _measure(self, total_bytes: int) -> None:
        """Add a band: the next one of an earlier run, or one that brings the text to this size."""
        known: list[int] = self._job.recall(self._topic) or []
        low = self._edges[-1] + 1 if self._edges else 0
        high = next((edge for edge in known if edge >= low), None)
        if high is None:
            high = self._draw_bytes(total_bytes).last_hash or _LAST_HASH
            self._job.remember(self._topic, [*self._edges, high])
        stage = self._stage.model_copy(update={"low": low, "high": high})
        self._bands.append(self._job.derive(stage, BandOutput))
        self._edges.append(high)

    def _lengths(self) -> Iterator[Sizes]:
        """Each shard's documents' tokens. Those beyond the last band count as 0."""
        unread, edges = [band.lengths() for band in self._bands], np.array(self._edges, np.uint64)
        for shard, first in zip(self.corpus.shards, self.corpus.first_positions, strict=True):
            bands = np.searchsorted(edges, self._order.hashes(first, shard.documents))
            lengths = np.zeros(shard.documents, np.int64)
            for band, stored in enumerate(unread):
                which = np.flatnonzero(bands == band)
                lengths[which], unread[band] = stored[: len(which)], stored[len(which) :]
            yield lengths


@dataclass(frozen=True)
class BandOutput(Output):
    """The number of tokens in each document of a band, in the corpus's order."""

    label = "token lengths"
    data: Path

    @property
    def file(self) -> Path:
        return self.data / "lengths.u32"

    def lengths(self) -> NDArray[np.uint32]:
        return np.memmap(self.file, "<u4", "r")

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        return cls(metrics, storage.data)


class TokenLengths(Stage):
    """Count the tokens of each document whose hash lies from `low` to `high`."""

    output_type = BandOutput

    kind: Literal["token_lengths"] = "token_lengths"
    input: CorpusRef
    tokenizer: TokenizerRef
    by_text: bool
    low: int = 0
    high: int = _LAST_HASH

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers",)

    def run(self, job: Job) -> BandOutput:
        corpus, output = job.corpus(self.input), BandOutput({}, job.data)
        order = order_of(job, self.input, self.seed, self.by_text)
        work = partial(self._count, job.open(self.tokenizer, TokenizerOutput).file, order)
        tasks = list(zip(corpus.shards, corpus.first_positions, strict=True))
        sizes = [size * (self.high - self.low) // _LAST_HASH for size in corpus.shard_bytes]
        for counts, folder in job.map(work, tasks, sizes):
            append(folder / PART, output.file)
            for name, count in counts.items():
                output.metrics[name] = output.metrics.get(name, 0) + count
        return output

    def _count(
        self, tokenizer: Path, order: Order, task: tuple[Shard, int], folder: Path
    ) -> dict[str, int]:
        from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

        shard, first = task
        hashes = order.hashes(first, shard.documents)
        which = np.flatnonzero((hashes >= self.low) & (hashes <= self.high))
        lengths = np.zeros(len(which), "<u4")
        if len(which):
            texts, encoder = shard.texts().take(which), open_encoder(tokenizer)
            for batch in texts.batches(_BATCH_BYTES):
                place = partial(_place, shard, which[batch])
                lengths[batch] = encoder.encode(texts.take(batch), place)[1]
        lengths.tofile(folder / PART)
        size = int(shard.sizes()[which].sum())
        return {"documents": len(which), "bytes": size, "tokens": int(lengths.sum())}


def _place(shard: Shard, which: Sizes, index: int) -> str:
    return shard.origins().place(which[index])
