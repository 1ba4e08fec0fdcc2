"""`corpus-pipeline diff`."""

import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_json, table, visible
from corpus_pipeline.units import counted, show_number

Pairs = dict[str, tuple[Any, Any]]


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
    from corpus_pipeline.engine.runs import compare as audit
    from corpus_pipeline.engine.runs.manifest import read_manifest

    old, new = read_manifest(first), read_manifest(second)
    before, after = _facts(first, old), _facts(second, new)
    sections = {name: _differing(before[name], after[name]) for name in before}
    states = audit.compare_artifacts(old, new)
    inputs = list(audit.changed_inputs(old, new))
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


def _facts(folder: Path, manifest: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    from corpus_pipeline.engine.runs.manifest import read_metrics

    settings = {
        name: {"kind": stage["kind"]} | stage["reads"] | stage["settings"]
        for name, stage in manifest["stages"].items()
    }
    by_stage = {"settings": settings, "metrics": read_metrics(folder, dict(manifest))}
    flat = {
        section: {f"{name}.{k}": v for name, values in stages.items() for k, v in values.items()}
        for section, stages in by_stage.items()
    }
    verdicts: dict[str, str] = {}
    for check in sorted(manifest["checks"], key=lambda check: not check["passed"]):
        verdicts[check["metric"]] = "passed" if check["passed"] else "failed"
    return {
        **flat,
        "checks": verdicts,
        "run": {"status": manifest["status"], **manifest["versions"]},
    }


def _differing(before: Mapping[str, Any], after: Mapping[str, Any]) -> Pairs:
    pairs = {key: (before.get(key), after.get(key)) for key in {**before, **after}}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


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
