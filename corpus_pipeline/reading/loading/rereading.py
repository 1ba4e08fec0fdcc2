"""The text store of `cache_text: false`: a shard's text is parsed from its source again.

Reading is deterministic, so a shard is a unit and the number of one of its batches. Most units are
one batch. A compressed or remote file, or a large row group, is many, and can only be read from
its start. So each process keeps a few such readers open where they stopped, and the latest batches
that they read, for threads that ask out of turn or ask again.

Reading the shards in order then reads each file once.
"""

import math
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline import progress
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.machine import usable_cores
from corpus_pipeline.reading.formats.batches import ERROR
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.reading import ReadTask, read_batches
from corpus_pipeline.reading.loading.summary import Summary
from corpus_pipeline.reading.loading.units import ReadUnit
from corpus_pipeline.reading.sources.files import SourceFile, changed
from corpus_pipeline.reading.sources.streams import is_unchanged

_OPEN_READERS = 8


@dataclass(frozen=True)
class SourceRange:
    task: ReadTask
    batch: int
    batches: int  # in the unit

    def to_json(self) -> Any:
        """Describe the range without its location, which may change or hold credentials."""
        (files, *place, groups), options, max_bytes, _ = self.task
        unit = len(files), *place, groups and (groups.start, groups.stop)
        return unit, options._asdict(), max_bytes, self.batch, self.batches

    @classmethod
    def from_json(cls, value: Any, files: Sequence[SourceFile]) -> Self:
        (count, first, size, window, groups), options, max_bytes, batch, batches = value
        own = tuple(files[first : first + count])
        unit = ReadUnit(own, first, size, window, groups and range(*groups))
        return cls(ReadTask(unit, ReadOptions.of(**options), max_bytes), batch, batches)

    def read(self, which: NDArray[np.int64]) -> Texts:
        cursor = _Cursor(self.task) if self.batches == 1 else _shared_cursor(self.task)
        try:
            # The calling stage reports its own progress, in bytes of text.
            with progress.listening(lambda amount: None):
                return cursor.read(self.batch, self.batches).take(which)
        finally:  # a change also explains any error
            if stale := [file for file in self.task.unit.files if not is_unchanged(file)]:
                raise InputError(
                    f"{stale[0].shown}: the file changed after `load` read it, and cache_text: "
                    "false reads it again. Run again when nothing is writing to it."
                )


class _Cursor:
    """An open reader of one unit, which can go back only by starting again."""

    def __init__(self, task: ReadTask) -> None:
        self._task, self._turn, self._next = task, threading.Lock(), math.inf

    def read(self, wanted: int, count: int) -> Texts:
        with self._turn:
            for cursor, number, texts in _latest.copy():
                if (cursor, number) == (self, wanted):
                    return texts
            if wanted < self._next:
                self._summary = Summary()
                self._batches = enumerate(read_batches(self._task, self._summary))
            self._next = math.inf  # after an error, it starts again
            for number, batch in self._batches:
                if count > 1:
                    _latest.append((self, number, batch.texts))
                if number == wanted:
                    self._next = wanted + 1
                    return batch.texts
            file = self._task.unit.files[self._summary.files_read - 1]
            error = self._summary.first.get(ERROR)
            raise InputError(f"{file.shown}: {error.message}") if error else changed(file.location)


_shared_cursor = lru_cache(_OPEN_READERS)(_Cursor)
_latest: deque[tuple[_Cursor, int, Texts]] = deque(maxlen=usable_cores() + 2)
