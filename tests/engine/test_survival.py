import json
import random
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline import PipelineError
from corpus_pipeline.config.loader import load_config
from corpus_pipeline.engine.cache.records import read_record
from corpus_pipeline.engine.plan.passes import Passes
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.stages.registry import KINDS
from tests.engine import faults
from tests.engine.runs import COMMAND, EVERY_STAGE, artifacts, computed, manifest_of, wait_until
from tests.stages.selecting import documents_of

STAGES = load_config(EVERY_STAGE).stages
ORDER = Passes(STAGES).order()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """A clean run's artifacts, and how many changes each of its stages makes on disk."""
    with chdir(tmp_path_factory.mktemp("clean")), faults.watching(lambda *change: None) as changes:
        return artifacts(corpus_pipeline.run(EVERY_STAGE).path), changes


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_resumes(clean, stage):
    run = corpus_pipeline.run(EVERY_STAGE)
    assert artifacts(run.path) == clean[0]
    assert not set(computed(run.manifest)) & set(ORDER[: ORDER.index(stage)])


def assert_only_whole_stages(folder, clean):
    shown = {name: data for name, data in artifacts(folder).items() if not name.startswith(".")}
    stages = {name.partition("/")[0] for name in shown}
    assert shown == {n: data for n, data in clean[0].items() if n.partition("/")[0] in stages}


def test_the_config_has_every_kind():
    assert {stage.kind for stage in STAGES.values()} == set(KINDS)


def kill(stage, number, out):
    arguments = [faults.__file__, stage, str(number), "run", EVERY_STAGE, "--out", out]
    assert subprocess.run([sys.executable, "-P", *arguments]).returncode == -signal.SIGKILL
    assert manifest_of(out)["status"] == "running"


def fill_disk(stage, number, out):
    with faults.filling_disk((stage, number)), pytest.raises(PipelineError, match="disk is full"):
        corpus_pipeline.run(EVERY_STAGE, out=out)
    assert manifest_of(out)["status"] == "failed"


@pytest.mark.parametrize(("stop", "seed"), [(kill, 0), *((fill_disk, seed) for seed in range(3))])
def test_a_run_that_is_stopped_in_each_stage_in_turn_ends_with_the_same_bytes(clean, stop, seed):
    """Each attempt resumes the one before, and is stopped at a random change in the next stage."""
    chance, finished = random.Random(seed), set()
    for stage in ORDER:
        stop(stage, chance.randint(1, clean[1][stage]), out := Path("stopped", stage))
        assert_only_whole_stages(out, clean)
        log = (out / "run.log").read_text()
        assert not [name for name in finished if f" {name}: running" in log]
        finished |= {path.name for path in out.iterdir() if path.name in STAGES}
    assert_resumes(clean, ORDER[-1])


def test_a_write_that_stops_halfway_is_never_kept(clean):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [*COMMAND, "run", EVERY_STAGE, "--out", "cut"]
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (3, False)
    assert manifest_of("cut")["error"]["stage"] == "hindi"
    assert_resumes(clean, "hindi")


def test_two_runs_at_once_do_each_stage_once(clean):
    def run(out):
        subprocess.run([*COMMAND, "run", EVERY_STAGE, "--out", out], check=True)
        return computed(manifest_of(out))

    with ThreadPoolExecutor() as pool:
        one, two = pool.map(run, ["one", "two"])
    assert sorted(one + two) == sorted(STAGES)
    assert artifacts("one") == artifacts("two") == clean[0]


def test_one_worker_gives_the_same_bytes(clean):
    assert artifacts(corpus_pipeline.run(EVERY_STAGE, workers=1).path) == clean[0]


def test_a_resume_redoes_only_shards_that_are_unfinished_or_damaged(monkeypatch, tmp_path):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 20_000)
    config = {"stages": {"text": {"kind": "load", "path": "builtin:hindi"}}}
    with faults.filling_disk(("text", 90)), pytest.raises(PipelineError):
        corpus_pipeline.run(config, workers=1)
    done = sorted(tmp_path.glob("runs/.cache/shards/*"))
    assert len(done) > 2
    noted = [read_record(task)["folder"] for task in tmp_path.glob("runs/.cache/tasks/*")]
    next(tmp_path.glob(f"runs/.cache/shards/{noted[0]}/*.utf8")).write_bytes(b"damaged")
    run = corpus_pipeline.run(config)
    assert f"reusing {len(noted) - 1} of " in (run.path / "run.log").read_text()
    assert "".join(documents_of(run, "text")).count("damaged") == 0
    assert run.metrics["text"]["bytes"] == 143_518


@pytest.mark.parametrize(("sent", "in_passing"), [(signal.SIGINT, False), (signal.SIGTERM, True)])
def test_an_interrupt_does_not_wait_for_a_stage_that_is_busy(tmp_path, sent, in_passing):
    (tmp_path / "a.txt").write_text("a" * 5_000_000 + "!")  # the regex would take a minute
    stages = {
        "text": {"kind": "load", "path": "a.txt"},
        "slow": {
            "kind": "clean",
            "input": "text",
            "keep_matches": "(a|aa)+$",
            "dedup": not in_passing,
        },
    }
    (tmp_path / "c.yml").write_text(json.dumps({"stages": stages}))
    process = subprocess.Popen(
        [*COMMAND, "run", "c.yml", "--out", "out"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    log, begun = Path("out/run.log"), "working for slow" if in_passing else "slow: running"
    wait_until(lambda: log.exists() and begun in log.read_text())
    time.sleep(1)
    process.send_signal(sent)
    assert process.wait(timeout=20) == 130
    assert "Traceback" not in process.stderr.read()
    manifest = manifest_of("out")
    assert (manifest["status"], manifest["error"]["stage"]) == (
        "interrupted",
        "text" if in_passing else "slow",
    )
