"""The failures that a user can cause and fix. Each carries the exit status of the command."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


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


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""
