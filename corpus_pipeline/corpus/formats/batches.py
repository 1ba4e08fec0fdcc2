"""What a reader gives: documents, their lines, and the records that it could not use."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.formats import blocks
from corpus_pipeline.corpus.sources.streams import Unreadable
from corpus_pipeline.corpus.texts import Texts

# Text this large repays the half second that loading compiled code takes.
KERNEL_BYTES = 2 << 20


class Bad(NamedTuple):
    """What is wrong with a record."""

    reason: str  # names its metric
    problem: str
    remedy: str = "Mend the record"


class Drop(NamedTuple):
    position: int  # how many of the batch's documents come before it
    line: int
    bad: Bad


class Batch(NamedTuple):
    texts: Texts
    lines: NDArray[np.int64]
    drops: Sequence[Drop] = ()
    line_ends: int = 0  # in the block that it was read from
    cut: bool = False  # its first document is the rest of one that was too large


def invalid_encoding(encoding: str) -> Bad:
    return Bad(
        "invalid_encoding",
        f"the text is not valid {encoding.upper()}",
        "Set encoding to the one that the file was saved in",
    )


def collect(records: Iterable[tuple[int, bytes | Bad]], skip: bool) -> Iterator[Batch]:
    """Batches of about a block from (line, record) pairs. Unless `skip`, a bad one is the last."""
    documents: list[bytes] = []
    lines: list[int] = []
    drops: list[Drop] = []
    size = 0
    try:
        for line, record in records:
            if isinstance(record, Bad):
                drops.append(Drop(len(documents), line, record))
                if not skip:
                    break
            else:
                documents.append(record)
                lines.append(line)
            size += len(record) + 64  # the objects' own size, which bounds a run of empty ones
            if size >= blocks.BLOCK_BYTES:
                yield Batch(_joined(documents), np.array(lines, np.int64), drops)
                documents, lines, drops, size = [], [], [], 0
    except Unreadable:  # what came before it may hold an earlier error, or fill the budget
        yield Batch(_joined(documents), np.array(lines, np.int64), drops)
        raise
    yield Batch(_joined(documents), np.array(lines, np.int64), drops)


def _joined(documents: Sequence[bytes]) -> Texts:
    sizes = np.fromiter(map(len, documents), np.int64, len(documents))
    ends = sizes.cumsum()
    return Texts(np.frombuffer(b"".join(documents), np.uint8), ends - sizes, ends)


def without(batch: Batch, bad: dict[int, tuple[int, Bad]]) -> Batch:
    """Drop some documents of a batch; `bad` gives each one's line and fault by its index."""
    if not bad:
        return batch
    kept = np.delete(np.arange(len(batch.texts)), list(bad))
    drops = [Drop(index - gone, *bad[index]) for gone, index in enumerate(sorted(bad))]
    return batch._replace(texts=batch.texts.take(kept), lines=batch.lines[kept], drops=drops)


def invalid_documents(texts: Texts, skip: bool) -> Iterator[tuple[int, int]]:
    """(index, offset in `texts.data`) of each document that is not UTF-8, or of the first."""
    for index, view in enumerate(texts.views()):
        try:
            str(view, "utf-8")
        except UnicodeDecodeError as error:
            yield index, int(texts.starts[index]) + error.start
            if not skip:
                return
