"""The types of stages' settings. Configs hand over every scalar as text; these types parse it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic.fields import FieldInfo

from corpus_pipeline.stages.outputs import CorpusOutput, Output, TokenizerOutput
from corpus_pipeline.units import parse_bytes, parse_count

HIDDEN = "<secret>"  # what a run directory has in place of a secret


class Ref:
    """Marks a setting that names other stages: one, a list, or the keys of a mapping.

    With `in_values`, a mapping's values name them. They must return one of the types in `accepts`.
    """

    def __init__(self, *accepts: type[Output], in_values: bool = False) -> None:
        self.accepts, self.in_values = accepts, in_values


@dataclass(frozen=True)
class Unkeyed:
    """Marks a setting that says where input is found; what is found enters the key instead."""


@dataclass(frozen=True)
class Location(Unkeyed):
    """Marks a path or URL, or a list of them. Paths are absolute by the time a stage sees them."""


@dataclass(frozen=True)
class NestedLocation:
    """Marks a mapping in whose values, at any depth, this key has a path. The stage keys it."""

    key: str


def written_name(name: str, info: FieldInfo) -> str:
    """Return what a config calls a setting, which for a plug-in's may be an alias."""
    return info.validation_alias if isinstance(info.validation_alias, str) else name


def _parsed(parse: Callable[[str], int]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


_INT64_MAX = 2**63 - 1

Integer = Annotated[int, Field(ge=-_INT64_MAX, le=_INT64_MAX), _parsed(parse_count)]
Count = Annotated[int, Field(ge=1, le=_INT64_MAX), _parsed(parse_count)]
ByteCount = Annotated[int, Field(ge=1, le=_INT64_MAX), _parsed(parse_bytes)]
Text = Annotated[str, Field(min_length=1)]
TextList = Annotated[list[Text], BeforeValidator(_listed)]  # one value stands for a list of one
NormalForm = Annotated[Literal["nfc", "nfd", "nfkc", "nfkd"], BeforeValidator(_lowered)]
SpecialTokensInText = Annotated[
    Literal["plain", "match"],
    Field(description="Whether a special token's string in a document is text or that token."),
]

CorpusRef = Annotated[str, Ref(CorpusOutput), Field(description="The corpus to read.")]
TokenizerRef = Annotated[str, Ref(TokenizerOutput), Field(description="The tokenizer to use.")]
