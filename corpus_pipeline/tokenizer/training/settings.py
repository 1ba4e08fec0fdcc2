"""What to train, and the tokenizer that training starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import BYTE_ORDER
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe, pattern_of
from corpus_pipeline.tokenizer.spec import Spec, steps
from corpus_pipeline.tokenizer.special_tokens import with_special_tokens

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


def untrained(special_tokens: Sequence[str], pattern: Pattern, normalize: str | None) -> ByteBpe:
    """Special tokens and then bytes, numbered as `BpeTrainer` does."""
    tokens = [name.encode() for name in special_tokens] + [bytes([byte]) for byte in BYTE_ORDER]
    ids = {name: i for i, name in enumerate(special_tokens)}
    return ByteBpe(tokens, [], ids, pattern, normalize)


def read_base(spec: Spec, keeps_pattern: bool) -> ByteBpe:
    # A pre-tokenizer of several steps, such as SmolLM2's, is no obstacle if a pattern replaces it.
    *_, last_step = [None, *steps(spec.get("pre_tokenizer"))]
    remedy = "Use a byte-level BPE tokenizer, such as GPT-2's or Llama 3's, or remove base."
    try:
        bpe = ByteBpe.of_spec(spec | {"pre_tokenizer": last_step})
        remedy = "Set pattern to replace those steps, such as pattern: o200k."
        return replace(bpe, pattern=pattern_of(spec)) if keeps_pattern else bpe
    except NotByteBpe as error:
        raise InputError(f"base: it cannot be extended, since {error.reason}. {remedy}") from None


def starting_point(settings: Settings, base: ByteBpe | None) -> ByteBpe:
    """The tokenizer before the first new merge, with the pattern and normal form to train by."""
    if base:
        bpe = with_special_tokens(base, settings.special_tokens)
    else:
        bpe = untrained(settings.special_tokens, Pattern.named("o200k"), None)
    pattern, normalize = settings.pattern or bpe.pattern, settings.normalize or bpe.normalize
    for name in ("vocab_size", "superwords_from"):
        if (size := getattr(settings, name)) and size < len(bpe.tokens):
            raise ConfigError(
                f"{name}: {size:,} is too small: it counts the whole vocabulary, and there are "
                f"{len(bpe.tokens):,} tokens to start from. To add {size:,}, use "
                f"{len(bpe.tokens) + size}."
            )
    if settings.tie_break == "first_seen" and pattern.name != "none":
        raise ConfigError(f"tie_break: {FIRST_SEEN_NEEDS_NONE}")
    if pattern.name == "regex":
        from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder

        HuggingFaceEncoder(untrained([], pattern, None).to_spec(), "a tokenizer with this regex")
    return replace(bpe, pattern=pattern, normalize=normalize)
