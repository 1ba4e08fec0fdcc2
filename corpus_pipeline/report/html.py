"""The report as one HTML file that needs no network and runs no script."""

from collections.abc import Iterable, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from corpus_pipeline.report.comparison import Comparison, comparisons
from corpus_pipeline.report.figures import charts, colouring, graph, plots
from corpus_pipeline.report.formats import show_headline, show_share
from corpus_pipeline.report.recommendation import answers
from corpus_pipeline.report.summary import Summary
from corpus_pipeline.terminal import visible
from corpus_pipeline.units import counted, listed, show_bytes, show_number

# What bounds the page's size. Every figure is in report.json regardless.
PICTURED_CORPORA = 24
LISTED_VOCABULARIES = 12


def render_page(summary: Summary) -> str:
    found = comparisons(summary)
    return (
        _environment()
        .get_template("page.html")
        .render(
            summary=summary,
            comparisons=found,
            answers=answers(summary, found),
            vocabularies=_vocabularies(summary, found),
            size_counts=_size_counts(summary),
            pictured_corpora=PICTURED_CORPORA,
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("corpus_pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {
        "charts": charts,
        "colouring": colouring,
        "graph": graph,
        "plots": plots,
    }
    environment.filters |= {
        "bytes": show_bytes,
        "counted": counted,
        "headline": show_headline,
        "listed": listed,
        "more": _show_excess,
        "number": show_number,
        "of": _percent_of,
        "share": show_share,
        "visible": visible,
    }
    return environment


def _percent_of(part: float, whole: float) -> str:
    """A length in CSS or SVG."""
    return f"{100 * part / whole:.1f}%" if whole else "0"


def _show_excess(excess: float | None) -> str:
    """`+4.2%`, or `5.2×` from twice as many on."""
    if not excess:
        return ""
    return f"{excess + 1:.1f}×" if excess >= 1 else f"{excess:+.1%}".replace("-", "−")


def vocabularies_to_list(summary: Summary, found: Iterable[Comparison]) -> list[str]:
    """The tokenizers in the plots first, then any others that there is room for."""
    featured = [name for comparison in found for name in comparison.featured]
    others = [name for name, stage in summary.stages.items() if stage.gives == "tokenizer"]
    return list(dict.fromkeys(featured + others))[:LISTED_VOCABULARIES]


def _vocabularies(summary: Summary, found: Iterable[Comparison]) -> dict[str, Mapping[str, Any]]:
    """Those that were measured on some text take the place of those that were only read."""
    known: dict[str, Mapping[str, Any]] = {}
    for kinds in (("train_bpe", "load_tokenizer"), ("count",), ("evaluate",)):
        for stage in summary.of_kind(*kinds):
            known |= stage.profile.get("vocabularies", {})
    return {name: known[name] for name in vocabularies_to_list(summary, found) if name in known}


def _size_counts(summary: Summary) -> dict[str, Mapping[str, Any]]:
    return {
        name: profile
        for stage in summary.stages.values()
        for name, profile in stage.profile.get("lengths", {}).items()
    }
