"""Slips that are valid, or that come from the machine, are named at once."""

import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from corpus_pipeline.config.loader import load_config
from tests.cli.in_process import invoke
from tests.engine.faults import filling_disk
from tests.engine.runs import COMMAND, EVERY_STAGE

LOAD = "stages:\n  a: {kind: load, path: 'builtin:english'}\n"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def told(rest, command="validate"):
    Path("c.yml").write_text(LOAD + rest)
    return invoke(command, "c.yml")


@pytest.mark.parametrize("command", ["validate", "plan", "run"])
def test_two_bytes_are_not_two_billion(command):
    result = told("  b: {kind: sample, input: a, bytes: 2B}", command)
    assert result.returncode == 0
    assert "warning: c.yml:3:38: stages.b.bytes: '2B' means 2 bytes" in result.stderr


def test_a_bound_of_2b_warns_and_ordinary_sizes_do_not():
    assert "'2B' means 2 bytes" in told("checks: [{metric: a.bytes, min: 2B}]").stderr
    assert told("  b: {kind: sample, input: a, bytes: 2GB}").stderr == ""


def test_a_setting_s_opposite_is_never_suggested():
    message = told("  b: {kind: clean, input: a, max_document_bytes: 9}").stderr
    assert "Did you mean" not in message and "belongs to truncate" in message
    assert "Did you mean 'min_doc" in told("  b: {kind: clean, input: a, min_doc_bytes: 9}").stderr


def test_init_has_git_ignore_the_runs_and_keeps_what_was_there():
    Path(".gitignore").write_text("*.pyc")
    assert invoke("init").returncode == invoke("init").returncode == 0
    lines = Path(".gitignore").read_text().splitlines()
    assert lines[0] == "*.pyc" and lines.count("runs/") == 1


@pytest.mark.parametrize(
    ("redirect", "status", "message"),
    [(">&-", 0, ""), (">/dev/full", 3, "the disk is full at standard output. Free some space.\n")],
)
def test_an_unusable_stdout_is_no_traceback(redirect, status, message):
    Path("c.yml").write_text(LOAD)
    shell = ["sh", "-c", f'"$@" {redirect}', "sh", *COMMAND, "validate", "c.yml"]
    result = subprocess.run(shell, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (status, message)


def test_a_full_disk_is_named(monkeypatch):
    free = {Path("cache").absolute(): 0}
    monkeypatch.setattr("corpus_pipeline.engine.failures._free_bytes", lambda f: free.get(f, 1e12))
    Path("c.yml").write_text(LOAD)
    with filling_disk(("a", 1)):
        message = invoke("run", "c.yml", "--cache-dir", "cache").stderr
    assert f"the disk is full at {Path.cwd() / 'cache'}. " in message


def test_a_misspelt_metric_is_a_warning_before_anything_runs():
    result = told("checks: [{metric: a.documnets, min: {metric: a.bytes}}]")
    assert result.returncode == 0 and result.stderr.count("warning") == 1
    assert (
        "a has no metric 'documnets', so this check will fail. Did you mean 'doc" in result.stderr
    )


@pytest.mark.parametrize("name", load_config(EVERY_STAGE).stages)
def test_no_built_in_stage_accepts_any_metric_name(name):
    globs = load_config(EVERY_STAGE).stages[name].metric_names()
    assert not any(fnmatchcase("misspelt", glob) for glob in globs)
