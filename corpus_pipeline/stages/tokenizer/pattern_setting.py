"""The `pattern` setting: the name of a pattern, or `{regex: ...}`."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from corpus_pipeline.pretokenize.parsing import NAMES, parse_pattern
from corpus_pipeline.pretokenize.patterns import Pattern

PATTERN_HELP = (
    "The pre-tokenizer pattern, which splits text into the words that no merge crosses: "
    f"`{'`, `'.join(NAMES)}` or `{{regex: ...}}`."
)
_SCHEMA = {
    "anyOf": [
        {"type": "string", "enum": list(NAMES)},
        {
            "type": "object",
            "properties": {"regex": {"type": "string", "minLength": 1}},
            "required": ["regex"],
            "additionalProperties": False,
        },
    ]
}


def _checked(value: Any) -> Any:
    """Raise one message for a wrong value, where a union type would raise one for each member."""
    parse_pattern(value)
    return value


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
