"""The ids are on disk once, and a run that stops while it moves them loses nothing."""

import errno
from pathlib import Path

import pytest

from corpus_pipeline import PipelineError
from corpus_pipeline.engine.cache import digests
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.token_files.write import encoding, tables, writer
from tests.engine.runs import artifacts
from tests.token_files.reference import byte_tokenizer

TEXTS = [f"document {i} " * 10 for i in range(5)]
COPIES = 12


@pytest.fixture
def tokenize(run_stages, load_documents, tmp_path, monkeypatch):
    """Twelve segments of 1,100 bytes, which go into blocks of 2,048."""
    monkeypatch.setattr(encoding, "_TASK_SHARDS", 1)
    monkeypatch.setattr(writer, "DIGEST_BLOCK_BYTES", 2048)
    monkeypatch.setattr(tables, "DIGEST_BLOCK_BYTES", 2048)
    monkeypatch.setattr(digests, "BLOCK_BYTES", 2048)
    size = COPIES * len("".join(TEXTS))
    stages = {
        "text": load_documents(TEXTS),
        "corpus": {"kind": "sample", "input": "text", "bytes": size, "when_short": "repeat"},
        "vocab": byte_tokenizer(tmp_path / "bytes"),
    }

    def run(cache="cache", **settings):
        out = {"kind": "tokenize", "input": "corpus", "tokenizer": "vocab", **settings}
        return run_stages(stages | {"out": out}, workers=1, cache_dir=cache)

    return run


def watch(monkeypatch, owner, name, before):
    """Call `before(number, *arguments)` ahead of each call of a function."""
    function, calls = getattr(owner, name), []

    def watched(*arguments):
        calls.append(arguments)
        before(len(calls), *arguments)
        return function(*arguments)

    monkeypatch.setattr(owner, name, watched)
    return calls


def stop(tokenize, monkeypatch, owner, name, when, **settings):
    """Run until the disk is full at some call, and return the list that notes later encoding."""

    def fail(*call):
        if when(*call):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        watch(patch, owner, name, fail)
        with pytest.raises(PipelineError, match="disk is full"):
            tokenize(**settings)
    return watch(monkeypatch, encoding, "encode_shards", lambda *call: None)


def commits_tokens(number, cache, key, built, *rest):
    return (built / "artifacts/document_lengths.json").exists()


def segments_left():
    return len(list(Path("cache/work").glob("*/parts/*/ids")))


def test_segments_are_freed_as_they_are_copied(tokenize, monkeypatch):
    left = []
    watch(monkeypatch, writer, "write_block", lambda *call: left.append(segments_left()))
    watch(monkeypatch, writer, "index_span", lambda *call: left.append(segments_left()))
    tokenize(shuffle=True)
    assert (left[0], left[-1]) == (COPIES, 0)
    assert left[6] < COPIES  # before the last block


@pytest.mark.parametrize(
    ("format", "name"),
    [("megatron", "tokens.bin"), ("llmc", "tokens.bin"), ("parquet", "tokens-00000.parquet")],
)
def test_the_digest_is_taken_in_passing_and_is_the_files(tokenize, monkeypatch, format, name):
    read = watch(monkeypatch, digests, "_hash", lambda *call: None)
    run = tokenize(format=format, bos="<s>")
    assert not any(f"artifacts/{name}" in path for (blocks,) in read for path, *_ in blocks)
    recorded = run.manifest["stages"]["out"]["artifacts"][name]
    assert {name: recorded} == digests.digest_named(run.path / "out", [name])
    assert recorded.startswith("blake3-blocks:")


@pytest.mark.parametrize(
    ("owner", "name", "when", "settings"),
    [
        (writer, "write_at", lambda number, *_: number >= 9, {}),
        (writer, "write_at", lambda number, *_: number >= 9, {"shuffle": True, "pack_to": 500}),
        (Cache, "commit", commits_tokens, {"document_index": True}),
        (
            tables,
            "write_parquet",
            lambda number, *_: number >= 3,
            {"format": "parquet", "tokens_per_file": 2000, "document_index": True},
        ),
    ],
    ids=["copy", "shuffled", "commit", "parquet"],
)
def test_a_resume_encodes_nothing_again(tokenize, monkeypatch, owner, name, when, settings):
    clean = artifacts(tokenize("other", **settings).path)
    encoded = stop(tokenize, monkeypatch, owner, name, when, **settings)
    assert segments_left() < COPIES - 2
    assert artifacts(tokenize(**settings).path) == clean
    assert encoded == []


@pytest.mark.parametrize("format", ["megatron", "parquet"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"\0" * 9)])
def test_a_resume_starts_again_if_moved_ids_were_lost(tokenize, monkeypatch, damage, format):
    settings = {"format": format, "tokens_per_file": 5000}
    clean = artifacts(tokenize("other", **settings).path)
    encoded = stop(tokenize, monkeypatch, Cache, "commit", commits_tokens, **settings)
    damage(next(Path("cache/work").glob("*/entry/artifacts/tokens-00001.[bp]*")))
    assert artifacts(tokenize(**settings).path) == clean
    assert len(encoded) == COPIES
