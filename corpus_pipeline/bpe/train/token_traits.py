"""The rules for merges, and what the merge loop knows of each token in order to apply them."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, put
from corpus_pipeline.compiled.jit import inline

# A token's residue is its bytes, read as one number, modulo this prime; its scale is 256 to the
# power of its size. The residue of two tokens joined follows from theirs.
_PRIME = 1_048_573
_SIZE, _WORDS, _STARTS_IN_WORD, _ENDS_IN_WORD, _RESIDUE, _SCALE = range(6)
_ROW = 6
_NO_LIMIT = 2**63 - 1


class MergeRules(NamedTuple):
    """Which pairs may be merged, and which of two comes first."""

    min_pair_count: int = 1
    max_token_bytes: int | None = None
    max_token_words: int | None = None
    first_seen: bool = False  # the earliest in the words' order, and not the lowest ids
    taken: Collection[bytes] = ()  # bytes that no new token may have
    allows: Callable[[bytes, bytes], bool] | None = None  # is asked about every merge
    # A pair's count gains this for each place after the first that it has in the distinct words.
    spread_bonus: int = 0


class Traits(NamedTuple):
    rows: NDArray[np.int64]
    doubtful_residues: NDArray[
        np.uint8
    ]  # 1 for the residue of each token that the rules may refuse
    max_bytes: int
    max_words: int


def traits_of(tokens: Sequence[bytes], capacity: int, rules: MergeRules) -> Traits:
    """Describe the initial tokens. Here, words are what ASCII whitespace separates."""
    rows = np.zeros((capacity, _ROW), np.int64)
    rows[: len(tokens)] = [
        (
            len(token),
            len(token.split()),
            not token[:1].isspace(),
            not token[-1:].isspace(),
            int.from_bytes(token) % _PRIME,
            pow(256, len(token), _PRIME),
        )
        for token in tokens
    ]
    residues = np.full(_PRIME, rules.allows is not None, np.uint8)
    residues[[int.from_bytes(token) % _PRIME for token in rules.taken]] = 1
    limits = rules.max_token_bytes or _NO_LIMIT, rules.max_token_words or _NO_LIMIT
    return Traits(rows.ravel(), residues, *limits)


@inline
def join_traits(traits: Traits, left: int, right: int, new: int) -> bool:
    """Compute the traits of `new` from its halves, and return whether it is short enough."""
    rows, left, right, new = traits.rows, left * _ROW, right * _ROW, new * _ROW
    shared = get(rows, left + _ENDS_IN_WORD) & get(rows, right + _STARTS_IN_WORD)
    scale = get(rows, right + _SCALE)
    residue = get(rows, left + _RESIDUE) * scale + get(rows, right + _RESIDUE)
    put(rows, new + _SIZE, get(rows, left + _SIZE) + get(rows, right + _SIZE))
    put(rows, new + _WORDS, get(rows, left + _WORDS) + get(rows, right + _WORDS) - shared)
    put(rows, new + _STARTS_IN_WORD, get(rows, left + _STARTS_IN_WORD))
    put(rows, new + _ENDS_IN_WORD, get(rows, right + _ENDS_IN_WORD))
    put(rows, new + _RESIDUE, residue % _PRIME)
    put(rows, new + _SCALE, get(rows, left + _SCALE) * scale % _PRIME)
    too_long = get(rows, new + _SIZE) > traits.max_bytes
    return not too_long and get(rows, new + _WORDS) <= traits.max_words


@inline
def needs_approval(traits: Traits, token: int) -> bool:
    """False means that the token is certainly allowed. True means that its bytes decide."""
    return get(traits.doubtful_residues, get(traits.rows, token * _ROW + _RESIDUE)) != 0
