"""The suites that compare ids must fail when the ids differ."""

import json
import sys

import pytest

from benchmarks import __main__ as command
from benchmarks import corpora, encoding, exactness, harness
from corpus_pipeline.tokenizer.encoders import bpe_tables
from tests.tokenizer.samples import small_bpe, written

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Return a function that runs `python -m benchmarks SUITE`, and gives its exit status."""
    monkeypatch.setattr(corpora, "FOLDER", tmp_path)
    monkeypatch.setattr(harness, "WORK", tmp_path)
    # The run's own check reads only a document's beginning, where nothing merges.
    (text := tmp_path / "text.txt").write_text("4" * 500 + " the other theatre")

    def run(suite):
        monkeypatch.setattr(sys, "argv", ["", suite, "--corpus", str(text), "--repeats", "1"])
        return command.main()

    return run


def test_exactness_fails_on_a_faulty_encoder(bench, tmp_path, monkeypatch):
    files = iter(written(small_bpe(), tmp_path / name) for name in ("first", "second"))
    monkeypatch.setattr(exactness, "tokenizers", lambda corpus: {"small": next(files)})
    monkeypatch.setattr(exactness, "every_code_point", lambda: ["4"])
    assert bench("exactness") == 0
    merges = bpe_tables._merges
    monkeypatch.setattr(bpe_tables, "_merges", lambda *arguments: merges(*arguments)[:0])
    assert bench("exactness") == "small differs on text"


@pytest.mark.parametrize("task", ["encode", "count"])
def test_encoding_fails_on_a_peer_with_other_ids(bench, tmp_path, monkeypatch, task):
    ours, other = (written(small_bpe(merges=n), tmp_path / str(n)) for n in (60, 0))
    contenders = encoding.contenders

    def rivals(task, file, corpus, peers):
        return [*contenders(task, file, corpus, []), *contenders(task, other, corpus, [])]

    monkeypatch.setattr(encoding, "TASKS", {task: encoding.TASKS[task]})
    monkeypatch.setattr(encoding, "tokenizers", lambda corpus: {"small": ours})
    monkeypatch.setattr(encoding, "contenders", rivals)
    assert bench("encoding").startswith("outputs differ")


@pytest.mark.parametrize("name", ["eng", "hin", "jpn", "tha"])
def test_growing_text_has_new_words_to_its_end(tmp_path, monkeypatch, shared_data, name):
    monkeypatch.setattr(corpora, "FOLDER", tmp_path)
    lines = (shared_data / "parallel" / f"{name}.txt").read_text("utf-8").split("\n")[:200]
    corpus = corpora.of_documents(name, lines)
    grown = corpora.growing(corpus, 10 * corpus.bytes)
    texts = [json.loads(line)["text"] for line in grown.path.read_bytes().splitlines()]
    assert 50 < len(set(texts[-200:]) - set(texts[:-200])) < 180
