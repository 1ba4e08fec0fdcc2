"""Keys follow content, so only new data is computed. Sizes are a thousandth of real ones."""

import json
import os
import random
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.runner import Runner
from tests.cli.in_process import invoke
from tests.engine.runs import artifacts, computed, manifest_of, small_blocks
from tests.support import ROOT

PLUGIN = """
import os, uuid
from typing import Literal
from corpus_pipeline import DocumentRewriter

class Mark(DocumentRewriter):
    kind: Literal["mark"]
    at_random: bool = False

    def rewrite(self, document):
        with open(os.path.join(os.path.dirname(__file__), "seen"), "ab") as seen:
            seen.write(b".")
        return document.text + ("é" * (uuid.uuid4().int % 9) if self.at_random else "!")
"""
CONFIG = f"""
stages:
  corpus: {{kind: load, path: data}}
  cleaned: {{kind: clean, input: corpus, strip_lines: true, dedup: true}}
  marked: {{kind: mark, input: cleaned}}
  words: {{kind: count_words, input: marked}}
  bpe: {{kind: load_tokenizer, path: {ROOT}/tests/stored/run/bpe}}
  counts: {{kind: count, input: marked, tokenizer: bpe}}
"""
MORE = """
  short: {kind: truncate, input: marked, max_document_bytes: 150}
  trained: {kind: train_bpe, input: short, vocab_size: 270}
  text: {kind: export, input: short, format: jsonl}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("mark.py").write_text(PLUGIN)
    Path("c.yml").write_text(CONFIG)
    with small_blocks(16_000):
        yield


def write(name, seed, size=15_000):
    words, lines = random.Random(seed), []
    while sum(map(len, lines)) < size:
        text = " ".join(f"w{words.randrange(99)}" for _ in range(40))
        lines.append(json.dumps({"text": f" {text} "}) + "\n")
    with Path("data", name).open("a") as file:
        file.writelines(lines)


def command(name, *options):
    return invoke(name, "c.yml", "--plugin", "mark.py", *options)


def run(**options):
    """Return the run, and how many documents the plug-in saw."""
    Path("seen").write_bytes(b"")
    return corpus_pipeline.run("c.yml", plugins="mark.py", **options), Path("seen").stat().st_size


def stored_bytes():
    return sum(file.stat().st_size for file in Path("runs/.cache/shards").rglob("*.*"))


@pytest.mark.parametrize("layout", ["nine files", "one large file", "many small files"])
def test_new_data_alone_is_computed_and_stored(layout):
    names = {
        "nine files": [f"{number}.jsonl" for number in range(0, 20, 2)],
        "one large file": ["all.jsonl"] * 10,
        "many small files": [f"{number:03}.jsonl" for number in range(100)],
    }[layout]
    size, added = 150_000 // len(names), names.pop(4)
    for seed, name in enumerate(names):
        write(name, seed, size)
    first, seen_first = run()
    before = stored_bytes()
    write(added, -1000, size)
    assert "% reused" in command("plan").stdout.splitlines()[0]
    planned = json.loads(command("plan", "--json").stdout)["stages"]["corpus"]["reused_share"]
    second, seen = run()
    assert 0 < seen <= seen_first / 3
    assert stored_bytes() - before <= before / 3
    shares = {name: stage["reused_share"] for name, stage in second.manifest["stages"].items()}
    assert shares.pop("bpe") == 1
    assert shares["corpus"] == pytest.approx(planned, abs=1e-4)
    assert all(0.5 < share < 1 for share in shares.values()), shares
    assert {stage["reused_share"] for stage in first.manifest["stages"].values()} == {0}
    assert invoke("inspect", second.path).stdout.count("% reused, ") == 5
    assert artifacts(second.path) == artifacts(run(cache_dir="fresh")[0].path)


@pytest.fixture
def longer():
    for number in range(3):
        write(f"{number}.jsonl", number)
    Path("c.yml").write_text(CONFIG + MORE)


def test_a_readme_or_a_comment_changes_nothing_later(longer):
    first, seen = run()
    Path("data/README.md").write_text("About this data")
    plan = command("plan").stdout
    assert "may run  if corpus changes" in plan and "1 stage to run, 7 that may run, 1 to" in plan
    again, seen_again = run()
    assert (computed(again.manifest), seen_again) == (["corpus"], 0)
    before = stored_bytes()
    Path("mark.py").write_text(PLUGIN + "# a comment\n")
    again, seen_again = run()
    assert (computed(again.manifest), seen_again, stored_bytes()) == (["marked"], seen, before)
    assert artifacts(again.path)["text/corpus.jsonl"] == artifacts(first.path)["text/corpus.jsonl"]


def test_later_stages_follow_a_forced_plug_in_that_answers_differently(longer):
    random_marks = ["--set", "stages.marked.at_random=true", "--set", "stages.text.input=marked"]
    for out, options in (("one", []), ("two", ["--force", "marked"]), ("three", [])):
        assert command("run", *random_marks, "--out", out, *options).returncode == 0
        lines = Path(out, "text/corpus.jsonl").read_bytes().splitlines()
        texts = [json.loads(line)["text"] for line in lines]
        for stage in ("marked", "words", "counts", "text"):
            metrics = json.loads(Path(out, stage, "metrics.json").read_text())
            assert metrics["bytes"] == len("".join(texts).encode())
    assert artifacts("one") != artifacts("two") == artifacts("three")
    assert computed(manifest_of("three")) == []


def test_a_corpus_that_fails_keeps_the_work_on_its_good_files(longer):
    good = Path("data/2.jsonl").read_bytes()
    Path("data/2.jsonl").write_bytes(good + b"broken\n")
    for _ in range(2):
        assert "2.jsonl:" in command("run").stderr
    Path("data/2.jsonl").write_bytes(good)
    assert 0.6 < run()[0].manifest["stages"]["corpus"]["reused_share"] < 0.7


def test_gc_frees_the_shards_that_no_result_uses_and_no_others(longer):
    old = run()[0]
    write("1.jsonl", 99, 100)
    new = run()[0]
    before, keys = stored_bytes(), {stage["key"] for stage in new.manifest["stages"].values()}
    assert invoke("gc", "--max-size", "1GB").returncode == 0
    assert stored_bytes() == before
    for stage in old.manifest["stages"].values():
        if stage["key"] not in keys:
            os.utime(f"runs/.cache/entries/{stage['key']}", (0, 0))
    held = json.loads(invoke("gc", "--older-than", "30d", "--json").stdout)
    assert 0.6 * before < stored_bytes() < 0.9 * before
    left = json.loads(invoke("gc", "--json").stdout)["held"]["bytes"]
    assert left == held["held"]["bytes"] - held["removed"]["bytes"]
    assert computed(run()[0].manifest) == []
    invoke("gc", "--max-size", "0")
    assert not [*Path("runs/.cache/shards").iterdir(), *Path("runs/.cache/tasks").iterdir()]


def test_gc_in_the_middle_of_a_stage_frees_nothing_that_it_uses(longer, monkeypatch):
    run()
    write("1.jsonl", 99, 100)
    expected, commit = artifacts(run(cache_dir="fresh")[0].path), Runner._commit

    def commit_after_gc(*arguments):
        assert invoke("gc", "--max-size", "0").returncode == 0
        return commit(*arguments)

    monkeypatch.setattr(Runner, "_commit", commit_after_gc)
    done = run()[0]
    assert artifacts(done.path) == expected
    cache = Cache(Path("runs/.cache"))
    assert all(cache.find(stage["key"], None) for stage in done.manifest["stages"].values())


def test_gc_leaves_the_shards_of_a_result_that_another_run_has_replaced(longer, monkeypatch):
    random_marks, attempt = ["--set", "stages.marked.at_random=true"], Runner._attempt

    def attempt_after_force(runner, step, *arguments):
        if step.name == "words":
            command("run", *random_marks, "--only", "marked", "--force", "marked")
            assert "Removed 0 results" in invoke("gc", "--older-than", "30d").stdout
        return attempt(runner, step, *arguments)

    monkeypatch.setattr(Runner, "_attempt", attempt_after_force)
    assert run(overrides={"stages.marked.at_random": True})[0].passed
