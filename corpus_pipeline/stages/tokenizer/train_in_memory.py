"""The public `train_bpe` function: the stage's training, on strings and without a run."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from pydantic import ValidationError

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import ConfigError, InputError, did_you_mean
from corpus_pipeline.machine import usable_cores
from corpus_pipeline.pretokenize.pattern_advice import advise
from corpus_pipeline.pretokenize.word_counts import RunningCounts, WordCounts
from corpus_pipeline.stages.base import SettingError
from corpus_pipeline.stages.tokenizer.train_bpe import TrainBpe
from corpus_pipeline.tokenizer.api import Tokenizer, bundle_of, tokenizer_of
from corpus_pipeline.tokenizer.encoders.huggingface import Place
from corpus_pipeline.tokenizer.encoders.strings import map_batches
from corpus_pipeline.tokenizer.training.balance import pair_sources
from corpus_pipeline.tokenizer.training.counting import count_texts
from corpus_pipeline.tokenizer.training.parallel_text import check_parallel
from corpus_pipeline.tokenizer.training.plan import Plan, base_of, make_plan
from corpus_pipeline.tokenizer.training.training import Trainer

log = logging.getLogger(__name__)


def train_bpe(
    texts: Iterable[str] | Mapping[str, Iterable[str]],
    vocab_size: int,
    *,
    base: Tokenizer | str | PathLike[str] | None = None,
    balance_on: Sequence[Iterable[str]] | Mapping[str, Iterable[str]] | None = None,
    **settings: Any,
) -> Tokenizer:
    """Train a BPE tokenizer on documents, as the `train_bpe` stage does.

    `texts` is read once and counted on all cores, and only its distinct words are kept. `settings`
    are the stage's: `style`, `character_coverage`, `pattern`, `normalize`, `special_tokens`,
    `min_pair_count`, `min_word_count`, `max_token_bytes`, `tie_break`, `superwords_from` and
    `scripts`. `base` is a `Tokenizer`, or anything that `Tokenizer.load` takes. With `balance_on`,
    `texts` maps each source's name to its documents. `balance_on` lists their parallel sentences in
    the same order, or maps some of the names to theirs.

    A wrong setting raises `ConfigError` before any text is read. Warnings go to `logging`.
    """
    stage = _validated({"vocab_size": vocab_size, **settings}, has_base=base is not None)
    if isinstance(texts, Mapping) != bool(balance_on):
        raise ConfigError(
            "balance_on and a mapping of sources go together, as in train_bpe({'hi': hindi, 'en': "
            "english}, 32000, balance_on=[hindi_news, english_news]). Without balance_on, pass "
            "one iterable of strings."
        )
    sources = list(texts) if isinstance(texts, Mapping) else []
    balanced, sentences = pair_sources(sources, balance_on or ())
    if any(isinstance(lines, str) for lines in sentences):
        raise ConfigError(
            "balance_on must list each source's parallel sentences, in the order of the sources: "
            "[hindi_sentences, english_sentences]."
        )
    if base is not None and not isinstance(base, Tokenizer):
        base = Tokenizer.load(base)
    start = None if base is None else base_of(bundle_of(base))
    plan = make_plan(stage.settings(), start, log.warning)
    trainer = Trainer(plan, log.warning, usable_cores())
    if isinstance(texts, Mapping):
        keys = balanced if isinstance(balance_on, Mapping) else range(len(sentences))
        parallel = [
            (f"balance_on[{key!r}]", list(map_batches(lambda batch, _: batch, lines)))
            for key, lines in zip(keys, sentences, strict=True)
        ]
        check_parallel(balanced, parallel, log.warning)
        counts = {name: _count(texts[name], f"texts[{name!r}]", plan) for name in texts}
        others = [counts[name] for name in sources if name not in balanced]
        phases, _ = trainer.train_balanced({n: counts[n] for n in balanced}, parallel, others)
    else:
        phases = trainer.train(_count(texts, "texts", plan))
    return tokenizer_of(phases[-1].bpe)


def _count(documents: Iterable[str], name: str, plan: Plan) -> list[WordCounts]:
    """Count under each of the plan's patterns in one pass, stopping once the words cannot fit."""
    totals = [(RunningCounts(), plan.memory_budget(i)) for i in range(len(plan.patterns))]

    def count(batch: Texts, place: Place) -> list[WordCounts]:
        return [count_texts(batch, each, plan.start.normalize, place) for each in plan.patterns]

    for parts in map_batches(count, documents):
        for (running, budget), part in zip(totals, parts, strict=True):
            running.add(part)
            budget.check(running.distinct_bytes, running.text_bytes)
    counts = [running.total() for running, _ in totals]
    if not counts[0].text_bytes:
        raise InputError(f"{name} has no text. If it is an iterator, it may have been used up.")
    if advice := advise(counts[0], plan.patterns[0]):
        log.warning(advice.warning(plan.patterns[0], plan.base_pattern))
    return counts


def _validated(settings: Mapping[str, Any], has_base: bool) -> TrainBpe:
    if "checkpoint_every" in settings:
        raise ConfigError(
            "checkpoint_every: checkpoints are folders, which only the stage writes. Use "
            "corpus_pipeline.run, or call train_bpe once for each size."
        )
    fixed = {"kind": "train_bpe", "input": "texts", "base": "base" if has_base else None}
    known = [name for name in TrainBpe.model_fields if name not in fixed]
    if unknown := [name for name in settings if name not in known]:
        raise ConfigError(f"unknown setting {unknown[0]!r}.{did_you_mean(unknown[0], known)}")
    try:
        stage = TrainBpe.model_validate({**settings, **fixed})
    except ValidationError as error:
        detail = error.errors()[0]
        cause = detail.get("ctx", {}).get("error")
        name = cause.setting if isinstance(cause, SettingError) else detail["loc"][0]
        problem = cause or f"{detail['msg']}, but it is {detail['input']!r}."
        raise ConfigError(f"{name}: {problem}") from None
    for name, problem in stage.conflicts_under(stage.pattern):
        raise ConfigError(f"{name}: {problem}")
    return stage
