"""Testing a kept field against values from a config.

A config's values are text, and the column's type says how to read them: `007` is the number 7 for
a column of numbers, and three characters for a column of text. A null passes no test.
Dates compare as dates or not at all, and never as text.
"""

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.corpus.dates import DATE_LIKE, Period
from corpus_pipeline.corpus.fields import NOT_AVAILABLE, kind_of
from corpus_pipeline.corpus.user_regex import compile_regex, search

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INT64 = range(-(2**63), 2**63)
_BLANK = rf"^\s*({NOT_AVAILABLE}|NaT)?\s*$"
_NUMERAL = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NUMERAL_OR_BOOLEAN = f"{_NUMERAL}|^(?i:true|false)$"


class Mismatch(Exception):
    """A test cannot apply to the field of document `row`. The message follows the field's name."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def first_value(column: pa.ChunkedArray) -> int:
    """Return the first row that is not null."""
    return int(_mask(column.is_valid()).argmax())


def is_null(column: pa.ChunkedArray, blanks: bool) -> NDArray[np.bool_]:
    """NaN counts as null. With `blanks`, so does text that is blank or NA."""
    if blanks and column.type == pa.string():
        return ~_mask(pc.invert(pc.match_substring_regex(column, _BLANK)))
    return _mask(column.is_null(nan_is_null=True))


def are_days(values: Sequence[str]) -> bool:
    return all(day and day.characters >= 10 for day in map(Period.parse, values))


def are_numbers_or_dates(bounds: Sequence[str]) -> bool:
    numbers = all(number(bound) is not None for bound in bounds)
    return bool(bounds) and (numbers or all(map(Period.parse, bounds)))


def has_match(column: pa.ChunkedArray, source: str) -> NDArray[np.bool_]:
    """A whole number is matched as its digits, since a table's cells may all happen to be such."""
    if column.type not in (pa.string(), pa.int64()):
        problem = f"is {kind_of(column.type)}, but `regex` tests text. Give a value or bounds."
        raise Mismatch(first_value(column), problem)
    column, pattern = column.cast(pa.string()), compile_regex(source)
    passing = [text for text in column.drop_null().unique().to_pylist() if search(pattern, text)]
    return _mask(pc.is_in(column, pa.array(passing, column.type)))


def is_among(column: pa.ChunkedArray, values: Sequence[str]) -> NDArray[np.bool_]:
    """A day, such as 2020-12-31, stands for every time on it."""
    if column.type == pa.string() and are_days(values):
        days = [day for day in map(Period.parse, values) if day]
        return _test_dates(column, days, lambda sides: 0 in sides)
    if column.type == pa.string():
        _refuse_other_spellings(column, values)
    wanted = [_typed(value, column) for value in values]
    if column.type == pa.int64():
        wanted = [int(value) for value in wanted if abs(value) < 2**64 and value == int(value)]
        wanted = [value for value in wanted if value in _INT64]
    return _mask(pc.is_in(column, pa.array(wanted, column.type)))


def is_within(column: pa.ChunkedArray, low: str | None, high: str | None) -> NDArray[np.bool_]:
    """Both bounds are inclusive. They say whether text compares as numbers, dates or text."""
    bounds = [(bound, is_low) for bound, is_low in ((low, True), (high, False)) if bound]
    if column.type == pa.string():
        if all(number(bound) is not None for bound, _ in bounds):
            column = _as_numbers(column)
        elif all(periods := [Period.parse(bound) for bound, _ in bounds]):
            return _test_dates(
                column,
                [period for period in periods if period],
                lambda sides: not (low and sides[0] < 0) and not (high and sides[-1] > 0),
            )
        else:
            _refuse_decimal_commas(column, [bound for bound, _ in bounds])
            _refuse_dates(column, [bound for bound, _ in bounds])
    passed = np.ones(len(column), bool)
    for bound, is_low in bounds:
        value = _typed(bound, column)
        if column.type == pa.int64():  # compared exactly, which floats are not above 2**53
            value = (math.ceil if is_low else math.floor)(max(-(2**64), min(value, 2**64)))
            if value not in _INT64:
                passed &= _mask(column.is_valid()) & (is_low == (value < 0))
                continue
        passed &= _mask((pc.greater_equal if is_low else pc.less_equal)(column, value))
    return passed


def _test_dates(
    column: pa.ChunkedArray, periods: Sequence[Period], passes: Callable[[list[int]], bool]
) -> NDArray[np.bool_]:
    """Call `passes` with the side of each period on which a value lies. A blank counts as null."""
    distinct, passing = column.drop_null().unique(), []
    needs_zone = any(period.start.tzinfo for period in periods)
    for text in distinct.filter(pc.invert(pc.match_substring_regex(distinct, _BLANK))).to_pylist():
        date = Period.parse(text)
        if not date or (needs_zone and not date.start.tzinfo):
            problem = (
                "has no time zone, but `where` compares it with a time that has one. Remove that."
                if date
                else "is not a date in the form YYYY-MM-DD, but `where` compares it with one. "
                "Convert the field to that form, since 01/02/2024 has two readings."
            )
            raise Mismatch(pc.index(column, text).as_py(), f"is {text[:40]!r}, which {problem}")
        if passes([period.compare(date.start) for period in periods]):
            passing.append(text)
    return _mask(pc.is_in(column, pa.array(passing, column.type)))


def _refuse_other_spellings(column: pa.ChunkedArray, values: Sequence[str]) -> None:
    """Raise if text equals a value only as a number or a boolean, as 09 equals 9."""
    listed = {_meaning(value): value for value in values if _meaning(value) is not None}
    if not listed:
        return
    distinct = column.drop_null().unique()
    distinct = distinct.filter(pc.invert(pc.is_in(distinct, pa.array(values, pa.string()))))
    typed = pc.match_substring_regex(pc.utf8_trim_whitespace(distinct), _NUMERAL_OR_BOOLEAN)
    for text in distinct.filter(typed).to_pylist():
        if value := listed.get(_meaning(text)):
            raise Mismatch(
                pc.index(column, text).as_py(),
                f"is the text {text[:40]!r}, and `where` has {value!r}. To match it, list that "
                "spelling too, in quotes. To tell the two apart, use a regex such as '^09$'.",
            )


def _meaning(text: str) -> Decimal | str | None:
    text = text.strip().lower()
    if not re.match(_NUMERAL_OR_BOOLEAN, text):
        return None
    return text if text.isalpha() else number(text)


def _refuse_decimal_commas(column: pa.ChunkedArray, bounds: Sequence[str]) -> None:
    for bound in bounds:
        if re.fullmatch(r"[-+]?[\d.]+(,[\d.]+)+", bound):
            raise Mismatch(
                first_value(column),
                f"has the bound {bound!r} in `where`, which would be compared as text. Write "
                "numbers with a decimal point and no commas, in the field and in its bounds.",
            )


def _refuse_dates(column: pa.ChunkedArray, bounds: Sequence[str]) -> None:
    """Raise if text that is about to be compared by code point looks like a date or a time."""
    remedy = "Write the field and its bounds in the form YYYY-MM-DD, and times as HH:MM."
    for bound in bounds:
        if re.match(DATE_LIKE, bound):
            row = first_value(column)
            raise Mismatch(row, f"has bounds in `where` such as {bound!r}. {remedy}")
    if (dates := _mask(pc.match_substring_regex(column, DATE_LIKE))).any():
        row = int(dates.argmax())
        problem = f"is {column[row].as_py()[:40]!r}, but its bounds in `where` are not dates"
        raise Mismatch(row, f"{problem}. {remedy}")


def number(text: str) -> Decimal | None:
    try:
        value = Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() else None


def _typed(text: str, column: pa.ChunkedArray) -> Any:
    if column.type == pa.string():
        return text
    value = _BOOLEANS.get(text.lower()) if column.type == pa.bool_() else number(text)
    if value is None:
        raise Mismatch(
            first_value(column),
            f"is {kind_of(column.type)}, but `where` compares it with {text!r}. Correct the value.",
        )
    return float(value) if column.type == pa.float64() else value


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Read text as numbers, as a CSV file's cells need. A blank or NA counts as null."""
    column = pc.utf8_trim_whitespace(column)
    numeric = pc.match_substring_regex(column, _NUMERAL)
    if (wrong := _mask(pc.invert(pc.or_(numeric, pc.match_substring_regex(column, _BLANK))))).any():
        row = int(wrong.argmax())
        raise Mismatch(
            row,
            f"is {column[row].as_py()[:40]!r}, which is not a number, but its bounds in `where` "
            "are. Fix the record, or write the bounds in the field's own form.",
        )
    return pc.if_else(numeric, column, None).cast(pa.float64())


def _mask(flags: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(flags.fill_null(False), bool)
