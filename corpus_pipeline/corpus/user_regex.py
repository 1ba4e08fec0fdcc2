"""Patterns that users write, matched by the `regex` package within a time limit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from corpus_pipeline.errors import InputError
from corpus_pipeline.progress import advance

if TYPE_CHECKING:
    import regex

    from corpus_pipeline.corpus.texts import Texts

Value = TypeVar("Value")

MAX_PATTERN_CHARACTERS = 10_000
MAX_REPEAT_PRODUCT = 100_000
MAX_REPLACED_CHARACTERS = 128 << 20  # to which replacements may grow one document
# One document gets the sum of the two. Ordinary patterns need under a second per million.
BASE_SECONDS = 5.0
SECONDS_PER_MILLION_CHARACTERS = 10.0
_DOLLAR_GROUP = r"\$(?:([0-9]+)|\{(\w+)\})"  # as in JavaScript, Perl and Rust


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


def checked_regex(source: str) -> str:
    """A validator for settings."""
    compile_regex(source)
    return source


def check_replacement(source: str, replacement: str) -> None:
    """`regex` looks at a replacement only when it finds a match, so give it an empty one."""
    import regex

    if compile_regex(source).groups and (dollar := regex.search(_DOLLAR_GROUP, replacement)):
        name = dollar[1] or dollar[2]
        group = rf"\{name}" if name.isdigit() and name != "0" else rf"\g<{name}>"
        raise ValueError(
            f"{dollar[0]} in the replacement for {source!r} would be inserted as it stands. Write "
            rf"{group} for the group, in single quotes, or \x24 for a dollar sign."
        )
    try:
        regex.sub(f"|{source}", replacement, "").encode()
    except (regex.error, IndexError, UnicodeError) as error:
        raise ValueError(
            f"{replacement!r} is not a valid replacement for {source!r}: {error}. "
            r"Write a group as \1 or \g<name>, and a backslash as \\."
        ) from None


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
    try:
        yield from compiled.finditer(text, timeout=_seconds(text), concurrent=True)
    except TimeoutError:
        raise _too_slow(compiled, text) from None


def search(compiled: regex.Pattern[str], text: str) -> regex.Match[str] | None:
    return next(finditer_limited(compiled, text), None)


def substitute(compiled: regex.Pattern[str], replacement: str, text: str) -> tuple[str, int]:
    """The text with every match replaced, and the number of matches."""
    try:
        new, count = compiled.subn(replacement, text, timeout=_seconds(text), concurrent=True)
    except TimeoutError:
        raise _too_slow(compiled, text) from None
    if len(new) > max(len(text), MAX_REPLACED_CHARACTERS):
        raise InputError(
            f"replacing {compiled.pattern!r} makes a document of {len(new):,} characters, and the "
            f"limit is {MAX_REPLACED_CHARACTERS:,}. Check whether it matches the empty string."
        )
    return new, count


def map_documents(
    function: Callable[[str], Value], texts: Texts, place: Callable[[int], str]
) -> list[Value]:
    """Call a function on each document, and add `place(index)` to an InputError that it raises."""
    values = []
    for index, view in enumerate(texts.views()):
        try:
            values.append(function(str(view, "utf-8")))
        except InputError as error:
            raise InputError(f"{place(index)}: {error}") from None
        advance(len(view))
    return values


def _seconds(text: str) -> float:
    return BASE_SECONDS + SECONDS_PER_MILLION_CHARACTERS * len(text) / 1e6


def _too_slow(compiled: regex.Pattern[str], text: str) -> InputError:
    return InputError(
        f"the regex {compiled.pattern!r} ran for over {_seconds(text):.0f} s on a document of "
        f"{len(text):,} characters that begins {text[:40]!r}. "
        "Rewrite nested repeats such as (a+)+, or make them possessive with ++."
    )
