"""A file with one value a line, such as a blocklist, and looking a field's values up in it."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.corpus.conditions import Mismatch, first_value, is_among, number
from corpus_pipeline.corpus.fields import can_cast, kind_of
from corpus_pipeline.corpus.fingerprints import fingerprints
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.threads import Once


class ValueFile:
    """White space around a value and blank lines are ignored.

    Text is looked up by its 128-bit hash in a sorted array. `pc.is_in` would build its table anew
    for each shard, which takes a second for five million values.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._hashes, self._numbers = Once(self._sorted_hashes), Once(self._sorted_integers)

    def values(self) -> pa.Array:
        """Raises InputError if the file is not a list of values."""
        try:
            text = Path(self._path).read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{self._path}:{line}: in_file needs UTF-8 text. Convert or decompress the file."
            ) from None
        lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
        values = pc.utf8_trim(pc.utf8_trim_whitespace(lines), "\ufeff")  # files joined with cat
        if not len(values := values.filter(pc.not_equal(values, ""))):
            raise InputError(f"{self._path}: in_file has no values. Write one on each line.")
        return values

    def holds(self, column: pa.ChunkedArray) -> NDArray[np.bool_]:
        """Whether each value is in the file. A null is not."""
        valid: NDArray[np.bool_] = np.asarray(column.is_valid(), bool)
        if column.type == pa.string():
            firsts, seconds = self._hashes()
            own = _hashes(column.combine_chunks())
            return valid & _found(firsts, own[0]) & _found(seconds, own[1])
        if column.type == pa.int64() and (integers := self._numbers()) is not None:
            return valid & _found(integers, column.fill_null(0).to_numpy())
        values = self.values().to_pylist()
        if wrong := column.type != pa.bool_() and next(
            (v for v in values if number(v) is None), ""
        ):
            raise Mismatch(
                first_value(column),
                f"is {kind_of(column.type)}, but {self._path} has {wrong[:40]!r}. Correct that.",
            )
        return is_among(column, values)

    def _sorted_hashes(self) -> NDArray[np.int64]:
        """Each half is sorted by itself. Both are then found by chance once in 2**80 lookups."""
        hashes = _hashes(self.values())
        hashes.sort()
        return hashes

    def _sorted_integers(self) -> NDArray[np.int64] | None:
        values = self.values()
        return np.sort(values.cast(pa.int64()).to_numpy()) if can_cast(values, pa.int64()) else None


@lru_cache(maxsize=8)
def shared_file(path: str, run_id: str) -> ValueFile:
    """Open a file once in each process of a run."""
    return ValueFile(path)


def _hashes(values: pa.Array) -> NDArray[np.int64]:
    values = values.cast(pa.large_string())
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int64)[values.offset :][: len(values) + 1]
    return fingerprints(Texts(np.frombuffer(data or b"", np.uint8), ends[:-1], ends[1:]))


def _found(ordered: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.bool_]:
    order, found = np.argsort(wanted), np.empty(len(wanted), bool)  # in order, fewer cache misses
    places = np.minimum(np.searchsorted(ordered, wanted[order]), len(ordered) - 1)
    found[order] = ordered[places] == wanted[order]
    return found
