"""The text store of `cache_text: false`: a shard's text is parsed from its source again.

Reading is deterministic, so a shard is a unit and the number of one of its batches. Most units are
one batch. A compressed or remote file, or a large row group, is many, and can only be read from
its start. So each process keeps a few such readers open where they stopped, and the latest batches
that they read, for threads that ask out of turn or ask again.

Reading the shards in order then reads each file once.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from corpus_pipeline import progress
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats.batches import ERROR, Batch
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.reading import ReadTask, read_batches
from corpus_pipeline.reading.loading.summary import Summary
from corpus_pipeline.reading.loading.units import ReadUnit
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.reading.sources.streams import is_unchanged

_OPEN_READERS = 8

Key = TypeVar("Key")
Item = TypeVar("Item")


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

    def read(self) -> Texts:
        try:
            # The calling stage reports its own progress, in bytes of text.
            with progress.listening(lambda amount: None):
                texts = self._cursor().read(self.batch)
        finally:  # a change also explains any error
            if changed := [file for file in self.task.unit.files if not is_unchanged(file)]:
                raise _changed(changed[0])
        return texts

    def _cursor(self) -> "_Cursor":
        if self.batches == 1:
            return _Cursor(self.task, 1)
        with _lock:
            cursor = _cursors.get(self.task) or _Cursor(self.task, self.batches)
            return _remember(_cursors, self.task, cursor, _OPEN_READERS)


class _Cursor:
    """An open reader of one unit, which can go back only by starting again."""

    def __init__(self, task: ReadTask, batches: int) -> None:
        self._task, self._count, self._turn = task, batches, threading.Lock()
        self._batches: Iterator[Batch] = iter(())
        self._next = batches

    def read(self, batch: int) -> Texts:
        with self._turn:
            with _lock:
                if (texts := _latest.get((self._task, batch))) is not None:
                    return texts
            if batch < self._next:
                self._summary = Summary()
                self._batches, self._next = read_batches(self._task, self._summary), 0
            first, self._next = self._next, self._count  # after an error, it starts again
            for number in range(first, batch):
                self._read_next(number)
            texts, self._next = self._read_next(batch), batch + 1
            if self._next == self._count:
                self._batches = iter(())  # closes the file
            return texts

    def _read_next(self, number: int) -> Texts:
        if not (documents := next(self._batches, None)):
            file = self._task.unit.files[self._summary.files_read - 1]
            error = self._summary.first.get(ERROR)
            raise InputError(f"{file.shown}: {error.message}") if error else _changed(file)
        if self._count > 1:
            with _lock:
                key, limit = (self._task, number), threading.active_count() + 1
                _remember(_latest, key, documents.texts, limit)
        return documents.texts


def _remember(recent: OrderedDict[Key, Item], key: Key, item: Item, limit: int) -> Item:
    recent[key] = item
    recent.move_to_end(key)
    if len(recent) > limit:
        recent.popitem(last=False)
    return item


def _changed(file: SourceFile) -> InputError:
    return InputError(
        f"{file.shown}: the file changed after `load` read it, and cache_text: false reads it "
        "again. Run again when nothing is writing to it."
    )


_lock = threading.Lock()
_cursors: OrderedDict[ReadTask, _Cursor] = OrderedDict()
_latest: OrderedDict[tuple[ReadTask, int], Texts] = OrderedDict()
