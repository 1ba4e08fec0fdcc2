"""What a parser returns: documents, their lines, and the records that it could not use."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.formats import blocks
from corpus_pipeline.corpus.sources.streams import Unreadable
from corpus_pipeline.corpus.texts import Texts

# Text this large repays the half second that loading compiled code takes.
KERNEL_BYTES = 2 << 20


class BadRecord(NamedTuple):
    """What is wrong with a record."""

    reason: str  # names its metric
    problem: str
    remedy: str = "Fix the record"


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


def invalid_encoding(encoding: str) -> BadRecord:
    remedy = "Set encoding to the one that the file was saved in"
    return BadRecord("invalid_encoding", f"the text is not valid {encoding.upper()}", remedy)


def collect(records: Iterable[tuple[int, bytes | BadRecord]], skip: bool) -> Iterator[Batch]:
    """Batch (line, record) pairs by the block. Unless `skip`, stop at the first bad record."""
    documents: list[bytes] = []
    lines: list[int] = []
    drops: list[Drop] = []
    size = 0
    try:
        for line, record in records:
            if isinstance(record, BadRecord):
                drops.append(Drop(len(documents), line, *record))
                if not skip:
                    break
            else:
                documents.append(record)
                lines.append(line)
            size += len(record) + 64  # the objects' own size, which bounds a run of empty ones
            if size >= blocks.BLOCK_BYTES:
                yield _batch(documents, lines, drops)
                documents, lines, drops, size = [], [], [], 0
    except Unreadable:  # what came before it may hold an earlier error, or fill the budget
        yield _batch(documents, lines, drops)
        raise
    yield _batch(documents, lines, drops)


def _batch(documents: list[bytes], lines: list[int], drops: list[Drop]) -> Batch:
    return Batch(Texts.of_bytes(documents), np.array(lines, np.int64), drops)


def without(batch: Batch, bad: dict[int, BadRecord]) -> Batch:
    """Drop the documents at these indices from a batch."""
    if not bad:
        return batch
    kept = np.delete(np.arange(len(batch.texts)), list(bad))
    drops = [Drop(i - gone, int(batch.lines[i]), *bad[i]) for gone, i in enumerate(sorted(bad))]
    return batch._replace(texts=batch.texts.take(kept), lines=batch.lines[kept], drops=drops)


def invalid_documents(texts: Texts, skip: bool) -> Iterator[tuple[int, int]]:
    """Yield each invalid document's index and the offset of its error; unless `skip`, only one."""
    for index, view in enumerate(texts.views()):
        try:
            str(view, "utf-8")
        except UnicodeDecodeError as error:
            yield index, int(texts.starts[index]) + error.start
            if not skip:
                return
