"""The report as one HTML file that needs no network and runs no script."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from corpus_pipeline.metrics.profiles import last_doubling
from corpus_pipeline.report.comparison import Comparison, comparisons
from corpus_pipeline.report.figures import charts, colouring, graph, plots
from corpus_pipeline.report.formats import show_headline, show_share
from corpus_pipeline.report.recommendation import recommendations
from corpus_pipeline.report.summary import Summary
from corpus_pipeline.terminal import visible
from corpus_pipeline.units import counted, listed, show_bytes, show_number

# These bound the page's size. Every metric is in report.json regardless.
PICTURED_CORPORA = 24
LISTED_VOCABULARIES = 12


def render_page(summary: Summary) -> str:
    found, known = comparisons(summary), summary.merged("vocabularies")
    page = _environment().get_template("page.html")
    return page.render(
        summary=summary,
        comparisons=found,
        answers=recommendations(summary, found),
        vocabularies={n: known[n] for n in listed_tokenizers(summary, found) if n in known},
        pictured_corpora=PICTURED_CORPORA,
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
    environment.globals.update(charts=charts, colouring=colouring, graph=graph, plots=plots)
    environment.filters |= {
        "bytes": show_bytes,
        "counted": counted,
        "headline": show_headline,
        "last_doubling": last_doubling,
        "listed": listed,
        "more": _show_excess,
        "number": show_number,
        "of": _percent_of,
        "share": show_share,
        "visible": visible,
    }
    return environment


def _percent_of(part: float, whole: float) -> str:
    """Format a length for CSS or SVG."""
    return f"{100 * part / whole:.1f}%" if whole else "0"


def _show_excess(excess: float | None) -> str:
    """Format extra tokens as `+4.2%`, or as `5.2×` from twice as many on."""
    if not excess:
        return ""
    return f"{excess + 1:.1f}×" if excess >= 1 else f"{excess:+.1%}".replace("-", "−")


def listed_tokenizers(summary: Summary, found: Iterable[Comparison]) -> list[str]:
    """Return those whose tokens the page lists: the ones in the plots, then any that fit."""
    featured = [name for comparison in found for name in comparison.featured]
    return list(dict.fromkeys([*featured, *summary.returning("tokenizer")]))[:LISTED_VOCABULARIES]
