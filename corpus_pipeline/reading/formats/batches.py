"""What a parser returns: documents, their lines and fields, and the problems that it met."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.kept_values import Column, Value, concatenate
from corpus_pipeline.reading.formats.options import DROP_REASONS, ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable

# Text this large repays the half second that loading compiled code takes.
KERNEL_BYTES = 2 << 20
MAX_BATCH_PROBLEMS = 10_000  # so that a reader soon sees that every record fails
WARNING, CUT, ERROR = "warning", "cut", "error"


class Record(NamedTuple):
    text: bytes
    used_fields: int  # bit `i` is set if `text_fields[i]` held any text
    values: Sequence[Value] = ()  # one for each of `keep_fields`
    items: Sequence[bool] = ()  # whether each item of a list, such as a chat's turn, held any text


class Problem(NamedTuple):
    """A bad record, a WARNING, a CUT in a document that was too large, or an ERROR."""

    reason: str  # one of those three, or of DROP_REASONS
    message: str
    # A function is called only for a batch's first drop, since no other's remedy is ever shown.
    remedy: str | Callable[[], str] = "Fix the record"
    line: int = 0  # 0 if it concerns the whole file
    position: int = 0  # how many of the batch's documents come before it
    file: int = 0

    @property
    def is_drop(self) -> bool:
        return self.reason in DROP_REASONS

    def at(self, line: int, position: int, with_remedy: bool = True) -> "Problem":
        remedy = self.remedy if with_remedy else ""
        return Problem(*self[:2], remedy() if callable(remedy) else remedy, line, position)


class Batch(NamedTuple):
    texts: Texts
    lines: NDArray[np.int64]
    columns: Sequence[Column] = ()  # one for each of `keep_fields`
    problems: Sequence[Problem] = ()  # in order
    line_ends: int = 0  # in the block that it was read from
    used_fields: int = 0  # the union of its records'
    items: int = 0
    items_with_text: int = 0
    # The driver fills these in when it joins a unit's batches.
    files: NDArray[np.int64] = np.empty(0, np.int64)  # each document's, among those of the unit
    fields: Any = None  # the columns as an Arrow table

    @classmethod
    def concatenate(cls, parts: Sequence["Batch"]) -> "Batch":
        """Join the documents of all the parts, and leave out their problems."""
        return cls(
            concatenate([part.texts for part in parts]),
            np.concatenate([part.lines for part in parts]),
            list(map(Column.concatenate, zip(*(part.columns for part in parts), strict=True))),
            line_ends=sum(part.line_ends for part in parts),
            used_fields=reduce(or_, (part.used_fields for part in parts)),
            items=sum(part.items for part in parts),
            items_with_text=sum(part.items_with_text for part in parts),
        )

    def take(self, which: slice | NDArray[np.int64]) -> "Batch":
        """Keep these documents, and no problems."""
        texts, columns = self.texts.take(which), [column.take(which) for column in self.columns]
        return self._replace(texts=texts, lines=self.lines[which], columns=columns, problems=())

    def without(self, bad: dict[int, Problem]) -> "Batch":
        """Drop the documents at these indices."""
        if not bad:
            return self
        drops = [bad[i].at(int(self.lines[i]), i - gone) for gone, i in enumerate(sorted(bad))]
        return self.take(np.delete(np.arange(len(self.texts)), list(bad)))._replace(problems=drops)


def invalid_encoding(encoding: str) -> Problem:
    remedy = "Set encoding to the one that the file was saved in"
    return Problem("invalid_encoding", f"the text is not valid {encoding.upper()}", remedy)


def record_of(
    strings: Sequence[Sequence[str]],
    values: Sequence[Value],
    options: ReadOptions,
    items: Sequence[bool] = (),
) -> Record:
    """Join the strings of each text field. Raises UnicodeEncodeError at a lone surrogate."""
    text = options.text_separator.join([text for found in strings for text in found if text])
    used_fields = sum([any(found) << index for index, found in enumerate(strings)])
    return Record(text.encode(), used_fields, values, items)


def collect(
    parsed: Iterable[tuple[int, Record | Problem]], options: ReadOptions
) -> Iterator[Batch]:
    """Gather (line, record) pairs into blocks. Unless skipping, stop at the first bad record."""
    records: list[Record] = []
    lines: list[int] = []
    problems: list[Problem] = []
    size, has_drop = 0, False
    try:
        for line, item in parsed:
            size += 128  # the objects' own size, which bounds a run of empty documents
            if isinstance(item, Record):
                records.append(item)
                lines.append(line)
                size += len(item.text)
                for _, value in item.values:
                    size += len(value) + 128
            else:
                problems.append(item.at(line, len(records), not has_drop))
                has_drop |= item.is_drop
                if has_drop and not options.skip_bad_records:
                    break
            if size >= blocks.BLOCK_BYTES or len(problems) == MAX_BATCH_PROBLEMS:
                yield _batch_of(records, lines, problems, options)
                records, lines, problems, size, has_drop = [], [], [], 0, False
    except Unreadable:  # what came before it may hold an earlier error, or fill the budget
        yield _batch_of(records, lines, problems, options)
        raise
    yield _batch_of(records, lines, problems, options)


def _batch_of(
    records: list[Record], lines: list[int], problems: list[Problem], options: ReadOptions
) -> Batch:
    items = [has_text for record in records if record.items for has_text in record.items]
    return Batch(
        Texts.of_bytes([record.text for record in records]),
        np.array(lines, np.int64),
        [
            Column.of([r.values[index] for r in records])
            for index in range(len(options.keep_fields))
        ],
        problems,
        used_fields=reduce(or_, {record.used_fields for record in records}, 0),
        items=len(items),
        items_with_text=sum(items),
    )


def invalid_documents(texts: Texts, skip: bool) -> Iterator[tuple[int, int]]:
    """Yield each invalid document's index and the offset of its error; unless `skip`, only one."""
    for index, view in enumerate(texts.views()):
        try:
            str(view, "utf-8")
        except UnicodeDecodeError as error:
            yield index, int(texts.starts[index]) + error.start
            if not skip:
                return
