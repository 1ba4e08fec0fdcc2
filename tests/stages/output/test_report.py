import html
import json
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt

import corpus_pipeline
from tests.metrics.tiny_tokenizers import byte_bpe, word_piece
from tests.report.browser import ask

MARKUP = "<img src=x></span>*B*|[a](b)&lt;"
HINDI = "हिन्दी विकिपीडिया की क्षत्रिय स्त्रियाँ"
FILES = ("report.html", "report.md", "report.json")


def run_in(folder, **options):
    folder.mkdir(exist_ok=True)
    for name, line in {"hindi": HINDI, "markup": MARKUP}.items():
        lines = "".join(f"{line}{' ।' * n}\n" for n in range(20))
        (folder / f"private-{name}.txt").write_text(lines, encoding="utf-8")
    stages = {
        "text": {
            "kind": "load",
            "for_each": {"name": ["hindi", "markup"]},
            "path": str(folder / "private-${name}.txt"),
            "document_per": "line",
        },
        "parts": {"kind": "split", "input": "text-hindi", "holdout": 0.4},
        "own": {"kind": "train_bpe", "input": "parts.train", "vocab_size": 270},
        "bytes": byte_bpe(folder / "bytes", special=[MARKUP]),
        "pieces": word_piece(folder / "pieces", *HINDI.split(), "।", *MARKUP.lower().split()),
        "scores": {
            "kind": "evaluate",
            "tokenizers": ["bytes", "own", "pieces"],
            "inputs": ["text"],
            "parallel": True,
        },
        "tokens": {"kind": "tokenize", "input": "text-markup", "tokenizer": "own"},
        "held": {"kind": "count", "input": "parts.holdout", "tokenizer": "own"},
        "stored": {"kind": "count", "input": "tokens"},
        "drift": {"kind": "compare", "inputs": ["held", "stored"]},
        "report": {"kind": "report"},
    }
    checks = [{"metric": "own.vocab_size", "min": 1}, {"metric": "own.vocab_size", "max": 5}]
    config = {"name": "everything", "stages": stages, "checks": checks}
    return corpus_pipeline.run(config, out=folder / "run", cache_dir=folder / "cache", **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_in(tmp_path_factory.mktemp("report"), workers=2)


def read(run, name):
    return (run.path / "report" / name).read_text(encoding="utf-8")


def test_json_holds_every_other_stage_and_the_checks(run):
    report = json.loads(read(run, "report.json"))
    assert (report["passed"], [c["passed"] for c in report["checks"]]) == (False, [True, False])
    metrics = {name: stage["metrics"] for name, stage in report["stages"].items()}
    assert metrics == {name: value for name, value in run.metrics.items() if name != "report"}
    assert report["stages"]["own"]["settings"]["vocab_size"] == 270


def test_another_folder_gives_the_same_bytes(run, tmp_path):
    again = run_in(tmp_path / "elsewhere", workers=1)
    assert [read(again, name) for name in FILES] == [read(run, name) for name in FILES]


@pytest.mark.parametrize("name", FILES)
def test_no_source_file_or_cache_key_is_named(run, name):
    keys = [stage["key"] for stage in run.manifest["stages"].values()]
    assert not [
        word for word in ["private-", str(run.path.parent), *keys] if word in read(run, name)
    ]


def test_corpus_text_stays_text_in_markdown(run):
    rendered = MarkdownIt("commonmark").enable("table").render(read(run, "report.md"))
    assert html.escape(MARKUP) in rendered
    assert not re.search("<(img|a|em)\\b", rendered)


QUESTIONS = """page => {
  const all = selector => [...page.querySelectorAll(selector)];
  const root = page.documentElement, shown = element => element.checkVisibility();
  const sample = page.querySelectorAll(".sample")[2];  // a token for each byte
  // As inline blocks, pieces are shaped alone: the worst that a browser does to spans.
  const width = pieces => {
    const line = sample.appendChild(page.createElement("div"));
    line.style = "position: fixed; white-space: pre";
    for (const piece of pieces)  // the width of a space or danda depends on its neighbours
      Object.assign(line.appendChild(page.createElement("span")),
        {textContent: piece.replace(/[ ।]/g, ""), style: "display: inline-block"});
    const found = line.getBoundingClientRect().width;
    line.remove();
    return found;
  };
  const text = sample.textContent, pieces = [...sample.children].map(span => span.textContent);
  const widths = {plain: width([text]), coloured: width(pieces), cut: width([...text])};
  const overflows = [];
  const samples = all("label").flatMap(label => {
    label.click();
    if (root.scrollWidth > root.clientWidth) overflows.push(label.textContent);
    return all(".sample").filter(shown).map(sample => sample.textContent);
  });
  return {
    text, widths, overflows, samples,
    headings: all("h2").map(heading => heading.textContent),
    charts: all("figure h4").map(heading => heading.textContent),
    foreign: all("img, script, [src], [href]:not([href^='#'], [href='data:,'])").length,
    broken: all("[href^='#']").map(a => a.getAttribute("href").slice(1))
      .filter(id => !page.getElementById(id)),
  };
}"""


@pytest.fixture(scope="module")
def views(run, tmp_path_factory):
    """What Chromium makes of the page on a desktop and on a phone."""
    page = run.path / "report" / "report.html"
    return ask(page, QUESTIONS, (1280, 360), tmp_path_factory.mktemp("browser"))


def test_the_page_has_every_section_with_a_failed_check_first(views):
    assert views[0]["headings"] == [
        "Checks",
        "Use pieces",
        "Comparison scores",
        "Counts",
        "How token use differs drift",
        "Compression by vocabulary size",
        "Longest and rarest tokens",
        "Where the text went",
        "Stages",
    ]
    assert len(set(views[0]["charts"])) == 4
    assert views[0]["broken"] == []


def test_the_page_loads_nothing_and_corpus_text_stays_text(views):
    assert views[0]["foreign"] == 0
    assert any(sample.startswith(MARKUP) for sample in views[0]["samples"])


def test_no_tab_makes_the_page_scroll_sideways(views):
    assert [view["overflows"] for view in views] == [[], []]


def test_coloured_devanagari_keeps_its_shapes(views):
    widths = views[0]["widths"]
    assert views[0]["text"].startswith(HINDI)
    assert widths["coloured"] == pytest.approx(widths["plain"], rel=0.01)
    assert widths["cut"] > 1.2 * widths["plain"], "no Devanagari font: install fonts-noto-core"


def test_a_report_of_some_stages_leaves_out_the_rest(run_stages, load_documents, tmp_path):
    stages = {
        "text": load_documents(["a b"]),
        "bpe": byte_bpe(tmp_path / "bpe"),
        "scores": {"kind": "evaluate", "tokenizers": "bpe", "inputs": "text"},
        "counts": {"kind": "count", "tokenizer": "bpe", "input": "text"},
        "report": {"kind": "report", "for_each": {"of": ["text", "bpe", "scores", "counts"]}},
    }
    stages["report"]["inputs"] = "${of}"
    run = run_stages(stages)
    for name in ("text", "bpe", "scores", "counts"):
        report = json.loads((run.path / f"report-{name}" / "report.json").read_bytes())
        assert list(report["stages"]) == [name]
    assert "1.500 tokens per word" in (run.path / "report-scores" / "report.md").read_text()


def test_the_page_stays_small_for_many_distinct_tokens(run_stages, tmp_path):
    np.arange(60_000, dtype="<u2").tofile(tmp_path / "ids.bin")
    stages = {
        "ids": {"kind": "load_tokens", "path": str(tmp_path / "ids.bin"), "format": "nanogpt"},
        "counts": {"kind": "count", "input": "ids"},
        "report": {"kind": "report"},
    }
    page = read(run_stages(stages), "report.html")
    assert "by rank" in page
    assert len(page) < 40_000
