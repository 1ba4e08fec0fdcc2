"""The report as one HTML file that needs no network and runs no script."""

import re
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from corpus_pipeline.report.comparison import Comparison, comparisons
from corpus_pipeline.report.figures import colouring, graph, plots
from corpus_pipeline.report.figures.charts import Palette
from corpus_pipeline.report.findings.opening import opening
from corpus_pipeline.report.formats import named, show_headline, split_code
from corpus_pipeline.report.sections import scores, sections
from corpus_pipeline.report.summary import Summary
from corpus_pipeline.terminal import visible
from corpus_pipeline.units import counted, listed, show_bytes, show_number

# These bound the page's size. Every metric is in report.json regardless.
PICTURED_CORPORA = 24
LISTED_VOCABULARIES = 12
_NAME_BREAK = re.compile(r"(?<=[a-z][._])(?=\w)")


def render_page(summary: Summary, *, quote_text: bool = True) -> str:
    found, known, palette = comparisons(summary), summary.merged("vocabularies"), Palette()
    tokenizers = listed_tokenizers(summary, found)
    for name in tokenizers:
        palette.style(name)  # the best ones get the first colours
    environment = _environment()
    environment.globals.update(colouring=colouring, graph=graph, plots=plots, palette=palette)
    environment.globals.update(quote_text=quote_text)
    return environment.get_template("page.html").render(
        summary=summary,
        comparisons=found,
        answers=opening(summary, found),
        sections=sections(summary, found),
        scores=scores,
        vocabularies={name: known[name] for name in tokenizers if name in known and quote_text},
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
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= {
        "bytes": show_bytes,
        "counted": counted,
        "headline": show_headline,
        "listed": listed,
        "named": named,
        "number": show_number,
        "of": _percent_of,
        "split_code": split_code,
        "split_name": _NAME_BREAK.split,
        "visible": visible,
    }
    return environment


def _percent_of(part: float, whole: float) -> str:
    """Format a length for CSS or SVG."""
    return f"{100 * part / whole:.1f}%" if whole else "0"


def listed_tokenizers(summary: Summary, found: Iterable[Comparison]) -> list[str]:
    """Return those whose tokens the page lists: the ones in the plots, then any that fit."""
    featured = [name for comparison in found for name in comparison.featured]
    return list(dict.fromkeys([*featured, *summary.returning("tokenizer")]))[:LISTED_VOCABULARIES]
