"""Testing a kept field against values from a config.

A config's values are text, and the column's type says how to read them: `007` is the number 7 for
a column of numbers, and three characters for a column of text. A null passes no test.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.corpus.fields import kind_of

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INT64 = range(-(2**63), 2**63)
_DATE = re.compile(r"\d{4}-\d\d($|-\d\d)")
_NUMERAL = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Mismatch(Exception):
    """A test cannot apply to the field of document `row`. The message follows the field's name."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def is_among(column: pa.ChunkedArray, values: Sequence[str]) -> NDArray[np.bool_]:
    wanted = [_typed(value, column) for value in values]
    if column.type == pa.int64():
        wanted = [int(value) for value in wanted if abs(value) < 2**64 and value == int(value)]
        wanted = [value for value in wanted if value in _INT64]
    return _mask(pc.is_in(column, pa.array(wanted, column.type)))


def is_within(column: pa.ChunkedArray, low: str | None, high: str | None) -> NDArray[np.bool_]:
    """Both bounds are inclusive. Text compares by code point, unless the bounds are numbers."""
    bounds = [(bound, is_low) for bound, is_low in ((low, True), (high, False)) if bound]
    if column.type == pa.string() and all(number(bound) is not None for bound, _ in bounds):
        column = _as_numbers(column)
    passed = np.ones(len(column), bool)
    for bound, is_low in bounds:
        value = _typed(bound, column)
        if column.type == pa.int64():  # compared exactly, which floats are not above 2**53
            value = (math.ceil if is_low else math.floor)(max(-(2**64), min(value, 2**64)))
            if value not in _INT64:
                passed &= _mask(column.is_valid()) & (is_low == (value < 0))
                continue
        compared = column
        if isinstance(value, str) and _DATE.match(value):
            # 2020-12-31 includes all of that day, and a space may stand for the T before a time.
            value = value.replace(" ", "T", 1)
            compared = pc.utf8_slice_codeunits(column, 0, len(value))
            compared = pc.replace_substring(compared, " ", "T", max_replacements=1)
        passed &= _mask((pc.greater_equal if is_low else pc.less_equal)(compared, value))
    return passed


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
            int(_mask(column.is_valid()).argmax()),
            f"is {kind_of(column.type)}, but `where` compares it with {text!r}. Correct the value.",
        )
    return float(value) if column.type == pa.float64() else value


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Read text as numbers, as a CSV file's cells need. A blank counts as null."""
    column = pc.utf8_trim_whitespace(column)
    numeric = pc.match_substring_regex(column, _NUMERAL)
    if (wrong := _mask(pc.and_not(pc.not_equal(column, ""), numeric))).any():
        row = int(wrong.argmax())
        raise Mismatch(
            row,
            f"is {column[row].as_py()[:40]!r}, which is not a number, but its bounds in `where` "
            "are. Fix the record, or write the bounds in the field's own form.",
        )
    return pc.if_else(numeric, column, None).cast(pa.float64())


def _mask(flags: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(flags.fill_null(False), bool)
