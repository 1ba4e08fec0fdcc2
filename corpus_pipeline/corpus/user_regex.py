"""Patterns that users write, matched by the `regex` package within a time limit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from corpus_pipeline.errors import InputError

if TYPE_CHECKING:
    import regex

MAX_PATTERN_CHARACTERS = 10_000
MAX_REPEAT_PRODUCT = 100_000
# One document gets the sum of the two. Ordinary patterns need under a second per million.
BASE_SECONDS = 5.0
SECONDS_PER_MILLION_CHARACTERS = 10.0


def compile_regex(source: str) -> regex.Pattern[str]:
    """Raises ValueError, whose message says what is wrong with the pattern and where."""
    import regex

    if len(source) > MAX_PATTERN_CHARACTERS:
        raise ValueError(
            f"the regex has {len(source):,} characters; the limit is {MAX_PATTERN_CHARACTERS:,}."
        )
    if _unrolled_size(source) > MAX_REPEAT_PRODUCT:
        raise ValueError(
            f"the regex's counted repeats come to more than {MAX_REPEAT_PRODUCT:,} items, "
            "which is the limit. Use + or * in place of a large {n}."
        )
    try:
        return regex.compile(source)
    except regex.error as error:
        raise ValueError(f"{source!r} is not a valid regex: {error}.") from None
    except (RecursionError, OverflowError):
        raise ValueError("the regex is nested too deeply. Use fewer groups.") from None


def _unrolled_size(source: str) -> int:
    """About how many items the compiler makes: it unrolls `x{n}`, so nested repeats multiply."""
    import regex

    groups, last = [0], 0
    items = r"\\[pPNx]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(\d{1,18})(?:,\d*)?\}|."
    for item in regex.finditer(items, source, flags=regex.DOTALL):
        if item[1]:
            groups[-1] += last * max(int(item[1]) - 1, 0)
        elif item[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() if item[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


def finditer_limited(compiled: regex.Pattern[str], text: str) -> Iterator[regex.Match[str]]:
    """The matches in one document. A pattern that backtracks without end raises InputError."""
    seconds = BASE_SECONDS + SECONDS_PER_MILLION_CHARACTERS * len(text) / 1e6
    try:
        yield from compiled.finditer(text, timeout=seconds, concurrent=True)
    except TimeoutError:
        raise InputError(
            f"the regex {compiled.pattern!r} ran for over {seconds:.0f} s on a document of "
            f"{len(text):,} characters that begins {text[:40]!r}. "
            "Rewrite nested repeats such as (a+)+, or make them possessive with ++."
        ) from None
