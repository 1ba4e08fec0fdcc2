"""The one loop that reads a corpus: it plans units, has them read, and adds up their summaries.

The caller decides where the units are read, and what becomes of their batches.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats.batches import CUT, ERROR, Problem
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.reading import ReadTask
from corpus_pipeline.reading.loading.summary import DROPPED, MAX_LEADING_DROPS, Summary
from corpus_pipeline.reading.loading.units import ReadUnit, plan_units
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.units import listed

# Yields, for each task in order, what it made of the unit's batches and the unit's summary.
Run = Callable[[list[ReadTask]], Generator[tuple[Any, Summary]]]


class Driver:
    """Reads some files once. `how_to_skip` ends the message for a bad record."""

    def __init__(self, files: Sequence[SourceFile], options: ReadOptions, how_to_skip: str) -> None:
        self.files, self.options, self._how_to_skip = files, options, how_to_skip
        self.summary = Summary()

    def read(
        self, run: Run, bytes_left: Callable[[], int | None] = lambda: None
    ) -> Generator[tuple[ReadTask, int, Any]]:
        """Yield each unit's task, the number of lines before it in its file, and its value.

        With a budget, units are read in rounds that are just large enough to fill what is left.
        What lies past the budget counts as never read, so an error there is not raised.
        """
        plan, total = plan_units(self.files, self.options), self.summary
        while units := list(_enough(plan, bytes_left())):
            tasks = [ReadTask(unit, self.options, bytes_left()) for unit in units]
            tasks[0] = tasks[0]._replace(is_first=not total.files_read)
            with closing(run(tasks)) as results:
                for task, (value, summary) in zip(tasks, results, strict=True):
                    lines_before = total.line_ends if task.unit.window else 0
                    total.add(summary, task.unit.first_file, lines_before)
                    yield task, lines_before, value
                    if bytes_left() == 0:
                        return
                    if error := total.first.get(ERROR):
                        skip = f". {error.remedy}, or {self._how_to_skip}." if error.is_drop else ""
                        raise InputError(self.describe(error) + skip)
                    if total.lacks_text_field and task.is_large:
                        self._fail(
                            f"None of the first {MAX_LEADING_DROPS:,} records has text there"
                        )

    def describe(self, problem: Problem) -> str:
        line = f":{problem.line}" if problem.line else ""
        return f"{self.files[problem.file].shown}{line}: {problem.message}"

    def _fail(self, finding: str) -> None:
        drop = self.summary.first[DROPPED]
        raise InputError(f"{self.describe(drop)}. {finding}. {drop.remedy}.")

    def check(self) -> None:
        """Raise if the whole corpus shows that a setting is wrong."""
        documents = self.summary.metrics["documents"]
        if self.summary.dropped and not documents:
            self._fail("Every record was dropped")
        absent = [name for name in self.options.keep_fields if not self.summary.kept_fields[name]]
        if absent and documents:
            raise InputError(
                f"{self.files[0].shown}: no record has the field {listed(map(repr, absent))}. "
                "Correct it in keep_fields, or remove it. A folder such as lang=hi gives a field "
                "only if it lies below path."
            )

    def warnings(self) -> Iterator[str]:
        """Yield the parsers' warnings, and those of settings that found nothing."""
        options, summary, metrics = self.options, self.summary, self.metrics()
        for message, count in summary.warnings.items():
            first, others = summary.first[message], f" and {count - 1:,} more" if count > 1 else ""
            yield f"{self.files[first.file].name}:{first.line}{others}: {message}"
        if empty := [name for name, size in summary.text_bytes.items() if not size]:
            problem = f"the {options.text_names} field is empty in every record"
            yield f"{listed(empty)}: {problem}. Check text_field."
        unused = [name for name in options.text_fields if name not in summary.used_fields]
        if unused and summary.used_fields:
            yield f"No record has any text in {listed(map(repr, unused))}. Check text_field."
        for number, name in enumerate(options.text_fields if summary.fields_by_file else ()):
            files = (file for file, size in summary.text_bytes.items() if size)
            lacking = [file for file in files if not summary.fields_by_file[f"{number} {file}"]]
            if lacking and name not in unused:
                yield (
                    f"{listed(lacking)}: no record has any text in {name!r}, unlike in other "
                    "files. If it has another name there, add that to text_field."
                )
        if without_text := metrics.get("items_without_text"):
            yield (
                f"{without_text:,} of {summary.metrics['items']:,} turns or other list items have "
                f"no text in {options.text_names}, and add nothing to their documents. If they are "
                "tool calls that belong in the corpus, add their path to text_field."
            )
        if metrics[CUT]:
            yield (
                "Text of over 16 MiB is too large for one document, and was cut at line ends "
                f"(cuts: {metrics[CUT]:,}). Set document_per or separator to choose the boundaries."
            )

    def metrics(self) -> dict[str, int]:
        counts, dropped = self.summary.metrics, self.summary.dropped
        metrics = {CUT: counts[CUT], DROPPED: sum(dropped.values())}
        metrics |= {f"{DROPPED}.{reason}": dropped[reason] for reason in sorted(dropped)}
        if counts["items"]:
            metrics["items_without_text"] = counts["items"] - counts["items_with_text"]
        return metrics


def _enough(units: Iterable[ReadUnit], wanted: int | None) -> Iterator[ReadUnit]:
    likely = 0
    for unit in units:
        yield unit
        likely += unit.likely_bytes
        if wanted is not None and likely >= wanted:
            return
