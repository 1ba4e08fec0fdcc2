"""What a parser returns: documents, their lines and fields, and the records it could not use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.kept_values import Column, Value, concatenate
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.streams import Unreadable

# Text this large repays the half second that loading compiled code takes.
KERNEL_BYTES = 2 << 20
MAX_BATCH_DROPS = 10_000  # so that a reader soon sees that every record fails


class Record(NamedTuple):
    text: bytes
    used_fields: int  # bit `i` is set if `text_fields[i]` held any text
    values: Sequence[Value]  # one for each of `keep_fields`


class BadRecord(NamedTuple):
    """What is wrong with a record."""

    reason: str  # names its metric
    problem: str
    # A function is called only for a batch's first drop, since no other's remedy is ever shown.
    remedy: str | Callable[[], str] = "Fix the record"

    def drop(self, position: int, line: int, is_first: bool) -> "Drop":
        remedy = self.remedy if is_first else ""
        return Drop(position, line, *self[:2], remedy if isinstance(remedy, str) else remedy())


class Doubt(NamedTuple):
    """A guess that a parser had to make. The run warns once for each distinct message."""

    message: str


Parsed = Record | BadRecord | Doubt


class Drop(NamedTuple):
    """A `BadRecord` and where it was."""

    position: int  # how many of the batch's documents come before it
    line: int
    reason: str
    problem: str
    remedy: str
    file: int = 0  # among the files of its unit


class Batch(NamedTuple):
    texts: Texts
    lines: NDArray[np.int64]
    drops: Sequence[Drop] = ()
    line_ends: int = 0  # in the block that it was read from
    cut: bool = False  # its first document continues one that was too large
    columns: Sequence[Column] = ()  # one for each of `keep_fields`; none for plain text
    used_fields: int = 0  # the union of its records'
    doubts: Sequence[tuple[int, str]] = ()  # lines and messages

    @classmethod
    def concatenate(cls, parts: Sequence["Batch"]) -> "Batch":
        """The documents of all the parts, and no drops."""
        width = max(len(part.columns) for part in parts)
        columns = [
            Column.concatenate(
                [p.columns[index] if p.columns else Column.missing(len(p.texts)) for p in parts]
            )
            for index in range(width)
        ]
        return cls(
            concatenate([part.texts for part in parts]),
            np.concatenate([part.lines for part in parts]),
            line_ends=sum(part.line_ends for part in parts),
            columns=columns,
            used_fields=reduce(or_, (part.used_fields for part in parts)),
        )

    def take(self, which: slice | NDArray[np.int64]) -> "Batch":
        """These documents, and no drops."""
        texts, columns = self.texts.take(which), [column.take(which) for column in self.columns]
        return self._replace(texts=texts, lines=self.lines[which], columns=columns, drops=())


def invalid_encoding(encoding: str) -> BadRecord:
    remedy = "Set encoding to the one that the file was saved in"
    return BadRecord("invalid_encoding", f"the text is not valid {encoding.upper()}", remedy)


def record_of(
    strings: Sequence[Sequence[str]], values: Sequence[Value], options: ReadOptions
) -> Record:
    """Join the strings of each text field. Raises UnicodeEncodeError at a lone surrogate."""
    text = options.text_separator.join([text for found in strings for text in found if text])
    used_fields = sum([any(found) << index for index, found in enumerate(strings)])
    return Record(text.encode(), used_fields, values)


def collect(parsed: Iterable[tuple[int, Parsed]], options: ReadOptions) -> Iterator[Batch]:
    """Batch (line, record) pairs by the block. Unless skipping, stop at the first bad record."""
    records: list[Record] = []
    lines: list[int] = []
    drops: list[Drop] = []
    doubts: list[tuple[int, str]] = []
    size = 0

    def batch() -> Batch:
        used_fields = reduce(or_, {record.used_fields for record in records}, 0)
        texts = Texts.of_bytes([record.text for record in records])
        kept = range(len(options.keep_fields))
        columns = [Column.of([record.values[index] for record in records]) for index in kept]
        return Batch(
            texts, np.array(lines, np.int64), drops, 0, False, columns, used_fields, doubts
        )

    try:
        for line, item in parsed:
            size += 128  # the objects' own size, which bounds a run of empty documents
            if isinstance(item, Record):
                records.append(item)
                lines.append(line)
                size += len(item.text)
                for _, value in item.values:
                    size += len(value) + 128
            elif isinstance(item, Doubt):
                doubts.append((line, item.message))
            else:
                drops.append(item.drop(len(records), line, not drops))
                if not options.skip_bad_records:
                    break
            if size >= blocks.BLOCK_BYTES or len(drops) == MAX_BATCH_DROPS:
                yield batch()
                records, lines, drops, doubts, size = [], [], [], [], 0
    except Unreadable:  # what came before it may hold an earlier error, or fill the budget
        yield batch()
        raise
    yield batch()


def without(batch: Batch, bad: dict[int, BadRecord]) -> Batch:
    """Drop the documents at these indices from a batch."""
    if not bad:
        return batch
    drops = [
        bad[i].drop(i - gone, int(batch.lines[i]), not gone) for gone, i in enumerate(sorted(bad))
    ]
    return batch.take(np.delete(np.arange(len(batch.texts)), list(bad)))._replace(drops=drops)


def invalid_documents(texts: Texts, skip: bool) -> Iterator[tuple[int, int]]:
    """Yield each invalid document's index and the offset of its error; unless `skip`, only one."""
    for index, view in enumerate(texts.views()):
        try:
            str(view, "utf-8")
        except UnicodeDecodeError as error:
            yield index, int(texts.starts[index]) + error.start
            if not skip:
                return
