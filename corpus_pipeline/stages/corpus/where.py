"""The tests of `filter`'s `where`: how a config writes them, and which values pass."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, model_serializer

from corpus_pipeline.corpus.user_regex import checked_regex

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

_FORMS = (
    "a test is a value, a list of values, or bounds like {min: 3, max: 5}. "
    "It may also be {regex: PATTERN}, {in_file: PATH} or {not: TEST}."
)
_TAKE_TEXT = {"min", "max", "regex", "in_file"}


def _as_test(value: Any) -> Any:
    """One value stands for a list of one."""
    test = [value] if isinstance(value, str) else value
    if isinstance(test, dict):
        texts = [item for key, item in test.items() if key != "not"]
        valid = test.keys() <= _TAKE_TEXT | {"not"} and all(isinstance(v, str) and v for v in texts)
    else:
        valid = isinstance(test, list) and all(isinstance(item, str) for item in test)
    if not (valid and test):
        raise ValueError(_FORMS)
    if isinstance(test, dict) and "regex" in test:
        checked_regex(test["regex"])
    if isinstance(test, dict) and "not" in test:
        return test | {"not": _as_test(test["not"])}
    return test


class Conditions(BaseModel, extra="forbid", frozen=True):
    """A value must meet each one that is set."""

    min: str | None = None
    max: str | None = None
    regex: str | None = None
    in_file: str | None = None
    # The config's schema writes each type out, so it cannot describe one that holds itself.
    opposite: Annotated[list[str] | Conditions | None, WithJsonSchema({})] = Field(
        None, alias="not"
    )

    @model_serializer
    def _as_written(self) -> dict[str, Any]:
        """Bounds come as a pair, which is how runs have always recorded them."""
        bounds = {"min": self.min, "max": self.max} if self.min or self.max else {}
        others = {"regex": self.regex, "in_file": self.in_file, "not": self.opposite}
        return bounds | {key: value for key, value in others.items() if value}


Test = list[str] | Conditions
WrittenTest = Annotated[Test, BeforeValidator(_as_test)]


def nested(test: Test | None) -> Iterator[Conditions]:
    """Yield a test's conditions, and those under each `not` in it."""
    while isinstance(test, Conditions):
        yield test
        test = test.opposite


def listed_files(test: Test) -> list[str]:
    """Return each distinct `in_file` of a test, under any number of `not`."""
    return list(dict.fromkeys(one.in_file for one in nested(test) if one.in_file))


def listed_values(test: Test | None) -> list[str]:
    """Return the values that a test lists, under any number of `not`."""
    while isinstance(test, Conditions):
        test = test.opposite
    return test or []


def described(test: Test) -> Any:
    """Return a test as JSON for keys and reports. Of a path, only the file's name is left."""
    if isinstance(test, list):
        return test
    written = test.model_dump()
    if test.in_file:
        written["in_file"] = Path(test.in_file).name
    if test.opposite:
        written["not"] = described(test.opposite)
    return written


def passes(
    column: pa.ChunkedArray, test: Test, in_files: Mapping[str, NDArray[np.bool_]]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which values pass, and which count as null, and so fail the opposite test too.

    `in_files` says for each of the test's files which values are in it.
    """
    from corpus_pipeline.corpus import conditions

    if isinstance(test, list):
        is_dates = conditions.are_days(test)
        return conditions.is_among(column, test), conditions.is_null(column, blanks=is_dates)
    bounds = [bound for bound in (test.min, test.max) if bound]
    null = conditions.is_null(column, blanks=conditions.are_numbers_or_dates(bounds))
    passed = ~null
    if bounds:
        passed &= conditions.is_within(column, test.min, test.max)
    if test.regex:
        passed &= conditions.has_match(column, test.regex)
    if test.in_file:
        passed &= in_files[test.in_file]
    if test.opposite:
        inner, inner_null = passes(column, test.opposite, in_files)
        passed, null = passed & ~inner & ~inner_null, null | inner_null
    return passed, null
