"""What a parser returns: documents, their lines and fields, and the problems that it met."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.kept_values import Column, Value, concatenate
from corpus_pipeline.reading.formats.options import DROP_REASONS, ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable
from corpus_pipeline.units import abridged

# Text this large repays the time that loading compiled code takes.
KERNEL_BYTES = 2 << 20
_MAX_PROBLEMS = 5000  # in a batch, so that a reader soon sees that every record fails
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
    remedy: str = "Fix the record"
    line: int = 0  # 0 if it concerns the whole file
    position: int = 0  # how many of the batch's documents come before it
    file: int = 0

    @property
    def is_drop(self) -> bool:
        return self.reason in DROP_REASONS


class Batch(NamedTuple):
    texts: Texts
    lines: NDArray[np.int64]
    columns: Sequence[Column] = ()  # one for each of `keep_fields`
    problems: Sequence[Problem] = ()  # in order
    line_ends: int = 0  # in the block that it was read from
    used_fields: int = 0  # the union of its records'
    items: int = 0
    items_with_text: int = 0
    # `loading.reading` fills these in.
    files: NDArray[np.int64] = np.empty(0, np.int64)  # each document's, among those of the unit
    fields: Any = None  # the columns as an Arrow table

    @property
    def bytes(self) -> int:
        """About how much memory it takes."""
        kept = sum(len(column.values.data) for column in self.columns)
        return len(self.texts.data) + kept + 32 * len(self.texts) + 256 * len(self.problems)

    @classmethod
    def concatenate(cls, parts: Sequence["Batch"]) -> "Batch":
        starts = accumulate((len(part.texts) for part in parts), initial=0)
        placed = (
            (p, start) for part, start in zip(parts, starts, strict=False) for p in part.problems
        )
        return cls(
            concatenate([part.texts for part in parts]),
            np.concatenate([part.lines for part in parts]),
            list(map(Column.concatenate, zip(*(part.columns for part in parts), strict=True))),
            [problem._replace(position=start + problem.position) for problem, start in placed],
            sum(part.line_ends for part in parts),
            reduce(or_, (part.used_fields for part in parts)),
            sum(part.items for part in parts),
            sum(part.items_with_text for part in parts),
            np.concatenate([part.files for part in parts]),
        )

    def take(self, which: slice | NDArray[np.int64]) -> "Batch":
        """Keep these documents, and no problems."""
        texts, columns = self.texts.take(which), [column.take(which) for column in self.columns]
        return self._replace(texts=texts, lines=self.lines[which], columns=columns, problems=())

    def without(self, bad: dict[int, Problem]) -> "Batch":
        """Drop the documents at these indices."""
        if not bad:
            return self
        drops = [
            bad[index]._replace(line=int(self.lines[index]), position=index - gone)
            for gone, index in enumerate(sorted(bad))
        ]
        return self.take(np.delete(np.arange(len(self.texts)), list(bad)))._replace(problems=drops)


def quoted_names(names: Iterable[str]) -> str:
    return ", ".join(abridged((repr(name[:60]) for name in names), 12)) or "none"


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
    """Gather (line, record) pairs into batches of a block."""
    records: list[Record] = []
    lines: list[int] = []
    problems: list[Problem] = []
    size = 0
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
                problems.append(item._replace(line=line, position=len(records)))
            if size >= blocks.BLOCK_BYTES or len(problems) == _MAX_PROBLEMS:
                yield _batch_of(records, lines, problems, options)
                records, lines, problems, size = [], [], [], 0
    except Unreadable:  # what came before it may hold an earlier error, or fill the budget
        yield _batch_of(records, lines, problems, options)
        raise
    yield _batch_of(records, lines, problems, options)


def _batch_of(
    records: list[Record], lines: list[int], problems: list[Problem], options: ReadOptions
) -> Batch:
    items = [has_text for record in records if record.items for has_text in record.items]
    kept = range(len(options.keep_fields))
    return Batch(
        Texts.of_bytes([record.text for record in records]),
        np.array(lines, np.int64),
        [Column.of([record.values[index] for record in records]) for index in kept],
        problems,
        used_fields=reduce(or_, {record.used_fields for record in records}, 0),
        items=len(items),
        items_with_text=sum(items),
    )
