"""The failures that a user can cause and fix. Each carries the exit status of the command."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_OPPOSITES = ("min max", "low high", "keep drop", "include exclude", "bos eos", "bos eod")


class PipelineError(Exception):
    """A failure whose message states the place, the value and the remedy."""

    exit_status = 3
    stage: str | None = None  # the stage that failed, if one did
    run_path: Path | None = None  # the failed run's directory, if it got one


class ConfigError(PipelineError):
    """The config or the command's arguments are wrong."""

    exit_status = 2


class InputError(PipelineError):
    """The data is wrong, or a stage cannot do its work on it."""


class WorkLost(PipelineError):
    """Data that a stage kept from an earlier attempt is damaged, so the stage must start again."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    close = get_close_matches(word, [c for c in choices if not _opposed(word, c)], n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def _opposed(one: str, other: str) -> bool:
    """`min_bytes` is close to `max_bytes`, but taking that advice would do the reverse."""
    first, second = (set(re.findall("[a-z]+", name.lower())) for name in (one, other))
    swapped = {f"{a} {b}" for a in first - second for b in second - first}
    return any(pair in swapped or " ".join(pair.split()[::-1]) in swapped for pair in _OPPOSITES)
