"""Connects `tokenizer.training` to a run: inputs and cached word counts in, artifacts out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.files import write_json
from corpus_pipeline.machine import collector_paused, usable_cores
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.outputs import Metrics, TokenizerOutput, WordCountsOutput
from corpus_pipeline.stages.tokenizer.count_for_training import CountForTraining
from corpus_pipeline.stages.tokenizer.count_words import CountWords
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.training.balance import pair_sources
from corpus_pipeline.tokenizer.training.files import write_files
from corpus_pipeline.tokenizer.training.parallel_text import check_parallel
from corpus_pipeline.tokenizer.training.plan import Plan, base_of, make_plan
from corpus_pipeline.tokenizer.training.settings import Settings
from corpus_pipeline.tokenizer.training.training import Trainer, metrics_of


def run_training(
    job: Job,
    settings: Settings,
    input: str,
    base_name: str | None,
    balance_on: Sequence[str] | Mapping[str, str],
    checkpoint_every: int | None,
    cleaned_to: str | None,
) -> Metrics:
    counted, base = job.input(input).stage, None
    if base_name:
        with collector_paused():
            base = base_of(Bundle.read(job.open(base_name, TokenizerOutput).file))
    elif isinstance(counted, CountWords):
        settings = replace(settings, pattern=counted.pre_tokenizer(), normalize=counted.normalize)
    plan = make_plan(settings, base, job.warn)
    if cleaned_to and not plan.start.normalize:
        job.warn(_unnormalized_warning(cleaned_to, has_base=bool(base)))
    bar = partial(job.progress, settings.vocab_size - len(plan.start.tokens), "merge")
    trainer = Trainer(plan, job.warn, min(job.workers, usable_cores()), bar)
    count = partial(_count, job, plan, input)
    if balance_on:
        sources = list(job.corpus(input).sources)
        balanced, names = pair_sources(sources, balance_on)
        parallel = [(name, [s.texts() for s in job.corpus(name).shards]) for name in names]
        check_parallel(balanced, parallel, job.warn)
        others = [count(source=source) for source in sources if source not in balanced]
        counts = {source: count(source=source) for source in balanced}
        phases, record = trainer.train_balanced(counts, parallel, others)
        write_json(job.folder / "balance.json", record)
    elif isinstance(counted, CountWords):
        _check_counted_alike(counted, plan.start)
        phases = trainer.train([WordCounts.load(job.open(input, WordCountsOutput).file)])
    else:
        phases = trainer.train(count())
    with collector_paused():
        write_files(phases, base, checkpoint_every, job.folder)
    return metrics_of(phases)


def _unnormalized_warning(form: str, has_base: bool) -> str:
    remedy = "Remove normalize from clean, so that it learns the text as people type it"
    if not has_base:
        remedy += f", or set normalize: {form} for the tokenizer too"
    return (
        f"clean put the training text into {form.upper()}, but the tokenizer does not normalize. "
        "So it never saw the other spellings, such as Hindi's precomposed letters with a nukta, "
        f"and text that has them will need more tokens. {remedy}."
    )


def _count(job: Job, plan: Plan, input: str, source: str | None = None) -> list[WordCounts]:
    """Count under each pattern. Phrases go first, since they are what may not fit in memory."""
    counts: list[WordCounts] = []
    for phase, pattern in reversed(list(enumerate(plan.patterns))):
        budget = plan.memory_budget(phase)
        stage = CountForTraining.of(
            pattern,
            input=input,
            normalize=plan.start.normalize,
            source=source,
            base_pattern=plan.base_pattern,
            budget=budget,
        )
        output = job.derive(stage, WordCountsOutput)
        budget.check(*(int(output.metrics[name] or 0) for name in ("distinct_bytes", "bytes")))
        counts.insert(0, WordCounts.load(output.file))
    return counts


def _check_counted_alike(counted: CountWords, start: Bpe) -> None:
    if isinstance(start, CharacterBpe):
        raise ConfigError(f"the base's style has words of its own. Use input: {counted.input}.")
    theirs = counted.pre_tokenizer()
    if (theirs, counted.normalize) != (start.pattern, start.normalize):
        raise ConfigError(
            f"the base has pattern {start.pattern.name} and normalize {start.normalize or 'off'}, "
            f"but the words were counted with {theirs.name} and {counted.normalize or 'off'}. "
            f"Use input: {counted.input}, or set pattern here to replace the base's."
        )
