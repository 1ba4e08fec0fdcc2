"""The reader driver: `read_unit` is the parallel map, and `Totals` is the ordered reduce.

A worker that starts in the middle of a file does not know its line numbers. So it returns its
error instead of raising it, and `Totals`, which has seen the units before, adds the offset.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from corpus_pipeline.corpus.formats.batches import Drop
from corpus_pipeline.corpus.loading.reading import Documents, ReadError, ReadTask, UnitReader
from corpus_pipeline.corpus.loading.units import ReadUnit
from corpus_pipeline.corpus.sources.files import SourceFile
from corpus_pipeline.errors import InputError


class UnitResult(NamedTuple):
    """What reading one unit produced. It survives a round trip through JSON."""

    values: list[Any]  # the consumer's, one for each batch
    error: ReadError | None
    line_ends: int
    files_read: int
    extent: int | None  # how many bytes of the last file were read; None for all of them


def read_unit(
    task: ReadTask, consume: Callable[[Documents], Any], spread: Callable[..., Iterable[Any]] = map
) -> UnitResult:
    """Call `consume` on each batch of a unit. `spread` may be a parallel, ordered map."""
    reader = UnitReader(task)
    values = list(spread(consume, reader))
    return UnitResult(values, reader.error, reader.line_ends, reader.files_read, reader.extent)


class Losses(NamedTuple):
    """A summary of one batch's dropped records and split documents."""

    reasons: Counter[str]
    first_drops: Sequence[Drop]
    cuts: int

    @classmethod
    def of(cls, drops: Sequence[Drop], cuts: Sequence[int]) -> "Losses":
        return cls(Counter(drop.reason for drop in drops), drops[:1], len(cuts))


class Totals:
    """Adds up units' results in source order. `how_to_skip` ends a bad record's message."""

    def __init__(self, how_to_skip: str) -> None:
        self._how_to_skip = how_to_skip
        self.files: dict[SourceFile, None] = {}  # those that were read, in order
        self.extent: int | None = None
        self.lines_before = 0  # in the current unit's file
        self.dropped: Counter[str] = Counter()
        self.first_drop = ""
        self.cuts = 0

    def values(self, unit: ReadUnit, result: UnitResult) -> Iterator[Any]:
        """Yield a unit's values, then raise its error. A caller that stops early never sees it."""
        self.lines_before = self.lines_before if unit.window else 0
        self.files |= dict.fromkeys(unit.files[: result.files_read])
        self.extent = result.extent
        yield from result.values
        if result.error:
            file, line, message, skippable = result.error
            ending = f", or {self._how_to_skip}." if skippable else ""
            raise InputError(f"{self._place(unit, file, line)}: {message}{ending}")
        self.lines_before += result.line_ends

    def add(self, unit: ReadUnit, losses: Losses) -> None:
        self.dropped += losses.reasons
        self.cuts += losses.cuts
        for drop in () if self.first_drop else losses.first_drops:
            self.first_drop = f"{self._place(unit, drop.file, drop.line)}: {drop.problem}"

    def _place(self, unit: ReadUnit, file: int, line: int) -> str:
        return unit.files[file].shown + (f":{line + self.lines_before}" if line else "")

    def require_documents(self, documents: int) -> None:
        if self.dropped and not documents:
            raise InputError(f"{self.first_drop}. Every record was dropped.")

    def metrics(self) -> dict[str, int]:
        reasons = {f"dropped.{reason}": count for reason, count in sorted(self.dropped.items())}
        return {"cut": self.cuts, "dropped": self.dropped.total(), **reasons}
