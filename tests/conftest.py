import json
import os
import subprocess
import sys
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

import corpus_pipeline
from corpus_pipeline.engine.runs.manifest import ManifestWriter
from tests.support import ROOT, unavailable

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@cache
def hub_problem():
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url("openai-community/gpt2", "tokenizer.json"))
    except Exception as error:
        return f"the Hugging Face Hub is out of reach ({type(error).__name__})"
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("hub") and hub_problem():
        unavailable(hub_problem())


@pytest.fixture(scope="session", autouse=True)
def metrics_are_declared():
    """Hold every run in this process to `metric_names`, which `validate` relies on."""
    plain = ManifestWriter.add

    def add(writer, outcome):
        globs = set(outcome.step.stage.metric_names())
        others = outcome.result.metrics.keys() - globs
        undeclared = [key for key in others if not any(fnmatchcase(key, glob) for glob in globs)]
        assert not undeclared, f"add {undeclared} to metric_globs of {outcome.step.stage.kind}"
        plain(writer, outcome)

    with patch.object(ManifestWriter, "add", add):
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        unavailable("the real corpora in ../shared/data are not part of the repository")
    return folder


@pytest.fixture
def run_stages(tmp_path, monkeypatch):
    """Run a mapping of stages in this process, from `tmp_path`; other keywords join the config."""
    monkeypatch.chdir(tmp_path)

    def run(stages, *, workers=None, cache_dir=None, **config):
        return corpus_pipeline.run(
            {"name": "test", "stages": stages, **config}, workers=workers, cache_dir=cache_dir
        )

    return run


@pytest.fixture
def load_documents(tmp_path):
    """Write documents as JSON Lines, and give the stage that loads them."""

    def write(documents, name="documents.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
        return {"kind": "load", "path": str(path)}

    return write


@pytest.fixture
def cli(tmp_path):
    """Run the real command in a new process, from `tmp_path`."""

    def run(*arguments, stdin=None, cwd: Path = tmp_path, env=None):
        return subprocess.run(
            [sys.executable, "-m", "corpus_pipeline", *map(str, arguments)],
            input=stdin,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    return run
