"""`cache_text: false` on remote files."""

import gzip
import json

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.loading.driver import Driver
from tests.reading.saving import jsonl, parquet

DOCUMENTS = [f"दस्तावेज़ {i}" for i in range(200)]


@pytest.fixture
def stages(server, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    server.files["a.jsonl.gz"] = gzip.compress(jsonl(DOCUMENTS))
    server.files["b.parquet"] = parquet({"text": DOCUMENTS}, rows=100)
    paths = [f"{server.url}/{name}?key=hunter2" for name in server.files]
    return {
        "corpus": {"kind": "load", "path": paths, "cache_text": False},
        "out": {"kind": "export", "input": "corpus", "format": "jsonl"},
    }


def test_the_text_is_downloaded_again_and_no_credential_is_stored(stages, run_stages, tmp_path):
    lines = (run_stages(stages).path / "out" / "corpus.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["text"] for line in lines] == DOCUMENTS * 2
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


def test_a_file_that_changes_between_stages_is_an_error(stages, server, run_stages, monkeypatch):
    changed = {"a.jsonl.gz": gzip.compress(jsonl(DOCUMENTS[::-1]))}
    monkeypatch.setattr(Driver, "check", lambda self: server.files.update(changed))
    with pytest.raises(InputError, match=r"a\.jsonl\.gz: the file changed"):
        run_stages(stages)
