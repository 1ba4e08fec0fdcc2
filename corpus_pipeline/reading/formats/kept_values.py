"""The values of `keep_fields` while they are being read: each as its kind and its text.

Every parser returns this one form, and `field_table` gives it Arrow types afterwards. So numbers
are converted in bulk, and a value of the wrong type is reported in the same way for every format.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts

# A CELL comes from a table or a folder's name, and has no type. NESTED is a list or an object.
MISSING, NULL, BOOLEAN, INTEGER, FLOAT, STRING, CELL, NESTED = range(8)

Value = tuple[int, bytes]


class Column(NamedTuple):
    """One kept field of a batch. Only the kinds from BOOLEAN to CELL have any text."""

    kinds: NDArray[np.uint8]
    values: Texts

    @classmethod
    def of(cls, values: Sequence[Value]) -> "Column":
        kinds = np.array([kind for kind, _ in values], np.uint8)
        return cls(kinds, Texts.of_bytes([text for _, text in values]))

    @classmethod
    def missing(cls, count: int) -> "Column":
        nothing = Texts.from_sizes(np.empty(0, np.uint8), np.zeros(count, np.int64))
        return cls(np.full(count, MISSING, np.uint8), nothing)

    @classmethod
    def concatenate(cls, parts: Sequence["Column"]) -> "Column":
        kinds = np.concatenate([part.kinds for part in parts])
        return cls(kinds, concatenate([part.values for part in parts]))

    def take(self, which: slice | NDArray[np.int64]) -> "Column":
        return Column(self.kinds[which], self.values.take(which))


def cell(text: str) -> Value:
    return CELL if text else NULL, text.encode()


def concatenate(parts: Sequence[Texts]) -> Texts:
    if len(parts) == 1:
        return parts[0]
    sizes = np.array([len(part.data) for part in parts])
    shifts = np.repeat(sizes.cumsum() - sizes, [len(part) for part in parts])
    data = np.concatenate([part.data for part in parts])
    data.flags.writeable = False
    starts = np.concatenate([part.starts for part in parts]) + shifts
    return Texts(data, starts, np.concatenate([part.ends for part in parts]) + shifts)
