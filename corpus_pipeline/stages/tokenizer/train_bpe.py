"""The `train_bpe` stage. The work is in `tokenizer.training`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.machine import usable_cores
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.stages.base import Estimate, Identity, Job, SettingError, Stage
from corpus_pipeline.stages.fields import Count, NormalForm, Ref, TextList
from corpus_pipeline.stages.outputs import CorpusOutput, TokenizerOutput, WordCountsOutput
from corpus_pipeline.stages.tokenizer.count_words import CountForTraining, CountWords
from corpus_pipeline.stages.tokenizer.pattern_setting import (
    PATTERN_HELP,
    PatternSetting,
    to_pattern,
)
from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.training.settings import (
    FIRST_SEEN_NEEDS_NONE,
    Settings,
)

if TYPE_CHECKING:
    from corpus_pipeline.pretokenize.word_counts import WordCounts

MAX_VOCAB_SIZE = 1_000_000
MAX_CHECKPOINTS = 1000


class TrainBpe(Stage):
    """Train a byte-level BPE tokenizer: from nothing or from a base, with or without superwords.

    Writes `tokenizer.json`, `tokenizer_config.json` and the compression curve `curve.json`. With
    default settings, vocabulary and merges equal those of `BpeTrainer` in tokenizers 0.23.
    """

    output_type = TokenizerOutput
    random = False
    output_revision = 2
    headline = ("vocab_size", "bytes_per_token")
    main_files = ("tokenizer.json",)
    reported_files = ("curve.json",)

    kind: Literal["train_bpe"]
    input: Annotated[str, Ref(CorpusOutput, WordCountsOutput)] = Field(
        description="A corpus, or its word counts. Superwords need the corpus."
    )
    vocab_size: Count = Field(
        description="Tokens in all: bytes, special tokens and the base's count too. "
        f"At most {MAX_VOCAB_SIZE:,}."
    )
    pattern: PatternSetting | None = Field(
        None,
        description=f"{PATTERN_HELP} By default that of the base or the word counts, or `o200k`.",
    )
    normalize: NormalForm | None = Field(
        None,
        description="A Unicode normal form for training and encoding. Decoding then returns the "
        "normalised text. By default that of the base or the word counts, or else none.",
    )
    special_tokens: TextList = Field(
        [], description="They take the first ids, or with a base the lowest free ones."
    )
    min_pair_count: Count = Field(1, description="Stop when no pair occurs this often.")
    min_word_count: Count = Field(
        1, description="Leave out words that occur less often than this, which saves memory."
    )
    max_token_bytes: Count | None = Field(None, description="Learn no token longer than this.")
    tie_break: Literal["lowest_ids", "first_seen"] = Field(
        "lowest_ids",
        description="Which of two equally frequent pairs wins. `first_seen` is the textbook's "
        "rule, and needs `pattern: none`.",
    )
    checkpoint_every: Count | None = Field(
        None,
        description="Also write the tokenizer as it was at each multiple of this vocabulary size, "
        "in `checkpoints/SIZE/`.",
    )
    base: Annotated[str | None, Ref(TokenizerOutput)] = Field(
        None,
        description="A byte-level BPE tokenizer to extend. Its ids keep their meaning, and "
        "`new_tokens.json` lists the old ids that encode each new token.",
    )
    superwords_from: Count | None = Field(
        None,
        description="From this vocabulary size on, merge across spaces too: up to four words to "
        "a token, never across lines.",
    )

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.vocab_size > MAX_VOCAB_SIZE:
            raise SettingError(
                "vocab_size", f"{self.vocab_size:,} is over the limit of {MAX_VOCAB_SIZE:,}."
            )
        least = 256 + (0 if self.base else len(self.special_tokens))
        for setting in ("vocab_size", "superwords_from"):
            if (size := getattr(self, setting)) and size < least:
                raise SettingError(
                    setting,
                    f"{size:,} is too small: it counts the whole vocabulary, and the bytes and "
                    f"special tokens alone are {least:,}.",
                )
        if self.superwords_from and self.superwords_from >= self.vocab_size:
            raise SettingError(
                "superwords_from",
                f"{self.superwords_from:,} leaves no room for superwords in {self.vocab_size:,} "
                f"tokens. Try {self.vocab_size * 4 // 5}, four fifths of vocab_size.",
            )
        if self.checkpoint_every and self.vocab_size > MAX_CHECKPOINTS * self.checkpoint_every:
            raise SettingError(
                "checkpoint_every",
                f"{self.checkpoint_every:,} asks for more than the limit of {MAX_CHECKPOINTS:,} "
                f"checkpoints. Use at least {-(-self.vocab_size // MAX_CHECKPOINTS)}.",
            )
        return self

    @model_validator(mode="after")
    def _special_tokens_are_distinct(self) -> Self:
        for name, times in Counter(self.special_tokens).items():
            if times > 1:
                raise SettingError("special_tokens", f"{name!r} is listed twice. Remove one.")
            if len(name) == 1 and (name.isascii() or from_byte_level(name)):
                raise SettingError(
                    "special_tokens",
                    f"{name!r} is the name of a single byte's token. Use one like '<|name|>'.",
                )
        return self

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        pattern, counted = self.pattern, inputs[self.input]
        if isinstance(counted, CountWords):
            yield from self._conflicts_with(counted)
            pattern = counted.pattern
        if self.tie_break == "first_seen" and pattern != "none" and (pattern or not self.base):
            yield "tie_break", FIRST_SEEN_NEEDS_NONE
        if self.superwords_from and pattern == "none":
            yield "superwords_from", "under pattern: none, merges cross words already. Remove one."

    def _conflicts_with(self, counted: CountWords) -> Iterator[tuple[str, str]]:
        remedy = f"Remove it here, or set it on '{self.input}'."
        if self.pattern and to_pattern(self.pattern) != to_pattern(counted.pattern):
            yield "pattern", f"the words were counted with pattern {counted.pattern}. {remedy}"
        if self.normalize and self.normalize != counted.normalize:
            how = f"in {counted.normalize}" if counted.normalize else "without normalize"
            yield "normalize", f"the words were counted {how}. {remedy}"
        if self.superwords_from:
            yield "input", f"superwords need the text itself. Use input: {counted.input}."

    def libraries(self) -> tuple[str, ...]:
        by_regex = bool(self.base) or isinstance(self.pattern, dict)
        return ("regex", "tokenizers") * by_regex + ("unicodedata",) * bool(
            self.base or self.normalize
        )

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(disk=min(text_bytes / 5, 10**9) + 100 * self.vocab_size)

    def run(self, job: Job) -> TokenizerOutput:
        from corpus_pipeline.tokenizer.training.files import write_files
        from corpus_pipeline.tokenizer.training.plan import make_plan, unusable_base
        from corpus_pipeline.tokenizer.training.training import collector_paused, metrics_of, train

        values = {field.name: getattr(self, field.name) for field in fields(Settings)}
        values["pattern"] = self.pattern and to_pattern(self.pattern)
        settings = Settings(**values)
        counted, base = job.input(self.input).stage, None
        if self.base:
            try:
                with collector_paused():
                    base = ByteBpe.read(job.open(self.base, TokenizerOutput).file)
            except NotByteBpe as error:
                raise unusable_base(error) from None
        elif isinstance(counted, CountWords):
            pattern = to_pattern(counted.pattern)
            settings = replace(settings, pattern=pattern, normalize=counted.normalize)
        plan = make_plan(settings, base, job.warn)
        counts = [self._word_counts(job, plan.start.normalize, each) for each in plan.patterns]
        with job.progress(self.vocab_size - len(plan.start.tokens), "merge"):
            phases = train(plan, counts, job.warn, min(job.workers, usable_cores()))
        with collector_paused():
            write_files(phases, base, self.checkpoint_every, job.folder)
        return TokenizerOutput(metrics_of(phases), job.folder)

    def _word_counts(self, job: Job, normalize: str | None, pattern: Pattern) -> WordCounts:
        from corpus_pipeline.pretokenize.word_counts import WordCounts

        if isinstance(counted := job.input(self.input).stage, CountWords):
            theirs = to_pattern(counted.pattern)
            if (theirs, counted.normalize) != (pattern, normalize):
                raise ConfigError(
                    f"the base has pattern {pattern.name} and normalize {normalize or 'off'}, but "
                    f"the words were counted with {theirs.name} and {counted.normalize or 'off'}. "
                    f"Use input: {counted.input}, or set pattern here to replace the base's."
                )
            return WordCounts.load(job.open(self.input, WordCountsOutput).file)
        stage = CountForTraining.of(self.input, pattern, normalize)
        return WordCounts.load(job.derive(stage, WordCountsOutput).file)
