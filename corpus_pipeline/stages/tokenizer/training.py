"""The work of `train_bpe`. It loads the kernels, so only a stage that runs imports it."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pydantic import ValidationError

from corpus_pipeline.bpe.train.trainer import MergeRules
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.superword_pattern import SUPERWORD_REGEX
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.outputs import Metrics, TokenizerOutput, WordCountsOutput
from corpus_pipeline.stages.tokenizer.count_words import CountWords
from corpus_pipeline.stages.tokenizer.pattern_setting import to_pattern
from corpus_pipeline.stages.tokenizer.train_bpe import FIRST_SEEN_NEEDS_NONE, TrainBpe
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe, pattern_of
from corpus_pipeline.tokenizer.spec import read_spec, steps
from corpus_pipeline.tokenizer.special_tokens import with_special_tokens
from corpus_pipeline.tokenizer.training.files import (
    write_checkpoints,
    write_curve,
    write_new_tokens,
)
from corpus_pipeline.tokenizer.training.phases import Growth, grow, untrained
from corpus_pipeline.units import show_bytes

_LONG_TOKEN_BYTES = 10_000


def train(stage: TrainBpe, job: Job) -> Metrics:
    with _collector_paused():
        base = _read_base(stage.base, job, not stage.pattern) if stage.base else None
    first = _starting_point(stage, job, base)
    _check(stage, first)
    phases = [_phase(stage, job, first, stage.superwords_from or stage.vocab_size)]
    if stage.superwords_from:
        wider = replace(phases[0].bpe, pattern=Pattern.of_regex(SUPERWORD_REGEX))
        phases.append(_phase(stage, job, wider, stage.vocab_size))
    last = phases[-1]
    with _collector_paused():
        last.bpe.write(job.folder)
        checkpoints = write_checkpoints(phases, stage.checkpoint_every, job.folder)
        write_curve(phases, checkpoints, job.folder)
        if base:
            write_new_tokens(base, last.bpe, job.folder)
    learned, tokens = last.bpe.tokens[len(first.tokens) :], int(last.text_tokens[-1])
    longest = max(map(len, learned), default=0)
    _warn(stage, job, last.size, longest)
    metrics: Metrics = {
        "vocab_size": last.size,
        "special_tokens": len(last.bpe.special_tokens),
        "learned_tokens": len(learned),
        "longest_token_bytes": longest,
        "last_pair_count": int(last.pair_counts[-1]) if len(last.pair_counts) else None,
        "bytes": last.text_bytes,
        "tokens": tokens,
        "bytes_per_token": last.text_bytes / tokens if tokens else None,
    }
    if stage.superwords_from:
        metrics["superwords"] = sum(len(token.split()) > 1 for token in learned)
    return metrics


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Lists of merges set off full collections, which find nothing and take as long as merging."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _read_base(name: str, job: Job, keeps_pattern: bool) -> ByteBpe:
    spec = read_spec(job.open(name, TokenizerOutput).file)
    # Cuts that no single pattern can say, such as SmolLM2's, do no harm if a new one replaces them.
    cuts = steps(spec.get("pre_tokenizer"))
    uncut = spec | {"pre_tokenizer": cuts[-1] if cuts else None}
    remedy = "Use a byte-level BPE tokenizer, such as GPT-2's or Llama 3's, or remove base."
    try:
        bpe = ByteBpe.of_spec(uncut)
        remedy = "Set pattern to replace those steps, such as pattern: o200k."
        return replace(bpe, pattern=pattern_of(spec)) if keeps_pattern else bpe
    except NotByteBpe as error:
        raise InputError(f"base: it cannot be extended, since {error.reason}. {remedy}") from None


def _starting_point(stage: TrainBpe, job: Job, base: ByteBpe | None) -> ByteBpe:
    """The tokenizer before the first new merge, with the pattern and normal form to train by."""
    counted = job.input(stage.input).stage
    if base:
        bpe = with_special_tokens(base, stage.special_tokens)
    elif isinstance(counted, CountWords):
        bpe = untrained(stage.special_tokens, to_pattern(counted.pattern), counted.normalize)
    else:
        bpe = untrained(stage.special_tokens, Pattern.named("o200k"), None)
    pattern = to_pattern(stage.pattern) if stage.pattern else bpe.pattern
    bpe = replace(bpe, pattern=pattern, normalize=stage.normalize or bpe.normalize)
    if isinstance(counted, CountWords):
        theirs = to_pattern(counted.pattern)
        if (theirs, counted.normalize) != (pattern, bpe.normalize):
            raise ConfigError(
                f"the base has pattern {pattern.name} and normalize {bpe.normalize or 'off'}, but "
                f"the words were counted with {theirs.name} and {counted.normalize or 'off'}. "
                f"Use input: {counted.input}, or set pattern here to replace the base's."
            )
    return bpe


def _check(stage: TrainBpe, first: ByteBpe) -> None:
    """What `validate` cannot know without the base's file or the library."""
    for setting in ("vocab_size", "superwords_from"):
        if (size := getattr(stage, setting)) and size < len(first.tokens):
            raise ConfigError(
                f"{setting}: {size:,} is too small: it counts the whole vocabulary, and there are "
                f"{len(first.tokens):,} tokens to start from. To add {size:,}, use "
                f"{len(first.tokens) + size}."
            )
    if stage.tie_break == "first_seen" and first.pattern.name != "none":
        raise ConfigError(f"tie_break: {FIRST_SEEN_NEEDS_NONE}")
    if first.pattern.name == "regex":
        from corpus_pipeline.tokenizer.encoders.huggingface import LibraryEncoder

        LibraryEncoder(untrained([], first.pattern, None).to_spec(), "a tokenizer with this regex")


def _phase(stage: TrainBpe, job: Job, bpe: ByteBpe, vocab_size: int) -> Growth:
    counted = _word_counts(stage.input, job, bpe)
    rules = MergeRules(
        min_pair_count=stage.min_pair_count,
        max_token_bytes=stage.max_token_bytes,
        first_seen=stage.tie_break == "first_seen",
    )
    try:
        counts = _frequent(WordCounts.load(counted.file), stage.min_word_count, job)
        with job.progress(vocab_size - len(bpe.tokens), "merge"), _collector_paused():
            return grow(bpe, counts, vocab_size, rules, min(job.workers, os.cpu_count() or 1))
    except MemoryError:
        raise InputError(
            f"out of memory while training: the corpus has {counted.metrics['distinct_words']:,} "
            f"distinct words, of {show_bytes(counted.metrics['distinct_bytes'] or 0)} together, "
            "and training takes about 12 times that. Put a sample stage before this one to use "
            f"less text, or leave out rare words with min_word_count: {stage.min_word_count + 1}."
        ) from None


def _word_counts(source: str, job: Job, bpe: ByteBpe) -> WordCountsOutput:
    if isinstance(job.input(source).stage, CountWords):
        return job.open(source, WordCountsOutput)
    name, regex = bpe.pattern.name, bpe.pattern.regex
    pattern = {"regex": regex} if name in ("regex", "superwords") else name
    settings = {"input": source, "pattern": pattern, "normalize": bpe.normalize}
    try:
        stage = CountWords.model_validate({"kind": "count_words", **settings})
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ConfigError(f"pattern: set one, since the base's will not do: {problem}") from None
    return job.derive(stage, WordCountsOutput)


def _frequent(counts: WordCounts, least: int, job: Job) -> WordCounts:
    if least == 1 or not len(counts.counts):
        return counts
    kept, text_bytes = counts.counts >= least, counts.words.sizes * counts.counts
    if not kept.any():
        raise InputError(f"min_word_count: no word occurs {least:,} times. Lower it.")
    if (share := text_bytes[~kept].sum() / text_bytes.sum()) > 0.5:
        job.warn(
            f"min_word_count: {least} leaves out {share:.0%} of the text, since its words or "
            "phrases seldom repeat. A smaller sample saves memory with less harm."
        )
    return WordCounts(counts.words.take(kept), counts.counts[kept])


def _warn(stage: TrainBpe, job: Job, size: int, longest_bytes: int) -> None:
    if size < stage.vocab_size:
        limits = ("min_pair_count", "min_word_count", "max_token_bytes")
        fields = TrainBpe.model_fields
        in_force = [name for name in limits if getattr(stage, name) != fields[name].default]
        loosen = f", loosen {' or '.join(in_force)}," if in_force else ""
        job.warn(
            f"stopped early, at {size:,} of {stage.vocab_size:,} tokens: no pair is left to merge. "
            f"Train on more text{loosen} or lower vocab_size."
        )
    if longest_bytes > _LONG_TOKEN_BYTES and not stage.max_token_bytes:
        job.warn(
            f"the longest token has {show_bytes(longest_bytes)}, so the corpus holds a long run or "
            "repeat. Set max_token_bytes (such as 64) to keep such tokens out."
        )
