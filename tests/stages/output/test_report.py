import json
import random
import re

import numpy as np
import pytest
import regex

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.stages.registry import stage_class
from tests.metrics.tiny_tokenizers import byte_bpe, word_piece
from tests.report.everything import read, run_in

FILES = ("report.html", "report.md", "report.json")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_in(tmp_path_factory.mktemp("report"), workers=2)


def test_json_holds_every_other_stage_and_the_checks(run):
    report = json.loads(read(run, "report.json"))
    assert (report["passed"], [c["passed"] for c in report["checks"]]) == (False, [True, False])
    metrics = {name: stage["metrics"] for name, stage in report["stages"].items()}
    assert metrics == {
        name: value for name, value in run.metrics.items() if name not in ("report", "discreet")
    }
    assert report["stages"]["own"]["settings"]["vocab_size"] == 270


@pytest.mark.parametrize("name", ["scores", "small", "drift"])
def test_a_measuring_stage_declares_exactly_its_metrics(run, name):
    stage = json.loads(read(run, "report.json"))["stages"][name]
    single = ("baseline", "reference")
    inputs = {key: names[0] if key in single else names for key, names in stage["inputs"].items()}
    declared = stage_class(stage["kind"])(kind=stage["kind"], **stage["settings"], **inputs)
    assert sorted(declared.metric_names()) == sorted(stage["metrics"])


def test_another_folder_gives_the_same_bytes(run, tmp_path):
    again = run_in(tmp_path / "elsewhere", workers=1)
    assert [read(again, name) for name in FILES] == [read(run, name) for name in FILES]


@pytest.mark.parametrize("name", FILES)
def test_no_source_file_or_cache_key_is_named(run, name):
    keys = [stage["key"] for stage in run.manifest["stages"].values()]
    assert not [
        word for word in ["private-", str(run.path.parent), *keys] if word in read(run, name)
    ]


def test_only_the_page_quotes_the_corpus_and_only_by_default(run):
    def quoted(text):
        return {found.lower() for found in regex.findall(r"[\p{Deva}\p{Arab}]|img|BBC|␣", text)}

    assert quoted(read(run, "report.html")) > {"ह", "ک", "img", "bbc", "␣"}
    for stage, name in [("discreet", "report.html"), *(("report", name) for name in FILES[1:])]:
        assert not quoted(read(run, name, stage).replace('role="img"', "").replace("img-src", ""))
    assert "U+" not in read(run, "report.html", "discreet") + read(run, "report.md")


def test_every_corpus_stage_accounts_for_its_documents(run):
    table = read(run, "report.md").partition("## Text")[2].partition("\n\nDocuments in,")[0]
    rows = re.findall(r"^\| (\S+) \(.*?\) \| (\d+) \| (\d+).*? \| (\d+)(.*?) \|", table, re.M)
    assert len(rows) == 14
    assert all(int(total) == int(out) + int(left) for _, total, out, left, _ in rows)
    assert ("few", "20", "3", "17", " (past_limit: 17)") in rows
    assert "not_drawn" in next(why for name, *_, why in rows if name == "mixed")


def test_a_mix_shows_its_shares_as_asked_for_as_got_and_in_tokens(run):
    text, tokens = read(run, "report.md"), run.metrics["tokens"]
    assert f"| text-markup | 25.0% | {run.metrics['mixed']['text-markup.share']:.1%} |" in text
    count, share = (tokens[f"sources.parts.train.{key}"] for key in ("tokens", "share"))
    assert f"| parts.train | {count:,} | {share:.1%} |" in text


def test_a_tokens_spaces_can_be_seen(run):
    assert (
        '<bdi class="quote" dir="ltr">␣'
        in read(run, "report.html").partition("Tokens that differ most")[2]
    )


def test_skipped_files_are_counted_by_reason(run):
    assert "| text-hindi | hidden | 1 |" in read(run, "report.md")


@pytest.mark.library
def test_counts_alone_rank_a_tokenizer_with_unknown_tokens_last(
    run_stages, load_documents, tmp_path
):
    each = {"name": ["bert", "bytes"]}
    stages = {
        "text": load_documents(["a ภาษาไทย"]),
        "bert": word_piece(tmp_path / "bert", "a"),
        "bytes": byte_bpe(tmp_path / "bytes"),
        "n": {"kind": "count", "for_each": each, "input": "text", "tokenizer": "${name}"},
        "report": {"kind": "report"},
    }
    text = read(run_stages(stages), "report.md")
    assert "## Use bytes" in text
    assert "`bert`: at worst, 50.0%" in text


def sweep(**report):
    each = {"size": [400, 500, 2000]}
    return {
        "text": {"kind": "load", "path": "builtin:english"},
        "code": {"kind": "load", "path": "builtin:code"},
        "bpe": {"kind": "train_bpe", "for_each": each, "input": "text", "vocab_size": "${size}"},
        "scores": {"kind": "evaluate", "tokenizers": "bpe", "inputs": ["text", "code"]},
        "report": {"kind": "report", **report},
    }


def test_a_sweep_says_that_its_best_is_ruled_out_by_which_check_and_at_what_cost(run_stages):
    run = run_stages(sweep(), checks=[{"metric": "bpe.vocab_size", "max": 1000}])
    text, tokens = read(run, "report.md"), run.metrics["scores"]
    ratios = [
        tokens[f"bpe-2000.{c}.tokens"] / tokens[f"bpe-500.{c}.tokens"] for c in ("text", "code")
    ]
    assert "## Use bpe-500" in text and "No other" not in text
    assert (
        "`bpe-2000.vocab_size` is 2,000, above the max of 1,000. It would be the best choice: "
        f"it needs {1 - (ratios[0] * ratios[1]) ** 0.5:.1%} fewer tokens than `bpe-500`."
    ) in text


def test_the_models_size_decides_which_vocabulary_pays(run_stages):
    for parameters, best in (("1M", "bpe-400"), ("7B", "bpe-2000")):
        run = run_stages(sweep(model_parameters=parameters, model_width=4096))
        assert f"## Use {best}" in read(run, "report.md")
    for half in ({"model_parameters": "7B"}, {"model_width": 4096}):
        with pytest.raises(ConfigError, match="compute also needs model_"):
            run_stages(sweep(**half))


def test_tokens_of_a_repeated_line_are_pointed_at_and_ordinary_words_are_not(
    run_stages, load_documents
):
    rng = random.Random(0)
    words = ["red", "green", "blue", "black", "white", "brown", "grey", "pink"]
    documents = [" ".join(rng.choices(words, k=40)) + " subscribe newsletter" for _ in range(120)]
    documents[0] += "".join(f" {word} kumquat" for word in rng.choices(words, k=60))
    stages = {
        "text": load_documents([text + " today" * 5 for text in documents]),
        "bpe": {"kind": "train_bpe", "input": "text", "vocab_size": 400},
        "report": {"kind": "report"},
    }
    section = read(run_stages(stages), "report.html").partition("<h2>Boilerplate tokens")[2]
    shown = re.findall("␣(\\w+)</bdi>", section.partition("</section>")[0])
    assert {"subscribe", "newsletter", "kumquat"} <= set(shown) and not set(shown) & set(words)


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
