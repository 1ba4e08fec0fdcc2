"""`corpus-pipeline diff`."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_json, table, visible
from corpus_pipeline.units import counted, show_number


class OutputFormat(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def command(
    first: options.RunFolder,
    second: options.RunFolder,
    form: Annotated[
        OutputFormat, typer.Option("--format", help="How to print it.")
    ] = OutputFormat.TEXT,
    as_json: options.AsJson = False,
) -> None:
    """Show the settings and metrics that differ between two runs."""
    from corpus_pipeline.engine.runs.compare import compare_runs

    found = compare_runs(first, second)
    sections = {name: pairs for name, pairs in found.changes.items() if name != "revisions"}
    states = found.files
    inputs = found.inputs + found.other_documents
    if as_json or form is OutputFormat.JSON:
        print_json(
            {"runs": [str(first), str(second)], **sections, "inputs": inputs, "files": states}
        )
        return
    markdown = form is OutputFormat.MARKDOWN
    for name, pairs in sections.items():
        if pairs:
            rows = [[name, str(first), str(second), "change" * (name == "metrics")]]
            rows += [_row(name, key, *pair) for key, pair in pairs.items()]
            print(_markdown_table(rows) if markdown else table(rows), end="\n\n")
    for line in inputs:
        print(f"- {_code(line)}\n" if markdown else visible(line))
    if not any(sections.values()):
        print("Settings and metrics are the same.")
    same = list(states.values()).count("identical")
    print(f"{same:,} of {counted(len(states), 'artifact')} are identical.")


def _row(section: str, key: str, old: Any, new: Any) -> list[str]:
    from corpus_pipeline.engine.plan.explanations import show_setting

    if section != "metrics":
        return [key, show_setting(old), show_setting(new), ""]
    shown = [show_number(old), show_number(new)]
    change = f"{100 * (new - old) / abs(old):+,.3g}%" if old and new is not None else ""
    if "e+" in change:
        change = f"{(new - old) / abs(old):+,.0%}"
    return [key, *(shown if shown[0] != shown[1] else map(repr, (old, new))), change]


def _markdown_table(rows: list[list[str]]) -> str:
    width = 4 if rows[0][3] else 3
    cells = [[_code(cell).replace("|", r"\|") for cell in row[:width]] for row in rows]
    cells.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _code(text: str) -> str:
    """A code span, in which nothing is markup. Plain words and numbers need none."""
    text = visible(text)
    if re.fullmatch(r"[a-z]*|[-+\d.,%]+", text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
