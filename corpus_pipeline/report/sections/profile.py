"""What a corpus holds, field by field, and what the later filters' tests remove of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from corpus_pipeline.report.blocks import Bar, Cell, Drawing, Section, Table
from corpus_pipeline.report.figures.histograms import Histogram, histogram, show_value
from corpus_pipeline.report.formats import Column, show_share
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.report.thresholds import later_filters, thresholds_of
from corpus_pipeline.units import counted, show_bytes, show_number

_VALUES, _GROUPS, _GROUP_FIELDS, _FIELDS = 8, 20, 6, 60
_VALUE_CHARACTERS = 60
_QUANTILES = {"0.01": "1%", "0.1": "10%", "0.5": "Median", "0.9": "90%", "0.99": "99%"}
_TERMS = (
    Column("failed", "Fail it", "What this test would remove alone. A null fails every test."),
    Column("failed_only", "Fail only it", "What would come back without this test."),
    Column("dropped", "Removed so far", "By this test and those above it."),
)


class Field(NamedTuple):
    """One histogram, and for each threshold its label and the documents on its two sides."""

    name: str
    histogram: Histogram
    caption: str
    sides: Sequence[tuple[str, Mapping[str, Any]]]


def profiles(summary: Summary) -> Section:
    blocks: list[Table | Drawing | None] = []
    shown: set[str] = set()
    for stage in summary.offering("histograms"):
        filters = later_filters(summary, stage)
        blocks += [_tests(later) for later in filters if later.name not in shown]
        shown.update(later.name for later in filters)
        blocks += [_histograms(stage, filters), _quantiles(stage), *_values(stage)]
        blocks.append(_groups(stage, filters))
    return Section("Profile", blocks)


def _tests(stage: StageSummary) -> Table:
    metrics = {key: value or 0 for key, value in stage.metrics.items()}
    documents, removed = metrics["input_documents"], 0.0

    def count(number: float) -> Cell:
        return Cell(f"{show_number(number)} ({show_share(number / documents)})" if number else "0")

    rows: list[list[Cell | str]] = []
    for field, test in stage.settings["where"] if documents else ():
        failed, only = (metrics[f"{key}.where.{field}"] for key in ("failed", "failed_only"))
        removed += metrics[f"dropped.where.{field}"]
        bar = Cell(bar=Bar(failed, documents))
        rows.append([field, _rule(test), count(failed), bar, count(only), count(removed)])
    note = (
        f"In all, it dropped {metrics['dropped']:,} of {counted(documents, 'document')}, and "
        f"{show_bytes(metrics['input_bytes'] - metrics['bytes'])} of "
        f"{show_bytes(metrics['input_bytes'])}."
    )
    if by_regex := metrics.get("dropped.drop_regex"):
        note += f" Of those, {by_regex:,} passed these tests and matched `drop_regex`."
    note += f" They are the corpus `{stage.name}.dropped`."
    header = ["Field", "Keeps", _TERMS[0].label, "", *(term.label for term in _TERMS[1:])]
    title = f"What each test of `{stage.name}` removes"
    return Table(title, header, rows, note, text_columns=2, terms=_TERMS)


def _rule(test: Any) -> str:
    if isinstance(test, list):
        return ", ".join(test[:_VALUES]) + (", …" if len(test) > _VALUES else "")
    if test.keys() == {"min", "max"} and all(test.values()):
        return f"{test['min']} to {test['max']}"
    forms = {"min": "≥ {}", "max": "≤ {}", "regex": "matching {}", "in_file": "in {}"}
    parts = [form.format(test[key]) for key, form in forms.items() if test.get(key)]
    return " and ".join(parts + ([f"not ({_rule(test['not'])})"] if "not" in test else []))


def _histograms(stage: StageSummary, filters: Sequence[StageSummary]) -> Drawing | None:
    drawn = [(later, t) for later in filters for t in thresholds_of(stage, later)]
    bins, fields = stage.profile["histograms"], []
    names = dict.fromkeys([*(t.field for _, t in drawn), *bins])
    for name in _most_failed_first(names, filters)[:_FIELDS]:
        own = [(later, t) for later, t in drawn if t.field == name]
        figure = histogram(bins[name]["values"], bins[name]["documents"], [t for _, t in own])
        sides = [
            (
                line.label + (f" of `{later.name}`" if len(filters) > 1 else ""),
                later.profile.get("borderline", {}).get(threshold, {}),
            )
            for (later, threshold), line in zip(own, figure.lines, strict=True)
        ]
        testing = {later.name: later for later, _ in own}
        caption = " ".join(_failing(later, name) for later in testing.values())
        fields.append(Field(name, figure, caption, sides))
    data = {"corpus": stage.input("input"), "fields": fields, "show_value": show_value}
    return Drawing("profile.html", data) if fields else None


def _most_failed_first(fields: Iterable[str], filters: Sequence[StageSummary]) -> list[str]:
    def failed(name: str) -> float:
        return sum(later.metrics.get(f"failed.where.{name}") or 0 for later in filters)

    return sorted(fields, key=failed, reverse=True)


def _failing(stage: StageSummary, field: str) -> str:
    failed, documents = stage.metrics.get(f"failed.where.{field}"), stage.metrics["input_documents"]
    if not (failed and documents):
        return f"None fail in `{stage.name}`."
    return f"Failing in `{stage.name}`: {failed:,} ({show_share(failed / documents)})."


def _quantiles(stage: StageSummary) -> Table:
    profile = stage.profile["profile"]
    rows = [
        [
            name,
            show_value(found["min"]),
            *(show_value(found["quantiles"][share]) for share in _QUANTILES),
            show_value(found["max"]),
            show_number(found["nulls"]) if found["nulls"] else "",
        ]
        for name, found in profile["fields"].items()
        if "quantiles" in found
    ]
    note = (
        f"It has {counted(profile['documents'], 'document')} and {show_bytes(profile['bytes'])}. "
        f"The `profile.json` of `{stage.name}` has further quantiles."
    )
    header = ["Field", "Least", *_QUANTILES.values(), "Most", "Nulls"]
    return Table(f"Quantiles of `{stage.input('input')}`", header, rows, note)


def _values(stage: StageSummary) -> Iterator[Table]:
    profile = stage.profile["profile"]
    total = profile["documents"]
    for name, found in list(profile["fields"].items())[:_FIELDS]:
        if "commonest" not in found or name == profile.get("by"):
            continue
        counts = [(_label(one), one["documents"]) for one in found["commonest"][:_VALUES]]
        others = total - found["nulls"] - sum(count for _, count in counts)
        counts += [(_label({}), others), (_label({"value": None}), found["nulls"])]
        rows: list[list[Cell | str]] = [
            [label, show_number(count), show_share(count / total), Cell(bar=Bar(count, total))]
            for label, count in counts
            if count
        ]
        title = f"Commonest values of `{name}` in `{stage.input('input')}`"
        note = f"The `profile.json` of `{stage.name}` lists the commonest values of `{name}`."
        yield Table(title, ["Value", "Documents", "Share", ""], rows, note, quotes_text=True)


def _groups(stage: StageSummary, filters: Sequence[StageSummary]) -> Table | None:
    """Show the medians of the fields whose tests remove most: one group may bear the loss."""
    profile = stage.profile["profile"]
    if "groups" not in profile:
        return None

    numeric = [name for name in stage.profile["histograms"] if name != profile["by"]]
    names = _most_failed_first(numeric, filters)[:_GROUP_FIELDS]
    rows: list[list[Cell | str]] = []
    for group in profile["groups"][:_GROUPS]:
        share = show_share(group["documents"] / profile["documents"])
        quantiles = (group["fields"][name].get("quantiles") for name in names)
        medians = (show_value(found["0.5"]) if found else "n/a" for found in quantiles)
        sizes = show_number(group["documents"]), share, show_bytes(group["bytes"])
        rows.append([_label(group), *sizes, *medians])
    note = "The fields' figures are medians. " if names else ""
    note += f"The `profile.json` of `{stage.name}` has every field for each group."
    header = [profile["by"], "Documents", "Share", "Text", *names]
    title = f"Groups of `{stage.input('input')}` by `{profile['by']}`"
    return Table(title, header, rows, note, quotes_text=True)


def _label(entry: Mapping[str, Any]) -> Cell:
    if entry.get("value") is None:
        return Cell("null" if "value" in entry else "other values", style="dim")
    text = str(entry["value"]).lower() if isinstance(entry["value"], bool) else str(entry["value"])
    return Cell(text[:_VALUE_CHARACTERS] + ("…" if len(text) > _VALUE_CHARACTERS else "") or "“”")
