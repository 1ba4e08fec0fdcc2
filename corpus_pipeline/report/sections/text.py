"""Sections that follow the text: through corpus stages, past skipped files, into token files."""

from collections import Counter
from collections.abc import Iterator

from corpus_pipeline.metrics.accounts import account
from corpus_pipeline.report.blocks import Bar, Cell, Section, Table
from corpus_pipeline.report.figures.plots import document_length_charts
from corpus_pipeline.report.formats import show_share
from corpus_pipeline.report.sections.drop_reasons import term
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.units import listed, show_bytes, show_number


def corpora(summary: Summary) -> Section:
    stages, lengths = summary.returning("corpus").values(), summary.merged("lengths")
    largest = max((stage.metrics.get("bytes") or 0 for stage in stages), default=0)
    bins = max((len(profile["size_counts"]) for profile in lengths.values()), default=0)
    rows = []
    for stage in stages:
        for name, prefix, cells in _documents(stage):
            size = stage.metrics.get(f"{prefix}bytes") or 0
            before = stage.metrics.get("bytes" if prefix else "input_bytes")
            shown = Cell(
                show_bytes(size), f"{show_share(size / before)} of input" if before else ""
            )
            counts = lengths.get(name, {}).get("size_counts")
            sizes = Cell(histogram=counts + [0] * (bins - len(counts))) if counts else Cell()
            rows.append([*cells, shown, Cell(bar=Bar(size, largest)), sizes])
    sampled = any(profile["sampled"] for profile in lengths.values())
    header = ["Corpus", "In", "Repeated", "Out", "Left out", "Bytes out", ""]
    header.append(f"Document sizes{' (sampled)' * sampled}, log scale to {show_bytes(2**bins / 2)}")
    note = (
        "Documents in, plus any repeated, equal those out plus those left out. "
        "A stage lists the documents that it rejected in its `dropped.jsonl`."
    )
    reasons = dict.fromkeys(why for stage in stages for why in account(stage.metrics).left_out)
    documents = Table("Documents", header, rows, note, terms=list(map(term, reasons)))
    return Section("Text", [documents, *map(_mix_shares, stages)])


def _documents(stage: StageSummary) -> Iterator[tuple[str, str, list[Cell]]]:
    """Yield the name, the prefix of the metrics and the first cells of a stage and of each part."""
    found = account(stage.metrics)
    inputs = stage.document_inputs
    reasons = ", ".join(f"{reason}: {count:,.0f}" for reason, count in found.left_out.items())
    shortened = stage.metrics.get("cut_documents") or stage.metrics.get("cut")
    cells = [
        Cell(stage.name, f"{stage.kind} ← {listed(inputs, 2)}" if inputs else stage.kind),
        Cell(show_number(found.documents_in)),
        Cell(show_number(found.repeated) if found.repeated else ""),
        Cell(show_number(found.documents_out), f"{shortened:,.0f} shortened" if shortened else ""),
        Cell(show_number(sum(found.left_out.values())), reasons, "loss" if reasons else ""),
    ]
    yield stage.name, "", cells
    for part in stage.parts:
        name, out = f"{stage.name}.{part}", show_number(stage.metrics.get(f"{part}.documents"))
        yield name, f"{part}.", [Cell(name, style="part"), Cell(), Cell(), Cell(out), Cell()]


def _mix_shares(stage: StageSummary) -> Table:
    unit, rows = "tokens" if "tokens" in stage.metrics else "bytes", []
    for name, figures in stage.groups("wanted_share").items():
        amount = (show_number if unit == "tokens" else show_bytes)(figures[unit] or 0)
        shares = [show_share(figures[key]) for key in ("wanted_share", "share")]
        counts = [show_number(figures[key]) for key in ("input_documents", "documents", "left_out")]
        rows.append([name, *shares, amount, *counts, f"{figures['repeats']:.2f}"])
    header = ["Source", "Asked for", "Got", unit.title(), "Documents in", "Out", "Left out"]
    note = f"Shares are of {unit}. With more than one pass, a source's documents are repeated."
    return Table(f"Shares in `{stage.name}`", [*header, "Passes"], rows, note)


def skipped_files(summary: Summary) -> Section:
    rows = [
        [stage.name, reason, show_number(count)]
        for stage in summary.offering("skipped_files")
        for reason, count in Counter(r["reason"] for r in stage.profile["skipped_files"]).items()
    ]
    note = "These were found and not read. Each stage names them in its `skipped_files.jsonl`."
    table = Table("", ["Corpus", "Reason", "Files"], rows, note, text_columns=2)
    return Section("Skipped files", [table])


def token_files(summary: Summary) -> Section:
    stages = summary.returning("tokens").values()
    keys = ("documents", "tokens", "longest_document_tokens")
    rows = [
        [stage.name, *(show_number(stage.metrics[k]) if k in stage.metrics else "" for k in keys)]
        for stage in stages
    ]
    totals = Table("", ["Token files", "Documents", "Tokens", "Tokens in the longest"], rows)
    charts = document_length_charts(summary)
    return Section("Token files", [totals, *map(_tokens_by_source, stages), *charts])


def _tokens_by_source(stage: StageSummary) -> Table:
    rows: list[list[Cell | str]] = []
    for name, figures in stage.groups("share").items():
        share, tokens = figures["share"], show_number(figures["tokens"])
        bar = Cell(bar=Bar(share or 0, 1))
        rows.append([name.removeprefix("sources."), tokens, show_share(share), bar])
    return Table(f"Tokens by source in `{stage.name}`", ["Source", "Tokens", "Share", ""], rows)
