"""The tokens that mark a document's start and end: `bos` and `eod`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from corpus_pipeline.errors import ConfigError, did_you_mean

if TYPE_CHECKING:
    from corpus_pipeline.tokenizer.vocabulary import Vocabulary

NO_TOKEN = -1
_LISTED = 6


def mark_id(setting: str, token: str | None, vocabulary: Vocabulary) -> int:
    if token is None:
        return NO_TOKEN
    found = vocabulary.id_of(token)
    # `eod: 2` means id 2 to many people, and nearly every vocabulary has the digit as a token.
    if _is_number(token) and found not in vocabulary.special_ids:
        known = len(token) < 10 and int(token) < vocabulary.size
        hint = f" Id {token} is '{vocabulary.show(int(token))}'." if known else ""
        raise ConfigError(f"{setting}: {token} is a number. Give the token's text instead.{hint}")
    if found is None:
        specials = [vocabulary.piece(i) for i in sorted(vocabulary.special_ids)]
        raise ConfigError(
            f"{setting}: the tokenizer has no token {token!r}.{_hint(token, specials)}"
        )
    return found


def untrained_mark(token: str, special_tokens: Sequence[str], trainer: str) -> str | None:
    """Why a tokenizer cannot be relied on to have this token, before it is trained."""
    if token in special_tokens:
        return None
    if _is_number(token):
        return f"{token} is a number. Give the token's text instead.{_hint(token, special_tokens)}"
    if len(token) == 1 and token.isascii():
        return None
    remedy = did_you_mean(token, special_tokens) or " Add it there."
    return f"{token!r} is not among the special_tokens of '{trainer}'.{remedy}"


def _is_number(token: str) -> bool:
    return token.isascii() and token.isdigit()


def _hint(token: str, specials: Sequence[str]) -> str:
    if not specials:
        return " The tokenizer has no special tokens; special_tokens in its stage adds them."
    more = f" and {len(specials) - _LISTED:,} more" if len(specials) > _LISTED else ""
    listed = ", ".join(map(repr, specials[:_LISTED]))
    return did_you_mean(token, specials) or f" Its special tokens are {listed}{more}."
