"""Assign ids to the special tokens of a file that lists none."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.tokenizer.common import token_list
from corpus_pipeline.tokenizer.config import SIZE_UNKNOWN, usual_roles
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.vocabulary import show_token

AnyBpe = TypeVar("AnyBpe", bound=Bpe)

MAX_RESERVED = 100_000
KNOWN_SIZES = (
    "128256 for Llama 3, 202048 for Llama 4, 100277 for cl100k_base, 200019 for o200k_base and "
    "201088 for gpt-oss"
)


def with_special_tokens(bpe: AnyBpe, wanted: Sequence[str] | Mapping[str, int]) -> AnyBpe:
    """A listed token keeps its id, or takes the lowest free one. A mapping states the ids."""
    by_id = {i: token for i, token in enumerate(bpe.tokens) if token}
    ids = {token: i for i, token in by_id.items()}
    free = (i for i in count() if i not in by_id)
    special = dict(bpe.special_tokens)
    for name in wanted:
        token = name.encode()
        i = wanted[name] if isinstance(wanted, Mapping) else ids.get(token)
        i = next(free) if i is None else i
        if ids.setdefault(token, i) != i:
            raise ConfigError(f"special_tokens: {name!r} has the id {ids[token]} already, not {i}.")
        if by_id.setdefault(i, token) != token:
            raise ConfigError(
                f"special_tokens: {name!r} cannot have the id {i}, which belongs to "
                f"'{show_token(by_id[i])}'. The lowest free id is {next(free)}."
            )
        special[name] = i
    config = replace(bpe.config, roles=usual_roles(wanted) | dict(bpe.roles))
    return replace(bpe, tokens=token_list(by_id), special_tokens=special, config=config)


def reserved_names(taken: Container[str]) -> Iterator[str]:
    return (name for n in count() if (name := f"<|reserved_{n}|>") not in taken)


def filled_to(bpe: AnyBpe, vocab_size: int) -> AnyBpe:
    """Give a reserved special token to each id below `vocab_size` that has no token."""
    if not len(bpe.tokens) <= vocab_size <= sum(map(bool, bpe.tokens)) + MAX_RESERVED:
        raise ConfigError(
            f"vocab_size: {vocab_size:,} does not fit this file, whose ids run to "
            f"{len(bpe.tokens) - 1:,}. It must cover them, and at most {MAX_RESERVED:,} more. Use "
            f"the model's number of ids: {KNOWN_SIZES}."
        )
    free = [i for i in range(vocab_size) if i >= len(bpe.tokens) or not bpe.tokens[i]]
    return with_special_tokens(bpe, dict(zip(reserved_names(bpe.added_ids), free, strict=False)))


def with_size_known(bpe: AnyBpe, known: bool) -> AnyBpe:
    """Record whether a model may use ids past the highest here, which extension would take."""
    settings = {name: value for name, value in bpe.config.settings.items() if name != SIZE_UNKNOWN}
    settings |= {} if known else {SIZE_UNKNOWN: True}
    return replace(bpe, config=replace(bpe.config, settings=settings))
