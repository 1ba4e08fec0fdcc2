"""How a text differs from its decoding: by normalisation alone or by corruption, and where."""

import re
from bisect import bisect_right
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import Any
from unicodedata import normalize

import regex

_CONTEXT = 24  # characters on each side of the first difference
_WINDOW = 120  # characters after it in which the texts may come back into step
_NAMED_CODE_POINTS = 3
_SPACES = re.compile(r"\s+")


def is_corrupted(text: str, decoded: str) -> bool:
    """Whether they differ in more than Unicode normal form, letter case and amount of white space.

    So `É  x` may become `é x`. It may not become `e x`, `éx` or `[UNK] x`.
    """
    return _folded(text).rstrip() != _folded(decoded).rstrip()


def _folded(text: str) -> str:
    return _SPACES.sub(" ", normalize("NFKD", normalize("NFKD", text).casefold())).lstrip()


def example(text: str, decoded: str) -> dict[str, Any]:
    """Show the first corruption, which may come after many normalisations, or else the first."""
    if corrupted := is_corrupted(text, decoded):
        ours, theirs = _first_corruption(text, decoded)
        shared = _shared(text[:ours][::-1], decoded[:theirs][::-1])
        text, decoded = text[ours - shared :], decoded[theirs - shared :]
    return {"corrupted": corrupted} | first_difference(text, decoded)


def _shared(one: str, other: str) -> int:
    """Return the length of the common prefix."""
    return len(commonprefix([one, other]))  # noqa: RUF071 (by character is what we want)


def _first_corruption(text: str, decoded: str) -> tuple[int, int]:
    """Return the lengths of the longest prefixes that differ by normalisation alone."""

    def prefix(of: str, folded_length: int) -> str:
        ends = range(len(of) + 1)
        return of[: bisect_right(ends, folded_length, key=lambda end: len(_folded(of[:end]))) - 1]

    # One character can fold to several, so not every length has a prefix in both.
    for length in range(_shared(_folded(text), _folded(decoded)), 0, -1):
        ours, theirs = prefix(text, length), prefix(decoded, length)
        if _folded(ours) == _folded(theirs):
            return len(ours), len(theirs)
    return 0, 0


def first_difference(text: str, decoded: str) -> dict[str, Any]:
    """Return excerpts of both texts that start and end at the same place, and how they differ.

    `changes` holds the ranges that differ in each excerpt. `change` names the code points of the
    first, since the two may look alike.
    """
    at = _shared(text, decoded)
    start = max(at - _CONTEXT, 0)
    if start and (space := text.find(" ", start, at)) >= 0:
        start = space + 1  # not in the middle of a syllable
    text, decoded, at = text[start : at + _WINDOW], decoded[start : at + _WINDOW], at - start
    changes = []
    for tag, *ends in SequenceMatcher(None, text[at:], decoded[at:], False).get_opcodes():
        low, high, decoded_low, decoded_high = (at + end for end in ends)
        # End where both agree: at a space after enough context, or inside a long run without one.
        space = text.find(" ", max(low + 1, at + _CONTEXT), min(high, low + 2 * _CONTEXT))
        if tag != "equal":
            changes.append({"text": [low, high], "decoded": [decoded_low, decoded_high]})
        elif space >= 0 or high - low >= _CONTEXT:
            stop = space if space >= 0 else low + _CONTEXT
            text, decoded = text[:stop], decoded[: decoded_low + stop - low]
            break
    change = _name_change(text[at:], decoded[at:])
    return {"text": text, "decoded": decoded, "change": change, "changes": changes}


def _name_change(text: str, decoded: str) -> str:
    """Name the change with which two texts begin, as in `U+0958 becomes U+0915 U+093C`.

    Whole grapheme clusters are compared, so that marks that swap places are one change.
    """
    ours, theirs = regex.findall(r"\X", text), regex.findall(r"\X", decoded)
    _, _, end, _, decoded_end = SequenceMatcher(None, ours, theirs, False).get_opcodes()[0]
    was, now = "".join(ours[:end]), "".join(theirs[:decoded_end])
    kept = _shared(was[::-1], now[::-1])
    was, now = _code_points(was[: len(was) - kept]), _code_points(now[: len(now) - kept])
    if was and now:
        return f"{was} becomes {now}"
    return f"{was} is removed" if was else f"{now} is added"


def _code_points(text: str) -> str:
    named = " ".join(f"U+{ord(character):04X}" for character in text[:_NAMED_CODE_POINTS])
    return f"{named} …" if len(text) > _NAMED_CODE_POINTS else named
