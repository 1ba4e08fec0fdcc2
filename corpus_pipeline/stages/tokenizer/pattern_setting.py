"""The `pattern` setting: the name of a pattern, or `{regex: ...}`."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from corpus_pipeline.corpus.user_regex import compile_regex
from corpus_pipeline.errors import did_you_mean
from corpus_pipeline.pretokenize.dialects import dialect_problem
from corpus_pipeline.pretokenize.patterns import NAMED, Pattern

_NAMES = (*NAMED, "none")
_CHOICES = f"Use {', '.join(_NAMES)} or {{regex: ...}}."
PATTERN_HELP = (
    "The pre-tokenizer pattern, which splits text into the words that no merge crosses: "
    f"`{'`, `'.join(_NAMES)}` or `{{regex: ...}}`."
)
_SCHEMA = {
    "anyOf": [
        {"type": "string", "enum": list(_NAMES)},
        {
            "type": "object",
            "properties": {"regex": {"type": "string", "minLength": 1}},
            "required": ["regex"],
            "additionalProperties": False,
        },
    ]
}


def _checked(value: Any) -> str | dict[str, str]:
    """Raise one message for a wrong value, where a union type would raise one for each member."""
    if isinstance(value, str):
        if value not in _NAMES:
            hint = did_you_mean(value.lower().removesuffix("_base"), _NAMES)
            raise ValueError(f"unknown pattern {value!r}.{hint} {_CHOICES}")
        return value
    if not isinstance(value, dict) or set(value) != {"regex"}:
        raise ValueError(f"{value!r} is not a pattern. {_CHOICES}")
    source = value["regex"]
    if not isinstance(source, str) or not source:
        raise ValueError(f"the regex must be text, not {source!r}. Put it in single quotes.")
    compile_regex(source)
    if problem := dialect_problem(source):
        raise ValueError(problem)
    return {"regex": source}


PatternSetting = Annotated[
    str | dict[str, str],
    PlainValidator(_checked),
    PlainSerializer(lambda value: value),
    WithJsonSchema(_SCHEMA),
]


def to_pattern(setting: str | dict[str, str]) -> Pattern:
    if isinstance(setting, str):
        return Pattern.named(setting)
    return Pattern.of_regex(setting["regex"])
