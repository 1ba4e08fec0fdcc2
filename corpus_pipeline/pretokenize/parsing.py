"""A pattern as users write it, in a config or from Python: a name, or `{regex: ...}`."""

from typing import Any

from corpus_pipeline.corpus.user_regex import compile_regex
from corpus_pipeline.errors import did_you_mean
from corpus_pipeline.pretokenize.dialects import dialect_problem
from corpus_pipeline.pretokenize.patterns import NAMED, Pattern

NAMES = (*NAMED, "none")
_CHOICES = f"Use {', '.join(NAMES)} or {{regex: ...}}."


def parse_pattern(value: Any) -> Pattern:
    """Raises ValueError with a message for the user."""
    if isinstance(value, str):
        if value not in NAMES:
            hint = did_you_mean(value.lower().removesuffix("_base"), NAMES)
            raise ValueError(f"unknown pattern {value!r}.{hint} {_CHOICES}")
        return Pattern.named(value)
    if not isinstance(value, dict) or set(value) != {"regex"}:
        raise ValueError(f"{value!r} is not a pattern. {_CHOICES}")
    source = value["regex"]
    if not isinstance(source, str) or not source:
        raise ValueError(f"the regex must be text, not {source!r}. Put it in single quotes.")
    compile_regex(source)
    if problem := dialect_problem(source):
        raise ValueError(problem)
    return Pattern.of_regex(source)
