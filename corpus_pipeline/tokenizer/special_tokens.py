"""Assign ids to the special tokens of a file that lists none."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.config import usual_roles
from corpus_pipeline.tokenizer.formats.common import token_list
from corpus_pipeline.tokenizer.vocabulary import show_token


def with_special_tokens(bpe: ByteBpe, wanted: Sequence[str] | Mapping[str, int]) -> ByteBpe:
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
