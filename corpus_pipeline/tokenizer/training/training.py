"""A whole training: an ordinary phase, and then one for superwords if they are wanted."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from corpus_pipeline.bpe.train.token_traits import MergeRules
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.training.phases import Phase, train_phase
from corpus_pipeline.tokenizer.training.plan import Plan, Warn
from corpus_pipeline.tokenizer.training.settings import Settings
from corpus_pipeline.units import show_bytes

_LONG_TOKEN_BYTES = 10_000


def train(plan: Plan, counts: Sequence[WordCounts], warn: Warn, threads: int) -> list[Phase]:
    """`counts` are of the text's words under each of `plan.patterns`."""
    settings = plan.settings
    first_seen = settings.tie_break == "first_seen"
    rules = MergeRules(settings.min_pair_count, settings.max_token_bytes, first_seen=first_seen)
    sizes = filter(None, [settings.superwords_from, settings.vocab_size])
    bpe, phases = plan.start, []
    for pattern, words, size in zip(plan.patterns, counts, sizes, strict=True):
        words = _frequent(words, settings.min_word_count, warn)
        try:
            with collector_paused():
                phases.append(
                    train_phase(replace(bpe, pattern=pattern), words, size, rules, threads)
                )
        except MemoryError:
            raise InputError(
                f"out of memory while training: the corpus has {len(words.counts):,} distinct "
                f"words, of {show_bytes(words.words.sizes.sum())} together, and training takes "
                "about 12 times that. Put a sample stage before this one to use less text, or "
                f"leave out rare words with min_word_count: {settings.min_word_count + 1}."
            ) from None
        bpe = phases[-1].bpe
    _warn_of_result(settings, bpe, len(plan.start.tokens), warn)
    return phases


def metrics_of(phases: Sequence[Phase]) -> dict[str, float | None]:
    last = phases[-1]
    learned, tokens = last.bpe.tokens[phases[0].first_size :], int(last.text_tokens[-1])
    metrics = {
        "vocab_size": last.size,
        "special_tokens": len(last.bpe.special_tokens),
        "learned_tokens": len(learned),
        "longest_token_bytes": max(map(len, learned), default=0),
        "last_pair_count": int(last.pair_counts[-1]) if len(last.pair_counts) else None,
        "bytes": last.text_bytes,
        "tokens": tokens,
        "bytes_per_token": last.text_bytes / tokens if tokens else None,
    }
    if len(phases) > 1:
        metrics["superwords"] = sum(len(token.split()) > 1 for token in learned)
    return metrics


@contextmanager
def collector_paused() -> Iterator[None]:
    """Lists of merges set off full collections, which find nothing and take as long as merging."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _frequent(counts: WordCounts, min_count: int, warn: Warn) -> WordCounts:
    if min_count == 1 or not len(counts.counts):
        return counts
    kept = counts.take(counts.counts >= min_count)
    if not len(kept.counts):
        raise InputError(f"min_word_count: no word occurs {min_count:,} times. Lower it.")
    if (share := 1 - kept.text_bytes / counts.text_bytes) > 0.5:
        warn(
            f"min_word_count: {min_count} leaves out {share:.0%} of the text, since its words or "
            "phrases seldom repeat. A smaller sample saves memory with less harm."
        )
    return kept


def _warn_of_result(settings: Settings, bpe: ByteBpe, first_size: int, warn: Warn) -> None:
    if len(bpe.tokens) < settings.vocab_size:
        limits = ("min_pair_count", "min_word_count", "max_token_bytes")
        in_force = [name for name in limits if getattr(settings, name) != getattr(Settings, name)]
        loosen = f", loosen {' or '.join(in_force)}," if in_force else ""
        warn(
            f"stopped early, at {len(bpe.tokens):,} of {settings.vocab_size:,} tokens: no pair is "
            f"left to merge. Train on more text{loosen} or lower vocab_size."
        )
    longest = max(map(len, bpe.tokens[first_size:]), default=0)
    if longest > _LONG_TOKEN_BYTES and not settings.max_token_bytes:
        warn(
            f"the longest token has {show_bytes(longest)}, so the corpus holds a long run or "
            "repeat. Set max_token_bytes (such as 64) to keep such tokens out."
        )
