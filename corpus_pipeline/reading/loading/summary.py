"""What reading found, apart from the documents. The summaries of units add up to a corpus's."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

from corpus_pipeline.reading.formats.batches import WARNING, Problem
from corpus_pipeline.reading.formats.options import DROP_REASONS

DROPPED = "dropped"
# A corpus that begins with this many records without the text's field has the wrong `text_field`.
MAX_LEADING_DROPS = 20_000


@dataclass
class Summary:
    # Of documents, their bytes, list items, problems by reason, warnings by message, and under
    # "kept NAME" of the records that have a field.
    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, Problem] = field(default_factory=dict)  # DROPPED, ERROR and each warning
    used_fields: dict[str, int] = field(default_factory=dict)  # for each file of records, by name
    files_read: int = 0
    line_ends: int = 0  # in the last file
    extent: int | None = None  # how many bytes of the last file were read; None for all of them

    def note(self, problem: Problem) -> None:
        key = problem.message if problem.reason == WARNING else problem.reason
        self.counts[key] += 1
        self.first.setdefault(DROPPED if problem.is_drop else key, problem)

    def add(self, later: Self, files_before: int, lines_before: int) -> None:
        """Add the summary of a unit, whose files and lines count from its own start."""
        self.counts.update(later.counts)
        for name, used in later.used_fields.items():
            self.used_fields[name] = self.used_fields.get(name, 0) | used
        for key, problem in later.first.items():
            file, line = problem.file + files_before, problem.line and problem.line + lines_before
            self.first.setdefault(key, problem._replace(file=file, line=line))
        self.files_read = files_before + later.files_read
        self.line_ends, self.extent = lines_before + later.line_ends, later.extent

    @property
    def dropped(self) -> dict[str, int]:
        """The number of bad records for each reason."""
        return {name: self.counts[name] for name in sorted(DROP_REASONS) if self.counts[name]}

    @property
    def lacks_text_field(self) -> bool:
        missing = self.counts["missing_text"] + self.counts["not_a_string"]
        return missing >= MAX_LEADING_DROPS and not self.counts["documents"]

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        """Restore a summary from its `vars`."""
        first = {key: Problem(*row) for key, row in value["first"].items()}
        return replace(cls(**value), counts=Counter(value["counts"]), first=first)
