"""The one loop that reads a corpus: it plans units, has them read, and adds up their summaries.

The caller decides where the units are read, and what becomes of their batches.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats.batches import CUT, ERROR, WARNING, Problem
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

    def read(self, run: Run, max_bytes: int | None = None) -> Generator[tuple[ReadTask, int, Any]]:
        """Yield each unit's task, the number of lines before it in its file, and its value.

        With a budget, units are read in rounds that are just large enough to fill what is left.
        The unit that fills it is read again if it did not know how much was left, so that what
        lies past the budget has no effect.
        """
        plan, total, left = plan_units(self.files, self.options), self.summary, max_bytes
        while units := list(_enough(plan, left)):
            tasks = [ReadTask(unit, self.options, left) for unit in units]
            tasks[0] = tasks[0]._replace(is_first=not total.files_read)
            with closing(run(tasks)) as results:
                for task, (value, summary) in zip(tasks, results, strict=True):
                    if left and left != task.max_bytes and summary.counts["bytes"] >= left:
                        plan = iter([task.unit])
                        break
                    lines_before = total.line_ends if task.unit.window else 0
                    total.add(summary, task.unit.first_file, lines_before)
                    yield task, lines_before, value
                    if error := total.first.get(ERROR):
                        skip = f". {error.remedy}, or {self._how_to_skip}." if error.is_drop else ""
                        raise InputError(self.describe(error) + skip)
                    if total.lacks_text_field and task.is_large:
                        self._fail(
                            f"None of the first {MAX_LEADING_DROPS:,} records has text there"
                        )
                    if left and (left := left - summary.counts["bytes"]) <= 0:
                        return

    def describe(self, problem: Problem) -> str:
        line = f":{problem.line}" if problem.line else ""
        return f"{self.files[problem.file].shown}{line}: {problem.message}"

    def _fail(self, finding: str) -> None:
        drop = self.summary.first[DROPPED]
        raise InputError(f"{self.describe(drop)}. {finding}. {drop.remedy}.")

    def check(self) -> None:
        """Raise if the whole corpus shows that a setting is wrong."""
        counts = self.summary.counts
        if self.summary.dropped and not counts["documents"]:
            self._fail("Every record was dropped")
        absent = [name for name in self.options.keep_fields if not counts[f"kept {name}"]]
        if absent and counts["documents"]:
            raise InputError(
                f"{self.files[0].shown}: no record has the field {listed(map(repr, absent))}. "
                "Correct it in keep_fields, or remove it. A folder such as lang=hi gives a field "
                "only if it lies below path."
            )

    def warnings(self) -> Iterator[str]:
        """Yield the parsers' warnings, and those of settings that found nothing."""
        options, summary, metrics = self.options, self.summary, self.metrics()
        for first in (first for first in summary.first.values() if first.reason == WARNING):
            count = summary.counts[first.message]
            others = f" and {count - 1:,} more" if count > 1 else ""
            yield f"{self.files[first.file].name}:{first.line}{others}: {first.message}"
        for number, name in enumerate(options.text_fields):
            if files := [f for f, used in summary.used_fields.items() if not used >> number & 1]:
                yield f"{listed(files)}: no record has any text in {name!r}. Check text_field."
        if without_text := metrics.get("items_without_text"):
            yield (
                f"{without_text:,} of {summary.counts['items']:,} turns or other list items have "
                f"no text in {options.text_names}, and add nothing to their documents. If they are "
                "tool calls that belong in the corpus, add their path to text_field."
            )
        if metrics[CUT]:
            yield (
                "Text of over 16 MiB is too large for one document, and was cut at line ends "
                f"(cuts: {metrics[CUT]:,}). Set document_per or separator to choose the boundaries."
            )

    def metrics(self) -> dict[str, int]:
        counts, dropped = self.summary.counts, self.summary.dropped
        metrics = {CUT: counts[CUT], DROPPED: sum(dropped.values())}
        metrics |= {f"{DROPPED}.{reason}": count for reason, count in dropped.items()}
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
