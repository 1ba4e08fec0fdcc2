"""A shard goes through every shard-by-shard stage while it is in memory, and nothing changes."""

import gzip
import json
import resource
import subprocess
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.engine.in_passing import InPassing
from corpus_pipeline.reading.loading.rereading import SourceRange
from corpus_pipeline.token_files.write import encoding
from tests.engine import faults
from tests.engine.runs import COMMAND, artifacts, computed, small_blocks
from tests.support import EXAMPLES, ROOT

TOKENIZER = {"kind": "load_tokenizer", "path": str(ROOT / "tests/stored/run/bpe")}
CORPUS = {"kind": "load", "path": "data", "keep_fields": ["n"]}
TOKENS = {"kind": "tokenize", "input": "corpus", "tokenizer": "bpe", "eod": "<|endoftext|>"}
CHAIN = {
    "corpus": CORPUS,
    "chosen": {"kind": "filter", "input": "corpus", "where": {"n": [1, 2, 3]}, "drop_regex": "77"},
    "calm": {"kind": "drop_shouting", "input": "chosen"},
    "parts": {"kind": "split", "input": "calm", "holdout": 0.3},
    "short": {"kind": "truncate", "input": "parts.train", "max_document_bytes": 70},
    "cleaned": {"kind": "clean", "input": "short", "strip_lines": True, "min_document_bytes": 40},
    "tokens": TOKENS | {"input": "cleaned"},
    "counts": {"kind": "count", "input": "parts.holdout", "tokenizer": "bpe"},
    "words": {"kind": "count_words", "input": "parts.holdout"},
    "bpe": TOKENIZER,
}
SIMPLE = {"corpus": CORPUS, "bpe": TOKENIZER, "tokens": TOKENS}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    texts = [f" पाठ {n} " * (n % 9 + 1) if n % 13 else "LOUD" for n in range(900)]
    rows = [json.dumps({"text": text, "n": n % 5}) + "\n" for n, text in enumerate(texts)]
    Path("data/a.jsonl").write_text("".join(rows))
    with small_blocks(20_000):
        yield


@pytest.fixture
def rereads(monkeypatch):
    found, read = [], SourceRange.read
    monkeypatch.setattr(
        SourceRange,
        "read",
        lambda store, which: found.append(store) or read(store, which),
    )
    return found


def run(stages, cache="cache", **options):
    plugin = EXAMPLES / "plugins/my_stages.py"
    return corpus_pipeline.run({"stages": stages}, cache_dir=cache, plugins=plugin, **options)


def stores_text():
    return bool(list(Path("cache").glob("shards/*/0*.utf8")))


def test_a_chain_reads_each_shard_once_stores_no_input_and_gives_the_same(rereads, monkeypatch):
    done = run(CHAIN, workers=2)
    assert not rereads and not stores_text() and not list(Path("cache/work").iterdir())
    assert done.metrics["cleaned"]["dropped"] > 9 < done.metrics["calm"]["dropped"]
    assert list(done.manifest["stages"]).index("bpe") > 0  # the config's order, not the run's
    assert "resumed" not in (done.path / "run.log").read_text()
    monkeypatch.setattr(InPassing, "__call__", lambda *arguments: None)
    assert artifacts(run(CHAIN, "by stage").path) == artifacts(done.path)
    assert rereads


@pytest.mark.parametrize(
    ("changed", "stored"),
    [
        ({}, False),
        ({"report": {"kind": "report"}}, False),
        ({"corpus": CORPUS | {"cache_text": True}}, True),
        ({"corpus": CORPUS | {"max_bytes": "50kB"}}, True),
        ({"tokens": TOKENS | {"shuffle": True}}, True),
        ({"more": {"kind": "sample", "input": "corpus", "bytes": 99}}, True),
        (
            {
                "bpe": {"kind": "train_bpe", "input": "corpus", "vocab_size": 260},
                "tokens": TOKENS | {"eod": None},
            },
            True,
        ),
        (
            {
                "new": {"kind": "clean", "input": "corpus", "strip_lines": True},
                "more": {"kind": "sample", "input": "new", "bytes": 99},
            },
            False,
        ),
        ({"tokens": TOKENIZER}, True),
    ],
)
def test_auto_stores_the_text_unless_one_pass_serves_every_stage(rereads, changed, stored):
    run(SIMPLE | changed)
    assert stores_text() == stored and not rereads


@pytest.mark.parametrize(("workers", "stored"), [(1, False), (2, True)])
def test_one_large_compressed_file_is_stored_so_that_every_worker_can_encode(workers, stored):
    Path("data/a.jsonl").rename("a.jsonl")
    Path("data/a.jsonl.gz").write_bytes(gzip.compress(Path("a.jsonl").read_bytes(), 0))
    run(SIMPLE, workers=workers)
    assert stores_text() == stored
    assert computed(run(SIMPLE, workers=3 - workers).manifest) == []


def test_stored_text_serves_a_config_that_would_not_store_it(rereads):
    run({"corpus": CORPUS})
    assert computed(run(SIMPLE).manifest) == ["bpe", "tokens"] and not rereads


def test_a_stage_that_is_added_later_reads_the_files_again_or_has_them_stored(rereads):
    run(SIMPLE)
    counts = {"counts": {"kind": "count", "input": "corpus", "tokenizer": "bpe"}}
    assert computed(run(SIMPLE | counts).manifest) == ["counts"] and rereads
    sample = {"some": {"kind": "sample", "input": "corpus", "bytes": 99}}
    assert computed(run(SIMPLE | sample).manifest) == ["corpus", "some"] and stores_text()


def test_a_resume_keeps_what_was_encoded_in_passing(monkeypatch):
    encoded, encode = [], encoding.encode_shards
    monkeypatch.setattr(encoding, "encode_shards", lambda *a: encoded.append(1) or encode(*a))
    expected, shards = artifacts(run(SIMPLE, "other").path), len(encoded)
    encoded.clear()
    with faults.filling_disk(("corpus", 80)), pytest.raises(corpus_pipeline.PipelineError):
        run(SIMPLE, workers=1)
    assert 1 < len(encoded) < shards
    assert artifacts(run(SIMPLE).path) == expected
    assert len(encoded) <= shards + 1


def test_an_error_in_passing_is_reported_by_its_own_stage_with_the_right_line():
    Path("bad.py").write_text(
        "from typing import Literal\nfrom corpus_pipeline import DocumentFilter\n"
        "class Bad(DocumentFilter):\n    kind: Literal['bad']\n"
        "    def keep(self, document): return 1 / ('800' not in document.text) > 0"
    )
    stages = {"corpus": CORPUS, "it": {"kind": "bad", "input": "corpus"}}
    with pytest.raises(corpus_pipeline.PipelineError, match=r"a\.jsonl:801: bad failed") as error:
        corpus_pipeline.run({"stages": stages}, plugins="bad.py")
    assert error.value.stage == "it"


def test_a_wrong_setting_of_a_follower_stops_the_run_before_any_text_is_read(monkeypatch):
    monkeypatch.setattr(Shard, "__init__", None)
    with pytest.raises(corpus_pipeline.ConfigError, match="nope") as error:
        run(SIMPLE | {"tokens": TOKENS | {"eod": "nope"}})
    assert error.value.stage == "tokens"


def test_many_shards_stay_under_the_256_open_files_of_macos():
    """Each of these files is a shard."""
    for number in range(260):
        row = json.dumps({"text": f"पाठ {number} " * 30, "n": number % 5})
        Path(f"data/{number}.jsonl").write_text(row)
    stages = {name: CHAIN[name] for name in ("corpus", "bpe")} | {
        "near": {"kind": "near_dedup", "input": "corpus"},
        "words": {"kind": "count_words", "input": "near"},
        "tokens": TOKENS | {"input": "near", "shuffle": True, "document_index": True},
        "table": {"kind": "export", "input": "near", "format": "parquet"},
    }
    Path("data/a.jsonl").unlink()
    Path("c.yml").write_text(json.dumps({"stages": stages}))
    program = (
        "from corpus_pipeline.reading.formats import blocks; blocks.BLOCK_BYTES = 900\n"
        "from corpus_pipeline.token_files.write import encoding; encoding._TASK_SHARDS = 1\n"
        "from corpus_pipeline.__main__ import main; main()"
    )
    done = subprocess.run(
        [COMMAND[0], "-c", program, "run", "c.yml", "--workers", "12", "--quiet"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert len(list(Path("runs/.cache/shards").glob("*/00000.utf8"))) == 260
