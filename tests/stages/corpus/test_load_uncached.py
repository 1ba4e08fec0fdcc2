"""`cache_text: false`: no text is stored, and nothing else changes."""

import gzip
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.loading import rereading
from corpus_pipeline.reading.loading.reading import ReadTask, read_batches
from corpus_pipeline.reading.loading.summary import Summary
from corpus_pipeline.reading.loading.units import plan_units
from corpus_pipeline.stages.corpus.sample import Sample
from tests.reading.saving import WRITERS, jsonl, parquet, stream_of

DOCUMENTS = [f"दस्तावेज़ {i} " * (i % 7) for i in range(150)]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    files = {f"a.{suffix}": WRITERS[suffix](DOCUMENTS) for suffix in ("jsonl", "csv", "arrow")}
    files["b.jsonl.gz"] = gzip.compress(jsonl(DOCUMENTS) + b"oops\n" + jsonl(DOCUMENTS))
    files["c.parquet"] = parquet({"text": DOCUMENTS}, rows=100)
    files["d.jsonl"] = files["e.jsonl"] = jsonl(["a small file"])
    (tmp_path / "data").mkdir()
    for name, content in files.items():
        (tmp_path / "data" / name).write_bytes(content)
    return tmp_path / "data"


def stages(cache_text, path="data", size=50_000, **settings):
    load = {"kind": "load", "path": path, "on_bad_record": "skip", "cache_text": cache_text}
    return {
        "corpus": load | {"allow_duplicate_files": True} | settings,
        "part": {"kind": "sample", "input": "corpus", "bytes": size},
        "out": {"kind": "export", "input": "part", "format": "jsonl"},
    }


def artifacts(run):
    return {path.relative_to(run.path): path.read_bytes() for path in run.path.glob("*/*")}


@pytest.mark.parametrize("settings", [{}, {"max_bytes": 60_000}], ids=str)
def test_artifacts_are_identical_and_no_text_is_stored(run_stages, tmp_path, settings):
    uncached = run_stages(stages(False, **settings), workers=3)
    assert not list(tmp_path.rglob("*.utf8"))
    assert artifacts(uncached) == artifacts(run_stages(stages(True, **settings)))
    assert list(tmp_path.rglob("*.utf8"))
    assert uncached.metrics["out"]["bytes"] > 49_000


def test_a_cached_load_follows_files_that_have_moved(run_stages, data):
    expected = artifacts(run_stages(stages(True, size=999), cache_dir="other"))
    run_stages({name: stage for name, stage in stages(False, size=999).items() if name != "out"})
    shutil.move(shutil.copytree(data, "copy"), "moved")
    shutil.rmtree(data)
    run = run_stages(stages(False, "moved", 999))
    assert [stage["cached"] for stage in run.manifest["stages"].values()] == [True, True, False]
    assert artifacts(run) == expected


@pytest.mark.parametrize("name", ["a.jsonl", "b.jsonl.gz", "c.parquet", "e.jsonl"])
@pytest.mark.parametrize("change", [os.remove, lambda path: os.truncate(path, 20), os.utime])
def test_a_file_that_changes_between_stages_is_an_error(
    run_stages, data, monkeypatch, name, change
):
    real = Sample.run
    monkeypatch.setattr(Sample, "run", lambda *call: change(data / name) or real(*call))
    with pytest.raises(InputError, match=f"{name}: the file changed after `load` read it"):
        run_stages(stages(False, size=10**6))


@pytest.fixture
def shards(data, monkeypatch):
    """The stores of one compressed file, their documents, and a list of the readers opened."""
    stream, opened = stream_of(data / "b.jsonl.gz", skip_bad_records=True), []
    task = ReadTask(*plan_units(stream.files, stream.options), stream.options)
    expected = [documents.texts.strings() for documents in read_batches(task, Summary())]
    monkeypatch.setattr(rereading, "read_batches", lambda *a: opened.append(a) or read_batches(*a))
    stores = [rereading.SourceRange(task, i, len(expected)) for i in range(len(expected))]
    assert len(stores) > 6
    return stores, expected, opened


def test_a_compressed_file_is_read_once_even_if_threads_ask_out_of_turn(shards):
    stores, expected, opened = shards
    for index in [1, 0, 2, 2, 4, 3, 5, *range(6, len(stores))]:
        assert stores[index].read(slice(None)).strings() == expected[index]
    assert len(opened) == 1


def test_shards_can_be_read_in_any_order_and_by_any_thread(shards):
    stores, expected, _ = shards
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda store: store.read(slice(None)).strings(), stores[::-1] * 2))
    assert found == expected[::-1] * 2
