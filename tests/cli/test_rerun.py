"""`rerun` and `verify`, as the README calls them, and on runs of earlier releases."""

import json
import os
from hashlib import sha256
from pathlib import Path

import pytest

from tests.cli.in_process import invoke
from tests.engine.runs import manifest_of
from tests.support import ROOT

STORED = ROOT / "tests" / "stored"
CONFIG = """
stages:
  corpus: {kind: load, path: notes.txt, document_per: line}
  kept: {kind: filter, input: corpus, drop_regex: 'https://\\S+?\\.test'}
  bpe: {kind: train_bpe, input: kept, vocab_size: 258}
  text: {kind: export, input: kept, format: jsonl}
  report: {kind: report}
checks:
  - {metric: kept.documents, min: 2}
"""
LATEST = Path("runs/c/latest")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("one two three\nsee https://a.test\nsee https://a.org\n")
    Path("c.yml").write_text(CONFIG)


def test_rerun_of_latest_fails_when_the_data_changes_and_never_moves_latest():
    invoke("run", "c.yml")
    first = LATEST.resolve()
    assert invoke("rerun", LATEST).returncode == 0
    Path("notes.txt").write_text("one two four\nsee https://a.test\nsee https://a.org\n")
    for _ in range(2):
        result = invoke("rerun", LATEST)
        assert (result.returncode, LATEST.resolve()) == (1, first)
        assert "NOT reproduced" in result.stdout


@pytest.mark.parametrize("older", [False, True])
def test_a_changed_document_fails_even_where_no_artifact_shows_it(older):
    invoke("run", "c.yml", "--only", "kept")
    if older:
        make_older(LATEST)
    assert invoke("rerun", LATEST).returncode == 0
    Path("notes.txt").write_text(Path("notes.txt").read_text().replace("one", "uno"))
    result = invoke("rerun", LATEST)
    assert result.returncode == 1 and "corpus: the documents differ" in result.stdout


def make_older(run, name=None, change=None):
    """Make a run look as if an earlier release had written it, with this file changed."""
    manifest = manifest_of(run)
    manifest["versions"]["corpus-pipeline"] = "0.0.1"
    if name:
        file = run / name
        file.write_text(change(file.read_text()))
        digest = f"sha256:{sha256(file.read_bytes()).hexdigest()}"
        manifest["stages"][file.parent.name]["artifacts"][file.name] = digest
    (run / "manifest.json").write_text(json.dumps(manifest))


def without(*path):
    def change(text):
        inner = value = json.loads(text)
        for step in path[:-1]:
            inner = inner[step]
        del inner[path[-1]]
        return json.dumps(value)

    return change


@pytest.mark.parametrize(
    ("name", "change", "state"),
    [
        ("report/report.html", str.upper, "redrawn"),
        ("report/report.json", str.upper, "redrawn"),
        ("kept/metrics.json", without("bytes"), "extended"),
        ("bpe/tokenizer_config.json", without("model_input_names"), "extended"),
        ("kept/dropped.jsonl", without("reason"), "extended"),
        ("kept/metrics.json", lambda text: text.replace("2", "3"), "different"),
        ("kept/metrics.json", lambda text: text.replace("{", '{"gone": 1,'), "different"),
        ("kept/dropped.jsonl", lambda text: "", "different"),
        ("bpe/tokenizer.json", without("model", "vocab", "a"), "different"),
        ("text/corpus.jsonl", lambda text: "{}\n{}\n", "different"),
    ],
)
def test_another_release_may_add_keys_and_redraw_the_report_but_change_nothing(name, change, state):
    invoke("run", "c.yml")
    version = manifest_of(LATEST)["versions"]["corpus-pipeline"]
    make_older(LATEST, name, change)
    result = invoke("rerun", LATEST, "--json")
    assert json.loads(result.stdout)["files"][name] == state
    assert result.returncode == (state == "different")
    manifest = LATEST / "manifest.json"
    manifest.write_text(manifest.read_text().replace("0.0.1", version))
    assert invoke("rerun", LATEST).returncode == 1  # within a release, every byte counts


@pytest.mark.parametrize("name", ["run", "run-0.2"])
def test_a_stored_run_of_each_release_opens_verifies_and_reruns(name):
    old = STORED / name
    assert invoke("verify", old).returncode == invoke("inspect", old).returncode == 0
    result = invoke("rerun", old, "--set", f"vars.corpus={STORED / 'data'}", "--json")
    found = json.loads(result.stdout)
    assert (result.returncode, found["settings"]) == (0, []), found["files"]
    files = found["files"]
    assert files["bpe/tokenizer.json"] == files["dataset/tokens.bin"] == "identical"


def test_what_reads_from_a_run_whose_checks_failed_warns():
    Path("use.yml").write_text(f"stages: {{old: {{kind: load_tokenizer, path: {LATEST}/bpe}}}}")
    commands = [
        ["encode", LATEST / "bpe", "text"],
        ["count", "notes.txt", LATEST / "bpe/tokenizer.json"],
        ["verify", LATEST],
        ["run", "use.yml"],
    ]
    for least, warns in ((2, False), (3, True), (1, False)):
        assert invoke("run", "c.yml", "--set", f"checks.0.min={least}").returncode == warns
        assert (LATEST / "report/report.md").exists()
        for command in commands:
            result = invoke(*command)
            assert result.returncode == 0
            assert ("is a run whose checks failed: kept.documents is 2" in result.stderr) == warns
        assert bool(manifest_of("runs/use/latest")["stages"]["old"]["warnings"]) == warns


@pytest.mark.parametrize("name", ["config.yml", "text/corpus.jsonl", "bpe/metrics.json"])
def test_verify_of_latest_fails_on_one_changed_byte(name):
    invoke("run", "c.yml")
    assert invoke("verify", LATEST).returncode == 0
    file = LATEST / name
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"e", b"E", 1))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert invoke("verify", LATEST).returncode == 1


def test_verify_fails_on_a_run_that_did_not_finish():
    Path("notes.txt").write_text("see https://a.test\n")
    assert invoke("run", "c.yml", "--out", "out").returncode == 3
    assert invoke("verify", "out").returncode == 1
