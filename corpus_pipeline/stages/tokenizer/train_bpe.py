"""The `train_bpe` stage. The work is in `tokenizer.training`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from corpus_pipeline.stages.base import Estimate, Identity, Job, SettingError, Stage, Upstream
from corpus_pipeline.stages.fields import Count, NormalForm, Ref, Text, TextList
from corpus_pipeline.stages.outputs import CorpusOutput, TokenizerOutput, WordCountsOutput
from corpus_pipeline.stages.tokenizer.count_words import CountWords
from corpus_pipeline.stages.tokenizer.pattern_setting import (
    PATTERN_HELP,
    PatternSetting,
    to_pattern,
)
from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level
from corpus_pipeline.tokenizer.training.memory import FROM_BYTES, FROM_TOKENS, likely_distinct_bytes
from corpus_pipeline.tokenizer.training.settings import (
    FIRST_SEEN_NEEDS_NONE,
    Settings,
    script_class,
    style_conflicts,
)

MAX_VOCAB_SIZE = 1_000_000
MAX_CHECKPOINTS = 1000

_ParallelCorpora = Annotated[
    Annotated[TextList, Tag("list")] | Annotated[dict[Text, Text], Tag("mapping")],
    Discriminator(lambda value: "mapping" if isinstance(value, dict) else "list"),
]


class TrainBpe(Stage):
    """Train a BPE tokenizer, byte-level or in SentencePiece's style, from nothing or from a base.

    Writes `tokenizer.json`, `tokenizer_config.json` and the compression curve `curve.json`. With
    default settings, vocabulary and merges equal those of `BpeTrainer` in tokenizers 0.23.
    """

    output_type = TokenizerOutput
    random = False
    output_revision = 5
    metric_globs = (
        "vocab_size special_tokens learned_tokens longest_token_bytes last_pair_count bytes tokens "
        "bytes_per_token superwords"
    )
    headline = ("vocab_size", "bytes_per_token")
    main_files = ("tokenizer.json",)
    reported_files = ("curve.json", "balance.json")

    _cleaned_to: str | None = None

    kind: Literal["train_bpe"]
    input: Annotated[str, Ref(CorpusOutput, WordCountsOutput)] = Field(
        description="A corpus, or its word counts. Superwords, `scripts`, `balance_on` and the "
        "SentencePiece style need the corpus."
    )
    vocab_size: Count = Field(
        description="Tokens in all: bytes, special tokens and the base's count too. "
        f"At most {MAX_VOCAB_SIZE:,}."
    )
    style: Literal["byte_level", "sentencepiece"] = Field(
        "byte_level",
        description="`sentencepiece` is BPE over characters with `▁` for a space, single digits, "
        "byte fallback and a prefix space, as in Llama 2. It takes no `pattern` and no superwords. "
        "A `base` brings its own style.",
    )
    character_coverage: float = Field(
        Settings.character_coverage,
        gt=0,
        le=1,
        description="In the SentencePiece style: the share of the text whose characters get "
        "tokens. The rest falls back to bytes.",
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
        [],
        description="They take the first ids, or with a base the lowest free ones. The "
        "SentencePiece style adds `<unk>`, and by default has `<unk>`, `<s>` and `</s>`.",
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
        description="A BPE tokenizer of either style to extend. Its ids keep their meaning, and "
        "`new_tokens.json` lists the old ids that encode each new token.",
    )
    superwords_from: Count | None = Field(
        None,
        description="From this vocabulary size on, merge across spaces too: up to four words to "
        "a token, never across lines.",
    )
    scripts: TextList = Field(
        [],
        description="With `base`: the Unicode scripts to learn, such as `[Devanagari]`. Text with "
        "no character of these, by Script_Extensions, keeps exactly its ids.",
    )
    balance_on: Annotated[_ParallelCorpora, Ref(CorpusOutput, in_values=True)] = Field(
        [],
        description="With a `mix` as `input`: parallel corpora, one for each source, in the same "
        "order, or a mapping from sources to them. The sources are reweighted until these cost the "
        "same number of tokens. One that the mapping leaves out keeps its share. Writes "
        "`balance.json`.",
    )

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.vocab_size > MAX_VOCAB_SIZE:
            raise SettingError(
                "vocab_size", f"{self.vocab_size:,} is over the limit of {MAX_VOCAB_SIZE:,}."
            )
        least = 256 + (0 if self.base else len(self.settings().first_tokens))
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

    @model_validator(mode="after")
    def _settings_suit_the_style(self) -> Self:
        if not self.base or self.style == "sentencepiece":  # or only the base's file can tell
            for setting, problem in style_conflicts(self.settings()):
                raise SettingError(setting, problem)
        return self

    @model_validator(mode="after")
    def _scripts_keep_the_base(self) -> Self:
        if not self.scripts:
            if "scripts" in self.model_fields_set:
                raise SettingError("scripts", "the list is empty. Name a script, or remove it.")
            return self
        import regex

        for name in self.scripts:
            try:
                regex.compile(script_class(name if name.isidentifier() else ""))
            except regex.error:
                raise SettingError(
                    "scripts",
                    f"unknown Unicode script {name!r}. Name the script and not the language, as in "
                    "[Devanagari], [Arabic] or [Han, Hiragana, Katakana].",
                ) from None
        if not self.base:
            raise SettingError("scripts", "it says what to add to a base. Set base, or remove it.")
        for setting in ("pattern", "normalize", "superwords_from"):
            if getattr(self, setting):
                raise SettingError(
                    setting,
                    "it would change the ids of other text, which scripts keeps. Remove one.",
                )
        return self

    def salt_draws(self, upstream: Upstream) -> None:
        """It draws nothing, but notes a normal form that an earlier stage gave the text."""
        cleaning = (stage for stage in upstream(self.input).values() if stage.kind == "clean")
        self._cleaned_to = next(filter(None, (dict(s)["normalize"] for s in cleaning)), None)

    def keyed_settings(self) -> dict[str, Any]:
        """balance.json and the warnings name the parallel corpora, and the text's normal form."""
        cleaned = {"cleaned_to": self._cleaned_to} if self._cleaned_to else {}
        settings = super().keyed_settings() | {"balance_on": self.balance_on} | cleaned
        if self.base and self.style == Settings.style:  # reports list these, and it may be untrue
            del settings["style"]
        return settings

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        pattern, counted = self.pattern, inputs[self.input]
        if isinstance(counted, CountWords):
            yield from self._conflicts_with(counted)
            pattern = counted.pattern
        yield from self.conflicts_under(pattern)

    def conflicts_under(self, pattern: PatternSetting | None) -> Iterator[tuple[str, str]]:
        """The settings that cannot work under the pattern that is set here or on the counts."""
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
        if self.style == "sentencepiece":
            yield "input", f"this style has words of its own. Use input: {counted.input}."
        for setting in ("superwords_from", "scripts", "balance_on"):
            if getattr(self, setting):
                yield "input", f"{setting} needs the text itself. Use input: {counted.input}."

    def libraries(self) -> tuple[str, ...]:
        by_regex = bool(self.base) or isinstance(self.pattern, dict)
        return ("regex", "tokenizers") * by_regex + ("unicodedata",) * bool(
            self.base or self.normalize
        )

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        words = likely_distinct_bytes(text_bytes, self.pattern != "none")
        phrases = text_bytes if self.superwords_from else 0
        memory = max(words * (FROM_TOKENS if self.base else FROM_BYTES), phrases * FROM_TOKENS)
        return Estimate(disk=min(text_bytes / 5, 10**9) + 100 * self.vocab_size, memory=memory)

    def settings(self) -> Settings:
        values = {field.name: getattr(self, field.name) for field in fields(Settings)}
        values["pattern"] = self.pattern and to_pattern(self.pattern)
        return Settings(**values)

    def run(self, job: Job) -> TokenizerOutput:
        from corpus_pipeline.stages.tokenizer.training_job import run_training

        inputs = self.input, self.base, self.balance_on
        metrics = run_training(
            job, self.settings(), *inputs, self.checkpoint_every, self._cleaned_to
        )
        return TokenizerOutput(metrics, job.folder)
