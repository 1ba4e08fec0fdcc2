"""The reader driver: `read_unit` is the parallel map, and `Totals` is the ordered reduce.

A worker that starts in the middle of a file does not know its line numbers. So it returns its
error instead of raising it, and `Totals`, which has seen the units before, adds the offset.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats.batches import Drop
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.reading import (
    MAX_LEADING_DROPS,
    Documents,
    Findings,
    ReadError,
    ReadTask,
    UnitReader,
    has_wrong_text_field,
)
from corpus_pipeline.reading.loading.units import ReadUnit
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.units import listed


class UnitResult(NamedTuple):
    """What reading one unit produced. It survives a round trip through JSON."""

    values: list[Any]  # the consumer's, one for each batch
    error: ReadError | None
    line_ends: int
    files_read: int
    extent: int | None  # how many bytes of the last file were read; None for all of them
    findings: Findings


def read_unit(
    task: ReadTask, consume: Callable[[Documents], Any], spread: Callable[..., Iterable[Any]] = map
) -> UnitResult:
    """Call `consume` on each batch of a unit. `spread` may be a parallel, ordered map."""
    reader = UnitReader(task)
    values = list(spread(consume, reader))
    ending = reader.error, reader.line_ends, reader.files_read, reader.extent
    return UnitResult(values, *ending, reader.findings())


class BatchSummary(NamedTuple):
    documents: int
    dropped: Counter[str]  # by reason
    first_drops: Sequence[Drop]
    cuts: int

    @classmethod
    def of(cls, documents: int, drops: Sequence[Drop], cuts: Sequence[int]) -> "BatchSummary":
        return cls(documents, Counter(drop.reason for drop in drops), drops[:1], len(cuts))


class Totals:
    """Adds up units' results in source order. `how_to_skip` ends a bad record's message."""

    def __init__(self, options: ReadOptions, how_to_skip: str) -> None:
        self._options, self._how_to_skip = options, how_to_skip
        self.files: dict[SourceFile, None] = {}  # those that were read, in order
        self.extent: int | None = None
        self.lines_before = 0  # in the current unit's file
        self.dropped: Counter[str] = Counter()
        self.first_drop = self.first_remedy = ""
        self.documents = self.cuts = 0
        self._used_fields: set[str] = set()
        self._kept_fields: set[str] = set()
        self._text_bytes: Counter[str] = Counter()  # by the name of a file of records
        self._doubts: dict[str, tuple[str, int]] = {}  # each message's first place and count

    def values(self, unit: ReadUnit, result: UnitResult) -> Iterator[Any]:
        """Yield a unit's values, then raise its error. A caller that stops early never sees it."""
        self.lines_before = self.lines_before if unit.window else 0
        self.files |= dict.fromkeys(unit.files[: result.files_read])
        self.extent = result.extent
        self._note(unit, Findings(*result.findings))
        yield from result.values
        if result.error:
            file, line, message, skippable = result.error
            ending = f", or {self._how_to_skip}." if skippable else ""
            raise InputError(f"{self._place(unit, file, line)}: {message}{ending}")
        if has_wrong_text_field(unit, self.documents, self.dropped):
            self._fail(f"None of the first {MAX_LEADING_DROPS:,} records has text there")
        self.lines_before += result.line_ends

    def add(self, unit: ReadUnit, batch: BatchSummary) -> None:
        self.documents += batch.documents
        self.dropped += batch.dropped
        self.cuts += batch.cuts
        for drop in () if self.first_drop else batch.first_drops:
            self.first_drop = f"{self._place(unit, drop.file, drop.line)}: {drop.problem}"
            self.first_remedy = drop.remedy

    def _note(self, unit: ReadUnit, findings: Findings) -> None:
        self._used_fields.update(findings.used_fields)
        self._kept_fields.update(findings.kept_fields)
        self._text_bytes.update({unit.files[file].name: size for file, size in findings.text_bytes})
        for message, file, line, count in findings.doubts:
            place, before = self._doubts.get(message, (f"{unit.files[file].name}:{line}", 0))
            self._doubts[message] = place, before + count

    def _place(self, unit: ReadUnit, file: int, line: int) -> str:
        return unit.files[file].shown + (f":{line + self.lines_before}" if line else "")

    def _fail(self, finding: str) -> None:
        raise InputError(f"{self.first_drop}. {finding}. {self.first_remedy}.")

    def check(self) -> None:
        """Raise if the whole corpus shows that a setting is wrong."""
        if self.dropped and not self.documents:
            self._fail("Every record was dropped")
        absent = [name for name in self._options.keep_fields if name not in self._kept_fields]
        if absent and self.documents:
            raise InputError(
                f"{next(iter(self.files)).shown}: no record has the field "
                f"{listed(map(repr, absent))}. Correct it in keep_fields, or remove it."
            )

    def warnings(self) -> Iterator[str]:
        """The parsers' guesses, and settings that found nothing. They name files, but no folder."""
        options = self._options
        for message, (place, count) in self._doubts.items():
            yield f"{place}{f' and {count - 1:,} more' if count > 1 else ''}: {message}"
        if empty := [name for name, size in self._text_bytes.items() if not size]:
            problem = f"the {options.text_names} field is empty in every record"
            yield f"{listed(empty)}: {problem}. Check text_field."
        unused = [name for name in options.text_fields if name not in self._used_fields]
        if unused and self._used_fields:
            yield f"No record has any text in {listed(map(repr, unused))}. Check text_field."
        if self.cuts:
            yield (
                "Text of over 16 MiB is too large for one document, and was cut at line ends "
                f"(cuts: {self.cuts:,}). Set document_per or separator to choose the boundaries."
            )

    def metrics(self) -> dict[str, int]:
        reasons = {f"dropped.{reason}": count for reason, count in sorted(self.dropped.items())}
        return {"cut": self.cuts, "dropped": self.dropped.total(), **reasons}
