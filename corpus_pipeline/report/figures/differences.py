"""Excerpts of two similar texts, with the ranges in which they differ."""

from difflib import SequenceMatcher
from typing import NamedTuple

import regex

# A word, or one character of anything else, with the white space after it.
_TOKEN = regex.compile(
    r"(?:[^\W\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,40}|\X)\s*"
)
_SHOWN_CHARACTERS, _SHOWN_TOKENS = 320, 120
_MIN_SHARED, _BEFORE = 5, 12  # tokens


class Excerpt(NamedTuple):
    text: str
    changes: list[tuple[int, int]]


def side_by_side(one: str, other: str) -> tuple[Excerpt, Excerpt]:
    """Begin shortly before the first passage that both have, since one may have a preamble."""
    left, right = _TOKEN.findall(one), _TOKEN.findall(other)
    blocks = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
    first = next((block for block in blocks if block.size >= _MIN_SHARED), (0, 0))
    return (
        _excerpt(left, first[0], [(block.a, block.size) for block in blocks]),
        _excerpt(right, first[1], [(block.b, block.size) for block in blocks]),
    )


def _excerpt(tokens: list[str], shared_from: int, shared: list[tuple[int, int]]) -> Excerpt:
    first = max(shared_from - _BEFORE, 0)
    same = {at for start, size in shared for at in range(start, start + size)}
    text = "…" if first else ""
    changes: list[tuple[int, int]] = []
    for at in range(first, len(tokens)):
        if len(text) >= _SHOWN_CHARACTERS or at - first >= _SHOWN_TOKENS:
            return Excerpt(f"{text}…", changes)
        if at not in same:
            changes.append((len(text), len(text) + len(tokens[at])))
        text += tokens[at]
    return Excerpt(text, changes)
