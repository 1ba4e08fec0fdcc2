"""Large new files are digested as they are read. Sizes are a thousandth of real ones."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline import PipelineError
from corpus_pipeline.engine.cache import digests, input_digests
from corpus_pipeline.engine.executors import TASKS_AHEAD
from corpus_pipeline.engine.plan import probe
from corpus_pipeline.reading.loading import storing
from tests.cli.in_process import invoke
from tests.engine.runs import artifacts, computed, small_blocks
from tests.support import ROOT

CONFIG = f"""
stages:
  corpus: {{kind: load, path: data}}
  bpe: {{kind: load_tokenizer, path: {ROOT}/tests/stored/run/bpe}}
  tokens: {{kind: tokenize, input: corpus, tokenizer: bpe}}
"""
WINDOW, BLOCK = 16_000, 64_000
BLOCKS = 12  # in the file that each test starts with


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    """A list of ("digest" or "parse", file name, offset), for the files under data/."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(input_digests, "_SETTLED_NS", 0)
    Path("data").mkdir()
    Path("c.yml").write_text(CONFIG)
    write("a.jsonl", BLOCKS)
    events, plain_hash, plain_read = [], digests._hash, storing.read_batches

    def hashing(blocks):
        inputs = (block for block in blocks if Path(block.path).parent == tmp_path / "data")
        events.extend(("digest", Path(block.path).name, block.offset) for block in inputs)
        return plain_hash(blocks)

    def reading(task, summary):
        events.append(("parse", task.unit.files[0].name, task.unit.window * WINDOW))
        return plain_read(task, summary)

    monkeypatch.setattr(digests, "_hash", hashing)
    monkeypatch.setattr(storing, "read_batches", reading)
    with small_blocks(WINDOW):
        yield events


def write(name, blocks):
    rows = (json.dumps({"text": f"{name[0]} {i:06} " + "w" * 978}) for i in range(64 * blocks))
    Path("data", name).write_text("\n".join(rows) + "\n")
    assert Path("data", name).stat().st_size == blocks * BLOCK


def run(**options):
    return corpus_pipeline.run("c.yml", **{"workers": 1} | options)


def offsets(events, kind, name="a.jsonl"):
    return [offset for *what, offset in events if what == [kind, name]]


def record(run):
    stages = run.manifest["stages"].values()
    return artifacts(run.path), [(stage["key"], stage.get("inputs")) for stage in stages]


def digested_first(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(probe, "_LISTING_BYTES", 10**9)
        return record(run(cache_dir="other"))


def test_each_block_is_parsed_soon_after_its_digest_and_the_result_is_the_same(events, monkeypatch):
    first, lead, digested = run(), 0, 0
    assert offsets(events, "digest") == list(range(0, BLOCKS * BLOCK, BLOCK))
    for kind, _, offset in events:
        digested = offset if kind == "digest" else digested
        lead = max(lead, digested - offset)
    assert lead <= (TASKS_AHEAD + 2) * BLOCK
    assert record(first) == digested_first(monkeypatch)
    events.clear()
    assert computed(run().manifest) == events == []


@pytest.mark.parametrize("cache_text", [True, "auto"])
def test_a_touched_file_is_digested_and_not_parsed(events, cache_text):
    run(overrides={"stages.corpus.cache_text": cache_text})
    os.utime("data/a.jsonl")
    events.clear()
    assert computed(run().manifest) == []
    assert {kind for kind, *_ in events} == {"digest"}


def test_without_its_memos_the_cache_still_serves_each_shard(events):
    first = run()
    shutil.rmtree("runs/.cache/memos")
    events.clear()
    again = run()
    assert again.manifest["stages"]["corpus"]["reused_share"] == 1
    assert not offsets(events, "parse")
    assert record(again) == record(first)
    assert not os.listdir("runs/.cache/work")


def test_beside_an_added_file_an_old_one_is_neither_digested_nor_parsed(events, monkeypatch):
    run()
    write("b.jsonl", BLOCKS)
    events.clear()
    second = run()
    assert {name for _, name, _ in events} == {"b.jsonl"}
    assert events.index(("parse", "b.jsonl", 0)) <= TASKS_AHEAD + 2
    assert "running (input added: b.jsonl)" in (second.path / "run.log").read_text()
    assert record(second) == digested_first(monkeypatch)


def test_of_an_appended_file_only_the_end_is_parsed(events):
    run()
    write("a.jsonl", BLOCKS + 1)
    events.clear()
    assert "input may have changed: a.jsonl" in (run().path / "run.log").read_text()
    assert min(offsets(events, "parse")) >= (BLOCKS - 1) * BLOCK


def test_an_early_bad_record_stops_the_run_before_the_rest_is_digested(events):
    Path("data/a.jsonl").write_bytes(b'{"text": 1}\n' + Path("data/a.jsonl").read_bytes())
    before = set(threading.enumerate())
    with pytest.raises(PipelineError, match=r"a\.jsonl:1"):
        run()
    assert len(offsets(events, "digest")) <= TASKS_AHEAD + 2
    assert not [t for t in set(threading.enumerate()) - before if t.name.startswith("worker")]


@pytest.mark.parametrize("after_plan", [False, True])
def test_a_resume_digests_only_what_was_left(events, monkeypatch, after_plan):
    plain = storing.read_batches

    def failing(task, summary):
        if task.unit.window * WINDOW == 4 * BLOCK:
            raise MemoryError
        return plain(task, summary)

    with monkeypatch.context() as patched, pytest.raises(PipelineError):
        patched.setattr(storing, "read_batches", failing)
        run()
    events.clear()
    assert not after_plan or "left it unfinished" in invoke("plan", "c.yml").stdout
    resumed = run()
    assert not os.listdir("runs/.cache/work")
    assert min(offsets(events, "digest")) > min(offsets(events, "parse")) >= 3 * BLOCK
    assert "an earlier run left it unfinished" in (resumed.path / "run.log").read_text()
    assert record(resumed) == digested_first(monkeypatch)


@pytest.mark.parametrize("name", ["a.jsonl", "c.jsonl"])
@pytest.mark.parametrize("change", [Path.unlink, lambda file: write(file.name, 1)])
def test_a_file_that_changes_meanwhile_stops_the_run(monkeypatch, name, change):
    write("a.jsonl", 2)
    write("b.jsonl", 8)
    write("c.jsonl", 2)
    plain = storing.read_batches

    def changing(task, summary):
        if (task.unit.files[0].name, task.unit.window) == ("b.jsonl", 0):
            change(Path("data", name))
        return plain(task, summary)

    with monkeypatch.context() as patched, pytest.raises(PipelineError, match="changed while"):
        patched.setattr(storing, "read_batches", changing)
        run()
    assert record(run()) == digested_first(monkeypatch)


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_link_that_points_elsewhere_for_a_moment_leaves_no_wrong_digest(monkeypatch, command):
    def opening(path, *arguments, **options):
        is_swapped = path.endswith("a.jsonl") and next(opened) == 1
        return open("other.jsonl" if is_swapped else path, *arguments, **options)

    opened = count()
    Path("other.jsonl").write_text(Path("data/a.jsonl").read_text().replace("w", "v"))
    os.utime("other.jsonl", (0, 0))
    with monkeypatch.context() as patched:
        patched.setattr(digests, "open", opening, raising=False)
        assert "data/a.jsonl: the file changed" in invoke(command, "c.yml").stderr
    assert record(run()) == digested_first(monkeypatch)


def test_a_late_file_that_may_not_be_read_stops_the_run_at_once(events, monkeypatch):
    def refusing(path, mode):
        if path.endswith("b.jsonl"):
            raise PermissionError(13, "Permission denied", path)
        return open(path, mode)

    write("b.jsonl", 1)
    monkeypatch.setattr(probe, "open", refusing, raising=False)  # root may read any file
    with pytest.raises(PipelineError, match=r"b\.jsonl: Permission denied"):
        run()
    assert events == []


def test_plan_names_the_key_that_the_run_will_have():
    planned = json.loads(invoke("plan", "c.yml", "--json", "--cache-dir", "other").stdout)
    assert run().manifest["stages"]["corpus"]["key"] in json.dumps(planned)


def test_two_runs_at_once_parse_the_file_once(events):
    with ThreadPoolExecutor() as pool:
        one, two = pool.map(lambda out: run(out=out), ["one", "two"])
    assert offsets(events, "parse") == list(range(0, BLOCKS * BLOCK, WINDOW))
    assert record(one) == record(two)
