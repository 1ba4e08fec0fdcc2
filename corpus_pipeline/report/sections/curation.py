"""What stages found by comparing documents: near duplicates, repeated lines and test leaks.

Like the rest of the report, these tables name no files. The stages' own artifacts do.
"""

from collections.abc import Mapping
from typing import Any

from corpus_pipeline.report.blocks import Bar, Cell, Section, Table
from corpus_pipeline.report.figures.differences import side_by_side
from corpus_pipeline.report.formats import show_share
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.units import counted, show_bytes, show_number

_GROUPS, _LINES, _ITEMS = 5, 15, 10
_QUOTED_CHARACTERS = 240


def near_duplicates(summary: Summary) -> Section:
    return Section("Near duplicates", map(_groups, summary.offering("duplicate_groups")))


def repeated_lines(summary: Summary) -> Section:
    return Section("Repeated lines", map(_lines, summary.offering("repeated_lines")))


def leaks(summary: Summary) -> Section:
    stages = summary.offering("leaks")
    return Section("Test leaks", (make(stage) for stage in stages for make in (_test_sets, _items)))


def _groups(stage: StageSummary) -> Table:
    rows = []
    for group in stage.profile["duplicate_groups"][:_GROUPS]:
        pair = group["first"], group["second"]
        excerpts = side_by_side(pair[0]["text"], pair[1]["text"])
        quotes = [
            Cell(text, _place(document), "half", changes)
            for document, (text, changes) in zip(pair, excerpts, strict=True)
        ]
        similarity = f"similarity about {group['similarity']:.2f}"
        rows.append([Cell(counted(group["duplicates"], "duplicate"), similarity), *quotes])
    note = (
        f"{_dropped(stage)}, in {counted(stage.metrics['groups'] or 0, 'group')}. "
        "Its `duplicate_groups.json` has the largest, and its `dropped.jsonl` every match."
    )
    header = ["Group", "First in the group", "First duplicate, with the differences marked"]
    title = f"Largest groups in `{stage.name}`"
    return Table(title, header, rows, note, text_columns=3, quotes_text=True)


def _lines(stage: StageSummary) -> Table:
    metrics = {key: value or 0 for key, value in stage.metrics.items()}
    rows = [
        [_count_of(line["documents"], metrics["input_documents"]), _quote(line["text"])]
        for line in stage.profile["repeated_lines"][:_LINES]
    ]
    note = (
        f"The stage `{stage.name}` found {counted(metrics['repeated_lines'], 'repeated line')}. "
        f"It removed {show_bytes(metrics['removed_bytes'])} from "
        f"{counted(metrics['changed_documents'], 'document')}, and dropped "
        f"{metrics['dropped']:,} that had no letter left. "
        "Its `repeated_lines.json` has the commonest."
    )
    title = f"Commonest lines removed by `{stage.name}`"
    return Table(title, ["Documents", "Line"], rows, note, text_columns=2, quotes_text=True)


def _test_sets(stage: StageSummary) -> Table:
    rows: list[list[Cell | str]] = []
    for name, counts in stage.profile["leaks"]["corpora"].items():
        items, leaked = counts["items"], counts["leaked"]
        share = Cell(show_share(leaked / items if items else None), style="loss" if leaked else "")
        rows.append(
            [name, show_number(items), show_number(leaked), share, Cell(bar=Bar(leaked, items))]
        )
    header = ["Test set", "Items", "Leaked", "Share", ""]
    return Table(f"Test sets of `{stage.name}`", header, rows, f"{_dropped(stage)}.")


def _items(stage: StageSummary) -> Table:
    rows = [
        [_count_of(item["ngrams_found"], item["ngrams"]), _quote(item["text"], _place(item))]
        for item in stage.profile["leaks"]["worst"][:_ITEMS]
    ]
    note = (
        f"The `leaked_items.jsonl` of `{stage.name}` has the file and line of every leaked item, "
        "and of the first document that quotes it."
    )
    title, header = f"Worst leaks found by `{stage.name}`", ["N-grams found", "Test item"]
    return Table(title, header, rows, note, text_columns=2, quotes_text=True)


def _dropped(stage: StageSummary) -> str:
    dropped, documents = stage.metrics["dropped"] or 0, stage.metrics["input_documents"] or 0
    share = show_share(dropped / documents if documents else None)
    total = counted(documents, "document")
    return f"The stage `{stage.name}` dropped {dropped:,} of {total} ({share})"


def _count_of(count: float, total: float) -> Cell:
    return Cell(show_number(count), f"{show_share(count / total)} of {total:,}")


def _place(document: Mapping[str, Any]) -> str:
    return f"{document['corpus']}, from line {document['line']:,} of its file"


def _quote(text: str, detail: str = "") -> Cell:
    text = " ".join(text.split())
    ending = "…" if len(text) > _QUOTED_CHARACTERS else ""
    return Cell(text[:_QUOTED_CHARACTERS] + ending, detail, changes=())
