"""What token counts reveal: how two corpora differ, and what a tokenizer was trained on."""

from collections.abc import Mapping
from typing import Any

from corpus_pipeline.report.blocks import Bar, Cell, Section, Table
from corpus_pipeline.report.findings.results import extension, missing_source
from corpus_pipeline.report.formats import show_share
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.units import show_number

_MERGES = 12
_PAIRS = 24
_TOKENS = 6
_TOKEN_CHARACTERS = 24


def inferred_mixtures(summary: Summary) -> Section:
    stages = summary.offering("unexplained_merges")
    return Section("Inferred mixture", [f(s) for s in stages for f in (_mixture, _unexplained)])


def _mixture(stage: StageSummary) -> Table:
    rows: list[list[Cell | str]] = []
    candidates = stage.groups("share_low")
    for name in sorted(candidates, key=lambda name: -(candidates[name]["share"] or 0)):
        share, low, high = (candidates[name][f"share{end}"] for end in ("", "_low", "_high"))
        ends = None if low is None or high is None else (low, high)
        interval = " to ".join(map(show_share, ends)) if ends else "n/a"
        rows.append([name, show_share(share), interval, Cell(bar=Bar(share or 0, 1, ends))])
    cautions = filter(None, [missing_source(stage), extension(stage)])
    return Table(
        f"The training text of `{stage.input('tokenizer')}`, as inferred by `{stage.name}`",
        ["Candidate", "Share of bytes", "95% interval", ""],
        rows,
        "These are shares of the tokenizer's training text, not of a model's, and only among the "
        "candidates given: a source that is missing is credited to the others.",
        caution=" ".join(caution.sentence() for caution in cautions),
    )


def _unexplained(stage: StageSummary) -> Table:
    merges, fitted = stage.profile["unexplained_merges"], stage.metrics["fitted_merges"]
    # Whole words say more about a source than its first merges, which are often stray bytes.
    telling = sorted(merges, key=lambda merge: "\\" in merge["token"] or len(merge["token"]) < 4)
    rows: list[list[Cell | str]] = [
        [_quoted(merge["token"]), show_number(merge["merge"]), f"{merge['frequency_ratio']:.0%}"]
        for merge in telling[:_MERGES]
    ]
    return Table(
        f"Merges that no candidate explains, in `{stage.name}`",
        ["Token", "Merge", "Of the expected frequency"],
        rows,
        f"{len(merges):,} of the {show_number(fitted)} merges that were fitted are too rare in the "
        "candidates. They point to a source that is missing, or were added by hand. The stage's "
        "`unexplained_merges.json` lists them.",
        quotes_text=True,
    )


def _quoted(token: str) -> Cell:
    """HTML would hide a leading space, and put it on the wrong side of a right-to-left token."""
    return Cell(token[:_TOKEN_CHARACTERS].replace(" ", "␣"), changes=())


def differences(summary: Summary) -> Section:
    tables = [table for stage in summary.offering("differences") for table in _differences(stage)]
    return Section("Token differences", tables)


def _differences(stage: StageSummary) -> list[Table]:
    found, distances, tokens = stage.profile["differences"], [], []
    for pair in found["pairs"][:_PAIRS]:
        a, b = pair["inputs"]
        keys = f"{a}.{b}.jensen_shannon", f"{a}.{b}.kl", f"{b}.{a}.kl"
        distances.append([a, b, *(show_number(stage.metrics[key]) for key in keys)])
        rows = map(_token, pair["tokens"][:_TOKENS])
        title, note = f"Tokens that differ most: `{a}` and `{b}`", "See `differences.json`."
        tokens.append(Table(title, ["Token", a, b], rows, note, quotes_text=True))
    note = f"In nats, where 0 means equal. {found['smoothing']}"
    note += " Further pairs are in `report.json`." * (len(found["pairs"]) > _PAIRS)
    header = ["A", "B", "Jensen-Shannon", "KL(A‖B)", "KL(B‖A)"]
    return [
        Table(f"Divergences in `{stage.name}`", header, distances, note, text_columns=2),
        *tokens,
    ]


def _token(token: Mapping[str, Any]) -> list[Cell | str]:
    name = _quoted(token["token"]) if token["token"] else f"id {token['id']}"
    return [name, *map(show_share, token["shares"])]
