"""What reading found, apart from the documents. The summaries of units add up to a corpus's."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from corpus_pipeline.reading.formats.batches import WARNING, Problem

DROPPED = "dropped"
# A corpus that begins with this many records without the text's field has the wrong `text_field`.
MAX_LEADING_DROPS = 20_000


@dataclass
class Summary:
    metrics: Counter[str] = field(default_factory=Counter)
    used_fields: Counter[str] = field(default_factory=Counter)  # the text fields with any text
    kept_fields: Counter[str] = field(default_factory=Counter)  # those that any record had
    text_bytes: Counter[str] = field(default_factory=Counter)  # by the name of a file of records
    # With several text fields, "1 a.csv" is there if the second has any text in that file.
    fields_by_file: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)  # by message
    first: dict[str, Problem] = field(default_factory=dict)  # DROPPED, ERROR and each warning
    files_read: int = 0
    line_ends: int = 0  # in the last file
    extent: int | None = None  # how many bytes of the last file were read; None for all of them

    def note(self, problem: Problem, count: int = 1) -> None:
        if problem.reason == WARNING:
            self.warnings[problem.message] += count
            self.first.setdefault(problem.message, problem)
        elif problem.is_drop:
            self.metrics[f"{DROPPED}.{problem.reason}"] += count
            self.first.setdefault(DROPPED, problem)
        else:
            self.metrics[problem.reason] += count

    def add(self, later: Self, files_before: int, lines_before: int) -> None:
        """Add the summary of a unit, whose files and lines count from its own start."""
        for name, value in vars(self).items():
            if isinstance(value, Counter):
                value.update(getattr(later, name))
        for key, problem in later.first.items():
            line = problem.line and problem.line + lines_before
            self.first.setdefault(
                key, problem._replace(file=problem.file + files_before, line=line)
            )
        self.files_read = files_before + later.files_read
        self.line_ends, self.extent = lines_before + later.line_ends, later.extent

    @property
    def dropped(self) -> dict[str, int]:
        """The number of bad records for each reason."""
        counts = (item for item in self.metrics.items() if item[0].startswith(DROPPED))
        return {name.partition(".")[2]: count for name, count in counts if count}

    @property
    def lacks_text_field(self) -> bool:
        missing = self.metrics["dropped.missing_text"] + self.metrics["dropped.not_a_string"]
        return missing >= MAX_LEADING_DROPS and not self.metrics["documents"]

    def to_json(self) -> Any:
        return list(vars(self).values())

    @classmethod
    def from_json(cls, value: Any) -> Self:
        *counters, first, files_read, line_ends, extent = value
        problems = {key: Problem(*row) for key, row in first.items()}
        values: Any = *map(Counter, counters), problems, files_read, line_ends, extent
        return cls(*values)
