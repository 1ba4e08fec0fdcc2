"""What to train. This module is quick to import."""

from collections.abc import Sequence
from dataclasses import dataclass

from corpus_pipeline.pretokenize.patterns import Pattern

FIRST_SEEN_NEEDS_NONE = "first_seen is for textbook BPE, which has no pattern. Set pattern: none."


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
