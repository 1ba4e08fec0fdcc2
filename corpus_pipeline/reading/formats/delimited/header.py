"""Finding a CSV or TSV file's header, delimiter and columns from its first lines."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from corpus_pipeline.reading.formats.batches import quoted_names
from corpus_pipeline.reading.formats.options import Quoting, ReadOptions
from corpus_pipeline.reading.sources.files import Unreadable

HEADER_LINES = 30  # how far down a header is looked for

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_DELIMITER_HINT = re.compile(r"sep=.\s*")  # Excel's first line
_SET_COLUMNS = "If the table has no header, set columns"


class Dialect(NamedTuple):
    delimiter: str
    quoting: Quoting | None
    spaced: bool = True  # a space follows each delimiter

    @classmethod
    def of(cls, line: str, delimiter: str, quoting: Quoting | None) -> "Dialect":
        return cls(delimiter, quoting, 0 < line.count(delimiter) == line.count(f"{delimiter} "))

    def rows(self, lines: Iterable[str], strict: bool = False) -> Any:
        if self.quoting == "backslash":
            # `csv` would remove every backslash, also that of C:\temp or \n.
            others = re.compile(rf'(\\[\\"\r\n{re.escape(self.delimiter)}])|\\')
            lines = (others.sub(lambda match: match[1] or r"\\", line) for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quoting == "backslash" else None,
            strict=strict,
        )

    def cells(self, line: str) -> list[str]:
        """Return the trimmed cells of one line, which need not be a valid row."""
        return [cell.strip() for cell in next(self._replace(spaced=True).rows([line]), [])]


class Header(NamedTuple):
    line: int  # the rows start after this line
    dialect: Dialect
    names: list[str]
    warning: str = ""  # if the choice of this line may be wrong

    def columns(self, fields: Sequence[str]) -> list[int | None]:
        """Return the column with each name, or else with it in another letter case, if any."""
        found: list[int | None] = []
        for field in fields:
            same = [i for i, name in enumerate(self.names) if name == field]
            same = same or [i for i, name in enumerate(self.names) if name.lower() == field.lower()]
            if len(same) > 1:
                raise Unreadable(
                    f"{len(same)} columns are called {field!r}. Rename one.", self.line
                )
            found.append(same[0] if same else None)
        return found


def find_header(head: list[str], usual_delimiter: str, options: ReadOptions) -> Header:
    """Find the first line that names a text column and has no row of the table above it."""
    delimiters = dict.fromkeys([usual_delimiter, ",", ";", "\t", "|"])
    filled = [
        (number, line)
        for number, line in enumerate(head, 1)
        if line.strip() and not _DELIMITER_HINT.fullmatch(line)
    ] or [(1, head[0])]
    first_number, first = filled[0]
    dialects = [Dialect.of(first, delimiter, options.quoting) for delimiter in delimiters]
    if options.columns:
        return _without_header(first_number, first, dialects, options)
    widest = max(dialects, key=lambda dialect: len(dialect.cells(first)))
    wanted = {field.lower() for field in options.text_fields}
    for number, line in filled:
        for dialect in (Dialect.of(line, delimiter, options.quoting) for delimiter in delimiters):
            names = dialect.cells(line)
            if wanted.isdisjoint(map(str.lower, names)):
                continue
            if _follows_a_row(head[first_number - 1 : number - 1], names, dialect, widest):
                continue
            warning = ""
            if number > first_number:
                guess = "this line was taken as the header, and the lines above it were skipped"
                warning = f"{guess} as a title. {_SET_COLUMNS}."
            elif any(map(_NUMBER.fullmatch, names)):
                warning = f"the header has a number for a name. {_SET_COLUMNS}."
            return Header(number, dialect, names, warning)
    raise Unreadable(
        f"no column is called {options.text_names} (the first row has "
        f"{quoted_names(widest.cells(first))}). Set text_field. {_SET_COLUMNS}.",
        first_number,
    )


def _follows_a_row(above: list[str], names: list[str], *dialects: Dialect) -> bool:
    """Whether a line above is too wide for a title, which makes `names` a row of data.

    A title may still be that wide if it is prose with commas, or if an empty row sets it apart.
    """
    width = max(sum(map(bool, names)), 2)
    is_set_apart = above and not any(dialects[0].cells(above[-1]))
    if is_set_apart and not any(map(_NUMBER.fullmatch, names)):
        return False
    return any(
        sum(map(bool, dialect.cells(line))) >= width
        and (dialects[0].spaced or not Dialect.of(line, *dialect[:2]).spaced)
        for line in above
        for dialect in dialects
    )


def _without_header(
    number: int, first: str, dialects: list[Dialect], options: ReadOptions
) -> Header:
    """Make a header from `columns`, with a delimiter that gives the first row as many cells."""
    names = list(options.columns)
    dialect = next((d for d in dialects if len(d.cells(first)) == len(names) > 1), dialects[0])
    # One row says too little: its text may just begin with a space.
    dialect = dialect._replace(spaced=dialect.spaced and len(names) > 2)
    if [cell.lower() for cell in dialect.cells(first)] == [name.lower() for name in names]:
        warning = "the first row repeats columns, and was skipped as a header. Remove columns."
        return Header(number, dialect, names, warning)
    return Header(number - 1, dialect, names)
