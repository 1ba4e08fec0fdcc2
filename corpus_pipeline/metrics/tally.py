"""The map and the reduce of an evaluation: one tokenizer over one corpus, a shard at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Corpus, Shard
from corpus_pipeline.metrics.bootstrap import GROUPS, group_sums
from corpus_pipeline.metrics.profiles import locate_document, sample_tokens
from corpus_pipeline.metrics.round_trip import RoundTrip, first_difference
from corpus_pipeline.metrics.whole_words import count_single_token_words
from corpus_pipeline.pretokenize.text_stats import text_stats
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

BATCH_BYTES = 8_000_000
EXAMPLES = 3

_round_trip = lru_cache(maxsize=2)(RoundTrip)


@dataclass(frozen=True)
class Task:
    tokenizer: Path
    match_special_tokens: bool
    seed: int
    shard: Shard
    first: int  # the position of the shard's first document in the corpus
    documents: int  # in the whole corpus
    sample: int | None  # the document of this shard to show cut into tokens


@dataclass
class Tally:
    """Sums over documents. Its size depends on the vocabulary, and not on the corpus."""

    documents: int
    counts: NDArray[np.int64]  # by id
    sums: NDArray[np.int64]  # rows of tokens, words and bytes; a column a bootstrap group
    single_token_words: int = 0
    failures: int = 0
    examples: list[dict[str, Any]] = field(default_factory=list)
    sample: dict[str, Any] | None = None

    @classmethod
    def empty(cls, documents: int, vocab_size: int) -> "Tally":
        sums = np.zeros((3, min(documents, GROUPS)), np.int64)
        return cls(documents, np.zeros(vocab_size, np.int64), sums)


def plan_tasks(
    tokenizer: Path, corpus: Corpus, sample: int, *, match_special_tokens: bool, seed: int
) -> list[Task]:
    tasks, first, documents = [], 0, corpus.documents
    sample_shard, index = locate_document(corpus, sample)
    for number, shard in enumerate(corpus.shards):
        shown = index if number == sample_shard else None
        tasks.append(Task(tokenizer, match_special_tokens, seed, shard, first, documents, shown))
        first += shard.documents
    return tasks


def tally_shard(task: Task, folder: Path) -> dict[str, Any]:
    """Leave the arrays in `folder`. Of the text, only a few short excerpts are returned."""
    encoder = open_encoder(task.tokenizer, match_special_tokens=task.match_special_tokens)
    texts, origins = task.shard.texts(), task.shard.origins()
    tally = Tally.empty(task.documents, encoder.vocabulary.size)
    for part in _batches(texts.sizes):
        batch, first = texts.take(part), task.first + part.start
        place = origins.take(np.arange(part.start, part.stop)).place
        ids, lengths = encoder.encode(batch, place)
        tally.counts += np.bincount(ids, minlength=len(tally.counts))
        for row, values in enumerate((lengths, text_stats(batch)[1], batch.sizes)):
            tally.sums[row] += group_sums(values, first, task.documents, task.seed)
        tally.single_token_words += count_single_token_words(encoder, batch)
        for index, text, decoded in _round_trip(encoder).failures(batch, ids, lengths):
            tally.failures += 1
            if len(tally.examples) < EXAMPLES:
                where = {"document": first + index + 1, "place": place(index)}
                tally.examples.append(where | first_difference(text, decoded))
        advance(0)  # gives an interrupt its chance
    seen = np.flatnonzero(tally.counts)
    np.savez(folder / "tally.npz", ids=seen, counts=tally.counts[seen], sums=tally.sums)
    return {
        "single_token_words": tally.single_token_words,
        "failures": tally.failures,
        "examples": tally.examples,
        "sample": None if task.sample is None else sample_tokens(encoder, texts, task.sample),
    }


def add_up(parts: Iterable[tuple[Any, Path]], documents: int, vocab_size: int) -> Tally:
    """Join what `tally_shard` returned and wrote for each shard of a corpus."""
    tally = Tally.empty(documents, vocab_size)
    for value, folder in parts:
        with np.load(folder / "tally.npz") as arrays:
            tally.counts[arrays["ids"]] += arrays["counts"]
            tally.sums += arrays["sums"]
        tally.single_token_words += value["single_token_words"]
        tally.failures += value["failures"]
        tally.examples = (tally.examples + value["examples"])[:EXAMPLES]
        tally.sample = tally.sample or value["sample"]
    return tally


def _batches(sizes: NDArray[np.int64]) -> Iterator[slice]:
    """Runs of documents of at most `BATCH_BYTES`, or one larger document."""
    ends, first = np.cumsum(sizes), 0
    while first < len(sizes):
        limit = ends[first] - sizes[first] + BATCH_BYTES
        last = max(int(np.searchsorted(ends, limit, "right")), first + 1)
        yield slice(first, last)
        first = last
