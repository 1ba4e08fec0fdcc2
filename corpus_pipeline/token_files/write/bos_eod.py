"""Looking up the BOS and EOD tokens, which go before and after each document."""

from collections.abc import Sequence

from corpus_pipeline.errors import ConfigError, did_you_mean
from corpus_pipeline.tokenizer.vocabulary import Vocabulary
from corpus_pipeline.units import listed

NO_TOKEN = -1


def token_id(setting: str, token: str | None, vocabulary: Vocabulary) -> int:
    """Return the id of the token that a setting names, or raise ConfigError."""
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


def check_before_training(token: str, special_tokens: Sequence[str], trainer: str) -> str | None:
    """Return an error message, unless the tokenizer is sure to have this token once trained."""
    if token in special_tokens or (len(token) == 1 and token.isascii() and not token.isdigit()):
        return None
    if _is_number(token):
        return f"{token} is a number. Give the token's text instead.{_hint(token, special_tokens)}"
    remedy = did_you_mean(token, special_tokens) or " Add it there."
    return f"{token!r} is not among the special_tokens of '{trainer}'.{remedy}"


def _is_number(token: str) -> bool:
    return token.isascii() and token.isdigit()


def _hint(token: str, specials: Sequence[str]) -> str:
    if not specials:
        return " The tokenizer has no special tokens; special_tokens in its stage adds them."
    names = listed(map(repr, specials), 6)
    return did_you_mean(token, specials) or f" Its special tokens are {names}."
