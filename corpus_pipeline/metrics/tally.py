"""The map and the reduce of an evaluation: one tokenizer over one corpus, a shard at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.files import load_array
from corpus_pipeline.metrics.bootstrap import GROUPS, group_sums
from corpus_pipeline.metrics.round_trip import RoundTrip
from corpus_pipeline.metrics.text_changes import example, is_corrupted
from corpus_pipeline.metrics.token_counts import TokenCounts
from corpus_pipeline.metrics.whole_words import count_single_token_words
from corpus_pipeline.pretokenize.text_stats import text_stats
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded

BATCH_BYTES = 8_000_000
EXAMPLES = 3

_round_trip = lru_cache(maxsize=2)(RoundTrip)


class Task(NamedTuple):
    tokenizer: Path
    baseline: Path | None  # a tokenizer whose ids to compare with
    match_special_tokens: bool
    seed: int
    shard: Shard
    first: int  # the position of the shard's first document in the corpus
    documents: int  # in the whole corpus


@dataclass
class Tally:
    """Sums over documents. Its size depends on the vocabulary, and not on the corpus."""

    counts: TokenCounts
    sums: NDArray[np.int64]  # rows of tokens, words and bytes; a column for each bootstrap group
    single_token_words: int = 0
    changed_documents: int = 0
    normalized: int = 0  # documents that a round trip changes, by how
    corrupted: int = 0
    examples: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def empty(cls, documents: int, vocab_size: int) -> "Tally":
        return cls(TokenCounts.empty(vocab_size), np.zeros((3, min(documents, GROUPS)), np.int64))


def tally_shard(task: Task, folder: Path) -> tuple[list[int], list[dict[str, Any]]]:
    """Save a shard's arrays in `folder`, and return the rest of its tally."""
    encoder_of = partial(open_encoder, match_special_tokens=task.match_special_tokens)
    encoder = encoder_of(task.tokenizer)
    texts, origins = task.shard.texts(), task.shard.origins()
    tally = Tally.empty(task.documents, encoder.vocabulary.size)
    for part in texts.batches(BATCH_BYTES):
        batch, first = texts.take(part), task.first + part.start
        place = origins.take(np.arange(part.start, part.stop)).place
        ids, lengths = encoder.encode(batch, place)
        tally.counts += TokenCounts.of(encoder, batch, ids=ids)
        for row, values in enumerate((lengths, text_stats(batch)[1], batch.sizes)):
            tally.sums[row] += group_sums(values, first, task.documents, task.seed)
        if task.baseline and task.baseline != task.tokenizer:
            before = encoder_of(task.baseline).encode(batch, place)
            tally.changed_documents += count_changed((ids, lengths), before)
        for index, text, decoded in _round_trip(encoder).failures(batch, ids, lengths):
            corrupted = is_corrupted(text, decoded)
            tally.corrupted += corrupted
            tally.normalized += not corrupted
            if (tally.corrupted if corrupted else tally.normalized) <= EXAMPLES:
                where = {"document": first + index + 1, "place": place(index)}
                tally.examples.append(where | example(text, decoded))
        advance(0)  # lets an interrupt stop the task
    tally.single_token_words = count_single_token_words(encoder, texts)
    tally.counts.save(folder)
    np.save(folder / "sums.npy", tally.sums)
    figures = [tally.single_token_words, tally.changed_documents, tally.normalized, tally.corrupted]
    return figures, tally.examples


def count_changed(first: Encoded, second: Encoded) -> int:
    """Count the documents whose ids differ between two encodings of one batch."""
    same_length = first[1] == second[1]
    ours, theirs = (ids[np.repeat(same_length, lengths)] for ids, lengths in (first, second))
    ends = np.cumsum(first[1][same_length])
    differing = np.unique(np.searchsorted(ends, np.flatnonzero(ours != theirs), "right"))
    return int(np.count_nonzero(~same_length)) + len(differing)


def add_up(parts: Iterable[tuple[Any, Path]], documents: int, vocab_size: int) -> Tally:
    """Join what `tally_shard` returned and saved for each shard of a corpus."""
    tally = Tally.empty(documents, vocab_size)
    for ((single_token_words, changed_documents, normalized, corrupted), examples), folder in parts:
        tally.counts += TokenCounts.load(folder)
        tally.sums += load_array(folder / "sums.npy")
        tally.single_token_words += single_token_words
        tally.changed_documents += changed_documents
        tally.normalized += normalized
        tally.corrupted += corrupted
        corrupted_first = sorted(tally.examples + examples, key=lambda one: not one["corrupted"])
        tally.examples = corrupted_first[:EXAMPLES]
    return tally
