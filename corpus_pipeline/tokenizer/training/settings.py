"""What to train. This module is quick to import."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import decoding_problem
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, SPACE, UNKNOWN

FIRST_SEEN_NEEDS_NONE = "first_seen is for textbook BPE, which has no pattern. Set pattern: none."
_LLAMA_TOKENS = (UNKNOWN, "<s>", "</s>")
# Unicode keeps the older names of these scripts.
_SCRIPT_ALIASES = {"odia": "Oriya", "bangla": "Bengali"}


@dataclass(frozen=True)
class Settings:
    """The `train_bpe` stage documents and validates these."""

    vocab_size: int
    pattern: Pattern | None = None
    normalize: str | None = None
    special_tokens: Sequence[str] = ()
    min_pair_count: int = 1
    min_word_count: int = 1
    max_token_bytes: int | None = None
    tie_break: str = "lowest_ids"
    superwords_from: int | None = None
    scripts: Sequence[str] = ()
    style: str = "byte_level"
    character_coverage: float = 0.99995

    @property
    def first_tokens(self) -> Sequence[str]:
        """The special tokens that a training without a base starts with."""
        if self.style == "byte_level":
            return self.special_tokens
        return list(dict.fromkeys([*(self.special_tokens or _LLAMA_TOKENS), UNKNOWN]))


def style_conflicts(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield (setting, message) for each setting that does not work in `settings.style`."""
    if settings.style == "byte_level":
        if settings.character_coverage != Settings.character_coverage:
            yield "character_coverage", "it is for style: sentencepiece. Set that, or remove it."
        for problem in filter(None, map(decoding_problem, settings.special_tokens)):
            yield "special_tokens", problem
        return
    for name in ("pattern", "superwords_from", "tie_break"):
        if getattr(settings, name) != getattr(Settings, name):
            yield name, "it is for byte-level BPE, not for the SentencePiece style. Remove it."
    for name in settings.special_tokens:
        if len(name) == 1 or SPACE in name or name in BYTE_NAMES:
            yield (
                "special_tokens",
                f"{name!r} could not be told from plain text, whose tokens are characters, bytes "
                f"and words with {SPACE}. Use a name like '<|name|>'.",
            )


def script_class(name: str) -> str:
    """Return the regex for the characters that a script uses."""
    return rf"\p{{scx={_SCRIPT_ALIASES.get(name.lower(), name)}}}"
