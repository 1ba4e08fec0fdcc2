"""From settings and a base to the tokenizer that training starts from, and each phase's pattern."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.patterns import SUPERWORD_REGEXES, Pattern
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_alphabet import BYTE_ORDER
from corpus_pipeline.tokenizer.byte_bpe import NORMAL_FORMS, ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe, editable
from corpus_pipeline.tokenizer.config import SIZE_UNKNOWN
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.metaspace import SPACE, other_steps
from corpus_pipeline.tokenizer.spec import Spec, steps
from corpus_pipeline.tokenizer.special_tokens import KNOWN_SIZES, with_special_tokens
from corpus_pipeline.tokenizer.training.counting import count_texts, splitter
from corpus_pipeline.tokenizer.training.memory import (
    FROM_BYTES,
    FROM_TOKENS,
    TO_COUNT,
    MemoryBudget,
)
from corpus_pipeline.tokenizer.training.scripts import Scripts
from corpus_pipeline.tokenizer.training.settings import (
    FIRST_SEEN_NEEDS_NONE,
    Settings,
    style_conflicts,
)

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Plan:
    """The caller counts the text's words under each of `patterns`, in `start.normalize`."""

    settings: Settings
    start: Bpe  # the tokenizer before the first new merge
    patterns: Sequence[Pattern]  # one for each phase
    scripts: Scripts | None
    base_pattern: bool  # whether the first pattern comes from a base

    def memory_budget(self, phase: int) -> MemoryBudget:
        """What a phase's distinct words must fit, before rare ones are left out."""
        from_tokens = phase > 0 or self.start.merges
        factor = FROM_TOKENS if from_tokens else FROM_BYTES
        return MemoryBudget.now(factor if self.settings.min_word_count == 1 else TO_COUNT)


def make_plan(settings: Settings, base: Bpe | None, warn: Warn) -> Plan:
    """Also check what depends on the base's file or on Hugging Face `tokenizers`."""
    if base:
        _check_base(settings, base)
        start = with_special_tokens(base, settings.special_tokens)
    elif settings.style == "sentencepiece":
        start = CharacterBpe.untrained(settings.first_tokens, settings.normalize)
    else:
        start = untrained(settings.special_tokens, Pattern.named("o200k"), None)
    pattern, normalize = settings.pattern or start.pattern, settings.normalize or start.normalize
    scripts = Scripts(list(settings.scripts)) if settings.scripts else None
    patterns = [pattern.keeping(scripts.marks) if scripts else pattern]
    start = replace(start, pattern=patterns[0], normalize=normalize)
    _check(settings, start)
    if settings.superwords_from:
        patterns.append(_phrase_pattern(start.pattern, warn))
    if base and not scripts and (patterns[-1], start.normalize) != (base.pattern, base.normalize):
        changed = "pre-tokenizer" if patterns[-1] != base.pattern else "normal form"
        warn(
            f"the base's {changed} is replaced, so text that its model already knows can get "
            "other ids. To teach it a script and keep all other ids, set scripts, and none of "
            "pattern, normalize and superwords_from."
        )
    return Plan(settings, start, patterns, scripts, bool(base) and not settings.pattern)


def untrained(special_tokens: Sequence[str], pattern: Pattern, normalize: str | None) -> ByteBpe:
    """Special tokens and then bytes, numbered as `BpeTrainer` does."""
    tokens = [name.encode() for name in special_tokens] + [bytes([byte]) for byte in BYTE_ORDER]
    ids = {name: i for i, name in enumerate(special_tokens)}
    return ByteBpe(tokens, [], ids, pattern, normalize)


def base_of(bundle: Bundle) -> Bpe:
    """Return a tokenizer in the form that training continues from, or say why it cannot."""
    try:
        base = editable(bundle)
        if isinstance(base, CharacterBpe):
            _check_steps(bundle.spec)
    except NotByteBpe as error:
        raise InputError(
            f"base: it cannot be extended, since {error.reason}. Use another base, such as "
            "GPT-2's, Llama's, Mistral's or Gemma's tokenizer, or remove base."
        ) from None
    if base.config.settings.get(SIZE_UNKNOWN):
        raise ConfigError(
            "base: it comes from a rank file, which leaves out the model's special tokens, so new "
            "tokens would take their ids. Set vocab_size in load_tokenizer (or Tokenizer.load) to "
            f"the model's number of ids: {KNOWN_SIZES}. If no model has ids past these, use "
            f"{len(base.tokens)}."
        )
    return base


def _check_steps(spec: Spec) -> None:
    """Words are counted without the base's steps, so those must leave them as they are."""
    for step in steps(spec["normalizer"]):
        if step["type"] not in (*NORMAL_FORMS, "Precompiled", "Prepend", "Replace", "Strip"):
            raise NotByteBpe(f"it rewrites text with {step['type']}")
    for step in other_steps(spec):
        at_spaces = step.get("pattern") in ({"String": " "}, {"String": SPACE})
        if not at_spaces and step["type"] not in ("Metaspace", "Digits"):
            raise NotByteBpe(f"its pre-tokenizer splits text with {step['type']}")


def _check_base(settings: Settings, base: Bpe) -> None:
    """Make the checks of the style, which are known only now that the base is."""
    style = "sentencepiece" if isinstance(base, CharacterBpe) else "byte_level"
    if settings.style not in (style, Settings.style):
        raise ConfigError("style: the base is a byte-level BPE, and keeps its style. Remove style.")
    for setting, problem in style_conflicts(replace(settings, style=style)):
        raise ConfigError(f"{setting}: {problem}")
    if style == "sentencepiece" and settings.normalize not in (None, base.normalize):
        raise ConfigError("normalize: a SentencePiece-style base keeps its own rules. Remove it.")


def _check(settings: Settings, start: Bpe) -> None:
    for name in ("vocab_size", "superwords_from"):
        if (size := getattr(settings, name)) and size < len(start.tokens):
            raise ConfigError(
                f"{name}: {size:,} is too small: it counts the whole vocabulary, and there are "
                f"{len(start.tokens):,} tokens to start from. To add {size:,}, use "
                f"{len(start.tokens) + size}."
            )
    if settings.tie_break == "first_seen" and start.pattern.name != "none":
        raise ConfigError(f"tie_break: {FIRST_SEEN_NEEDS_NONE}")
    if not start.pattern.scannable:
        splitter(start.pattern)  # raises now, before any text is read, for a regex that is refused


def _phrase_pattern(first: Pattern, warn: Warn) -> Pattern:
    """The superword pattern that splits numbers as the first phase's pattern does."""
    choices = list(map(Pattern.of_regex, SUPERWORD_REGEXES.values()))
    alike = [choice for choice in choices if _split_numbers(choice) == _split_numbers(first)]
    if first.name == "regex":
        digits = "Its rule for digits stays" if alike else "Numbers go in threes from the left"
        warn(
            "superwords_from: the custom pre-tokenizer applies to the first phase only, and the "
            f"finished tokenizer splits text into phrases instead. {digits}. Remove "
            "superwords_from if the pre-tokenizer must stay."
        )
    return (alike or choices)[0]


def _split_numbers(pattern: Pattern) -> list[str]:
    words = count_texts(Texts.of(["a 1234567b89"]), pattern).words.strings()
    return [word for word in words if any(map(str.isdigit, word))]
