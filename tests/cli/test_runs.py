"""run, validate, plan, verify, rerun, diff, gc and init."""

import json
import os
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline.engine.cache import digests
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.plan.explanations import show_changes
from tests.cli.in_process import invoke
from tests.engine.runs import artifacts, computed, manifest_of
from tests.support import ROOT

STORED = ROOT / "tests" / "stored"
CONFIG = """
vars:
  corpus: data
  size: 300
  least: 1
stages:
  corpus: {kind: load, path: "${corpus}", document_per: paragraph}
  bpe: {kind: train_bpe, input: corpus, vocab_size: "${size}"}
  counts: {kind: count, input: corpus, tokenizer: bpe}
  text: {kind: export, input: corpus, format: jsonl}
  report: {kind: report}
checks:
  - {metric: counts.bytes_per_token, min: "${least}"}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    shutil.copy(STORED / "data" / "science-monsoon.txt", "data/a.txt")
    Path("c.yml").write_text(CONFIG)


def run(*arguments):
    result = invoke("run", "c.yml", *arguments)
    assert result.returncode == 0, result.stderr
    return result


def rows(text):
    """Each line of a table, by its first word."""
    return {line.split()[0]: " ".join(line.split()[1:]) for line in text.splitlines() if line}


def test_the_summary_shows_figures_reuse_checks_and_files():
    assert "bpe: running (new)" in run().stderr
    second = run()
    assert second.stderr == ""
    assert rows(second.stdout)["bpe"].startswith("train_bpe reused vocab_size 300")
    assert "check passed: counts.bytes_per_token is" in second.stdout
    folder = Path("runs/c/latest").resolve().relative_to(Path.cwd())
    assert f"Files are in {folder}\n  bpe/tokenizer.json" in second.stdout
    assert run("--quiet").stdout == ""


def test_a_failed_check_exits_1_and_leaves_a_complete_run():
    result = invoke("run", "c.yml", "--set", "vars.least=50", "--out", "out")
    assert result.returncode == 1
    assert "check FAILED: counts.bytes_per_token is 2." in result.stdout
    assert "below the min of 50" in Path("out/report/report.md").read_text()
    assert manifest_of("out")["status"] == "checks_failed"
    assert "min of 50" in invoke("run", "c.yml", "--set", "vars.least=50", "--quiet").stderr


def test_a_mistake_in_the_config_exits_2_and_leaves_nothing():
    Path("c.yml").write_text(CONFIG.replace("tokenizer: bpe", "tokenizer: bp"))
    for command in ("run", "validate", "plan"):
        result = invoke(command, "c.yml")
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr.startswith("c.yml:9:51: stages.counts.tokenizer: no stage is called")
    assert not Path("runs").exists()


def test_a_bad_record_exits_3_and_the_manifest_says_where():
    Path("data/a.txt").unlink()
    Path("data/b.jsonl").write_text('{"text": "a"}\n{"text": \x1b[31m}\n')
    result = invoke("run", "c.yml")
    assert result.returncode == 3
    assert "b.jsonl:2" in result.stderr
    assert "\x1b" not in result.stderr
    (folder,) = Path("runs/c").iterdir()  # and so no `latest`
    assert sorted(os.listdir(folder)) == ["config.yml", "manifest.json", "run.log"]
    manifest = manifest_of(folder)
    assert (manifest["status"], manifest["error"]["stage"]) == ("failed", "corpus")
    assert (invoke("verify", folder).returncode, invoke("rerun", folder).returncode) == (1, 3)


def test_a_missing_input_stops_the_run_before_any_work():
    Path("c.yml").write_text(
        CONFIG.replace("  report:", "  late: {kind: load, path: no}\n  report:")
    )
    result = invoke("run", "c.yml")
    assert (result.returncode, "running" in result.stderr) == (3, False)


def test_an_override_without_its_flag_stops_the_run_before_any_work():
    result = invoke("run", "c.yml", "vars.size=300")
    assert (result.returncode, Path("runs").exists()) == (2, False)
    assert "its own --set" in result.stderr


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_an_exported_folder_reads_back(format):
    Path("lines.txt").write_text("one\ntwo\n")
    first = {"a": {"kind": "load", "path": "lines.txt", "document_per": "line"}}
    first["b"] = {"kind": "export", "input": "a", "format": format}
    corpus_pipeline.run({"name": "x", "stages": first})
    again = corpus_pipeline.run({"stages": {"a": {"kind": "load", "path": "runs/x/latest/b"}}})
    assert (again.metrics["a"]["documents"], again.metrics["a"]["bytes"]) == (2, 6)


def test_a_hub_name_given_as_a_path_points_to_hub():
    stages = {"a": {"kind": "load_tokenizer", "path": "openai-community/gpt2"}}
    with pytest.raises(corpus_pipeline.PipelineError, match="For a name on the Hub, set hub"):
        corpus_pipeline.run({"stages": stages})


def test_a_reason_stays_on_one_line():
    assert show_changes({"eod": ("\n", "x")}) == ['eod "\\n" → x']


def test_only_and_force():
    run("--only", "bpe", "--out", "one")
    assert list(manifest_of("one")["stages"]) == ["corpus", "bpe"]
    assert invoke("rerun", "one").returncode == 0
    run()
    run("--force", "corpus", "--out", "two")
    assert computed(manifest_of("two")) == ["corpus"]
    assert "Did you mean 'bpe'" in invoke("run", "c.yml", "--force", "bp").stderr


def test_out_refuses_a_folder_that_holds_something():
    assert invoke("run", "c.yml", "--out", "data").returncode == 2
    assert invoke("run", "c.yml", "c.yml", "--out", "new").returncode == 2
    assert os.listdir("data") == ["a.txt"]


def test_several_configs_all_run_and_the_worst_status_wins():
    Path("bad.yml").write_text("stages: 1")
    Path("strict.yml").write_text(CONFIG.replace("least: 1", "least: 50"))
    result = invoke("run", "bad.yml", "strict.yml", "c.yml")
    assert result.returncode == 2
    verdicts = [line.split("  ")[0] for line in result.stdout.splitlines()[-4:]]
    assert verdicts == ["bad config", "check failed", "passed", "1 of 3 configs passed."]
    results = json.loads(invoke("run", "bad.yml", "strict.yml", "c.yml", "--json").stdout)
    assert [result["exit_status"] for result in results] == [2, 1, 0]
    assert results[2]["stages"]["bpe"]["metrics"]["vocab_size"] == 300


def test_plan_says_why_and_agrees_with_run():
    assert rows(invoke("plan", "c.yml").stdout)["corpus"] == "load run new"
    run()
    plan = rows(invoke("plan", "c.yml", "--set", "vars.size=400").stdout)
    assert (plan["corpus"], plan["bpe"]) == ("load reuse", "train_bpe run vocab_size 300 → 400")
    assert plan["counts"] == "count may run if bpe changes"
    Path("data/a.txt").write_text("नया पाठ")
    Path("data/b.txt").write_text("more")
    plan = json.loads(invoke("plan", "c.yml", "--json").stdout)["stages"]
    assert plan["corpus"]["reason"] == "input changed: a.txt; input added: b.txt"
    assert plan["corpus"]["disk_bytes"] == 23
    run("--out", "out")
    stages = manifest_of("out")["stages"]
    assert [s["cached"] for s in stages.values()] == [s["cached"] for s in plan.values()]
    assert [s["key"] for s in plan.values()] == [stages["corpus"]["key"], *[None] * 4]


def test_plan_prints_mermaid():
    lines = invoke("plan", "c.yml", "--mermaid").stdout.split("\n    ")
    assert lines[:3] == ["flowchart TD", 's0["corpus<br/>(load)"]', 's1["bpe<br/>(train_bpe)"]']
    assert "s1 --> s2" in lines


def test_verify_names_what_changed():
    run("--out", "out")
    Path("out/bpe/notes.txt").write_text("mine")
    assert invoke("verify", "out").returncode == 0
    Path("out/bpe/tokenizer.json").write_text("{}")
    Path("out/report/report.md").unlink()
    result = invoke("verify", "out")
    assert result.returncode == 1
    assert [line.split() for line in result.stdout.splitlines()[:3]] == [
        ["changed", "bpe/tokenizer.json"],
        ["missing", "report/report.md"],
        ["extra", "bpe/notes.txt"],
    ]
    assert "not a run directory" in invoke("verify", "data").stderr


def test_rerun_uses_no_cache_and_finds_moved_data_by_digest():
    run("--out", "out")
    assert invoke("rerun", "out", "--out", "again").returncode == 0
    assert len(computed(manifest_of("again"))) == 5
    assert not os.listdir("runs/.cache/work")
    Path("data").rename("moved")
    assert "give its new place with --set" in invoke("rerun", "out").stderr
    Path("moved/a.txt").rename("moved/z.txt")
    result = invoke("rerun", "out", "--set", "vars.corpus=moved")
    assert result.returncode == 0
    assert "corpus: input renamed: a.txt → z.txt (same digest)" in result.stdout


def test_rerun_names_the_input_and_the_version_that_differ():
    run("--out", "out")
    manifest = manifest_of("out")
    manifest["versions"]["numpy"] = "1.0"
    Path("out/manifest.json").write_text(json.dumps(manifest))
    Path("data/a.txt").write_text("कुछ और")
    result = invoke("rerun", "out")
    assert result.returncode == 1
    for line in ("version: numpy 1.0 → ", "corpus: input changed: a.txt", "bpe/tokenizer.json"):
        assert line in result.stdout


@pytest.mark.hub
def test_rerun_pins_the_hub_revision():
    hub = "stages: {gpt2: {kind: load_tokenizer, hub: openai-community/gpt2, revision: main}}"
    Path("c.yml").write_text(hub)
    run("--out", "out")
    assert len(manifest_of("out")["stages"]["gpt2"]["pins"]["revision"]) == 40
    Path("out/config.yml").write_text(hub.replace("main", "a-branch-that-is-gone"))
    assert invoke("rerun", "out").returncode == 0


def test_diff_in_each_format():
    run("--out", "a")
    run("--out", "b", "--set", "vars.size=330", "--set", "stages.bpe.special_tokens=<a|`b>")
    assert rows(invoke("diff", "a", "b").stdout)["bpe.vocab_size"] == "300 330 +10%"
    markdown = invoke("diff", "a", "b", "--format", "markdown").stdout
    assert '| `bpe.special_tokens` | `[]` | `` ["<a\\|`b>"] `` |' in markdown
    found = json.loads(invoke("diff", "a", "b", "--json").stdout)
    assert found["settings"]["bpe.vocab_size"] == found["metrics"]["bpe.vocab_size"] == [300, 330]
    assert "Settings and metrics are the same." in invoke("diff", "a", "a").stdout


def entries():
    return set(os.listdir("runs/.cache/entries"))


def test_gc_trims_by_age_and_size_and_harms_no_run():
    run("--out", "out")
    good, everything = artifacts("out"), entries()
    assert "holds 6 results" in invoke("gc").stdout
    assert "Would remove 6 results" in invoke("gc", "--max-size", "0", "--dry-run").stdout
    keys = {name: stage["key"] for name, stage in manifest_of("out")["stages"].items()}
    os.utime(f"runs/.cache/entries/{keys['corpus']}", (0, 0))
    invoke("gc", "--older-than", "30d")
    assert entries() == everything - {keys["corpus"]}
    os.utime(f"runs/.cache/entries/{keys['bpe']}", (0, 0))
    held = json.loads(invoke("gc", "--json").stdout)["held"]["bytes"]
    invoke("gc", "--max-size", held - 1)
    assert entries() == everything - {keys["corpus"], keys["bpe"]}
    run("--out", "again")
    assert computed(manifest_of("again")) == ["corpus", "bpe"]
    invoke("gc", "--max-size", "0")
    assert entries() == set()
    assert artifacts("out") == artifacts("again") == good


def test_gc_leaves_what_a_running_job_uses():
    run()
    claimed, locked = sorted(entries())[:2]
    cache = Cache(Path("runs/.cache"))
    with cache.lease() as claim, cache.lock(locked):
        claim(claimed)
        assert "Left 2 results" in invoke("gc", "--max-size", "0").stdout
    assert entries() == {claimed, locked}


def test_a_cache_in_a_shared_folder_neither_hides_nor_removes_the_user_s_files():
    Path("trash").mkdir()
    Path("trash/mine").mkdir()
    run("--cache-dir", ".")
    assert "Removed 6 results" in invoke("gc", "--cache-dir", ".", "--max-size", "0").stdout
    assert (Path("trash/mine").exists(), Path("CACHEDIR.TAG").exists()) == (True, False)


def test_gc_refuses_a_folder_that_is_no_cache():
    assert invoke("gc", "--cache-dir", "data", "--max-size", "0").returncode == 2
    assert invoke("gc", "--older-than", "30").returncode == 2


def test_init_writes_the_shipped_configs_and_overwrites_nothing():
    Path("configs").mkdir()
    Path("configs/mixture.yml").write_text("mine")
    assert invoke("init").returncode == 0
    assert sorted(os.listdir("configs")) == sorted(os.listdir(ROOT / "configs"))
    assert Path("configs/mixture.yml").read_text() == "mine"


def test_help_and_validate_load_no_heavy_library():
    for arguments in (["--help"], ["validate", *(ROOT / "configs").glob("*.yml")]):
        command = [sys.executable, "-X", "importtime", "-m", "corpus_pipeline", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        loaded = {line.split()[-1] for line in imports.splitlines()}
        assert "typer" in loaded
        assert not loaded & {"numpy", "numba", "pyarrow", "tokenizers", "fsspec", "distributed"}


def test_large_files_of_the_first_release_verify_and_compare(monkeypatch):
    """Its digest of a large file was the SHA-256 of the blocks' SHA-256s."""
    monkeypatch.setattr(digests, "BLOCK_BYTES", 2000)
    with monkeypatch.context() as release:
        release.setattr(digests, "algorithm_for", lambda blocks: "sha256")
        run("--out", "old", "--only", "text", "--cache-dir", "old-cache")
    file = Path("old/text/corpus.jsonl")
    data, stages = file.read_bytes(), manifest_of("old")["stages"]
    blocks = b"".join(sha256(data[at : at + 2000]).digest() for at in range(0, len(data), 2000))
    assert stages["text"]["artifacts"][file.name] == f"sha256-blocks:{sha256(blocks).hexdigest()}"
    assert stages["corpus"]["inputs"][0]["digest"].startswith("sha256-blocks:")

    assert invoke("verify", "old").returncode == 0
    found = json.loads(invoke("rerun", "old", "--out", "new", "--json").stdout)
    assert (found["identical"], found["inputs"]) == (True, [])
    assert manifest_of("new")["stages"]["text"]["artifacts"][file.name].startswith("blake3-blocks:")

    Path("data/a.txt").write_bytes(Path("data/a.txt").read_bytes() + b"more")
    found = json.loads(invoke("rerun", "old", "--json").stdout)
    assert found["files"]["text/corpus.jsonl"] == "different"
    assert found["inputs"] == ["corpus: input changed: a.txt"]
    file.chmod(0o644)
    file.write_bytes(data[::-1])
    assert invoke("verify", "old").returncode == 1
