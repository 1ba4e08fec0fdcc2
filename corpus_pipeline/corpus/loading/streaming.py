"""Passing every document of some files through a function, on all cores, storing nothing."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from corpus_pipeline import progress
from corpus_pipeline.corpus.loading.reading import Documents, PieceReader
from corpus_pipeline.corpus.loading.units import ReadUnit
from corpus_pipeline.corpus.sources.files import ReadOptions
from corpus_pipeline.corpus.texts import Texts


class Threads(Protocol):
    """An ordered, bounded map; the engine's `ThreadExecutor`."""

    workers: int

    def __init__(self, workers: int) -> None: ...

    def map(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> Generator[Any]: ...


class Visit(NamedTuple):
    piece: int
    first: int  # the place of the first of these documents in their piece
    texts: Texts
    place: Callable[[int], str]  # names a document, for a message


class Stream:
    """`how_to_skip` ends the message about a bad record."""

    def __init__(
        self, pieces: Sequence[ReadUnit], options: ReadOptions, threads: Threads, how_to_skip: str
    ) -> None:
        self.pieces, self._options, self._threads = pieces, options, threads
        self._how_to_skip = how_to_skip
        self._likely_bytes = sum(piece.likely_bytes for piece in pieces) or 1
        self.dropped: Counter[str] = Counter()
        self.first_drop = ""
        self.cuts = 0

    def visit(self, work: Callable[[Visit], Any], advance: Callable[[int], None]) -> Iterator[Any]:
        """What `work` gives for each batch, in order. `advance` hears of bytes read from disk."""
        self.dropped, self.first_drop, self.cuts = Counter(), "", 0
        lines_before, stopped = 0, False

        def read(index: int) -> tuple[PieceReader, list[Any]]:
            left = self.pieces[index].size

            def step(amount: int) -> None:
                nonlocal left
                if stopped:
                    raise InterruptedError
                advance(min(amount, left))
                left -= min(amount, left)

            with progress.listening(step):
                result = self._read(index, work)
            step(left)
            return result

        with closing(self._threads.map(read, range(len(self.pieces)))) as results:
            try:
                for reader, batches in results:
                    lines_before = lines_before if reader.piece.window else 0
                    if reader.fault:
                        raise reader.fault.error(reader.piece, lines_before, self._how_to_skip)
                    for value, notes in batches:
                        self._note(reader.piece, notes, lines_before)
                        yield value
                    lines_before += reader.line_ends
            finally:
                stopped = True

    def _read(self, index: int, work: Callable[[Visit], Any]) -> tuple[PieceReader, list[Any]]:
        reader = PieceReader(self.pieces[index], self._options)

        def placed() -> Iterator[tuple[int, Documents]]:
            first = 0
            for documents in reader:
                yield first, documents
                first += len(documents.texts)

        def visit(task: tuple[int, Documents]) -> tuple[Any, _Notes]:
            first, documents = task
            value = work(
                Visit(index, first, documents.texts, lambda i: self._place(index, documents, i))
            )
            reasons = Counter(drop.bad.reason for _, drop in documents.drops)
            return value, _Notes(reasons, documents.drops[:1], len(documents.cuts))

        # One long archive is read by one thread, but all of them can work on what it holds.
        helpers = round(self._threads.workers * reader.piece.likely_bytes / self._likely_bytes)
        spread = type(self._threads)(helpers).map if helpers > 1 else map
        return reader, list(spread(visit, placed()))

    def _note(self, piece: ReadUnit, notes: "_Notes", lines_before: int) -> None:
        self.dropped += notes.reasons
        self.cuts += notes.cuts
        for file, drop in () if self.first_drop else notes.first_drops:
            place = f"{piece.files[file].shown}:{drop.line + lines_before}"
            self.first_drop = f"{place}: {drop.bad.problem}"

    def _place(self, index: int, documents: Documents, document: int) -> str:
        """Slow in the middle of a file, since it has to count the lines before the piece."""
        lines = documents.origins.lines
        for earlier in self.pieces[index - (self.pieces[index].window or 0) : index]:
            reader = PieceReader(earlier, self._options)
            list(reader)
            lines = lines + reader.line_ends
        names = [file.shown for file in self.pieces[index].files]
        return replace(documents.origins, names=names, lines=lines).place(document)


class _Notes(NamedTuple):
    reasons: Counter[str]
    first_drops: Sequence[Any]
    cuts: int
