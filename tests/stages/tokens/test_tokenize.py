import json
import random
import tracemalloc

import numpy as np
import pytest

from corpus_pipeline import ConfigError, PipelineError, open_tokens
from corpus_pipeline.corpus.hashing import hash_positions
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.stages.tokens import tokenize as stage_module
from corpus_pipeline.token_files.formats.id_types import id_type
from corpus_pipeline.token_files.write import encoding
from tests.token_files.reference import (
    BOS,
    EOD,
    byte_tokenizer,
    indexed_bytes,
    llmc_bytes,
    pack,
    tokenizer_without,
    word_tokenizer,
)

TEXTS = ["one", "हिन्दी में", "a </s> in the text", "x" * 40, "end\n"]
IDS = [list(text.encode()) for text in TEXTS]
STREAM = [i for ids in IDS for i in [*ids, EOD]]


@pytest.fixture
def tokenize(run_stages, load_documents, tmp_path, monkeypatch):
    """Run the stage on a corpus, and return its folder, its metrics and its warnings."""
    monkeypatch.setattr(encoding, "_TASK_SHARDS", 2)

    def run(texts=TEXTS, tokenizer=None, *, copies=1, workers=None, cache_dir=None, **settings):
        stages = {
            "text": load_documents(texts),
            # Each repeat is a shard of its own.
            "corpus": {
                "kind": "sample",
                "input": "text",
                "bytes": copies * len("".join(texts).encode()),
                "when_short": "repeat",
            },
            "vocab": tokenizer or byte_tokenizer(tmp_path / "bytes"),
            "out": {"kind": "tokenize", "input": "corpus", "tokenizer": "vocab", **settings},
        }
        done = run_stages(stages, workers=workers, cache_dir=cache_dir)
        return done.path / "out", done.metrics["out"], (done.path / "run.log").read_text()

    return run


def sequences(path):
    return [ids.tolist() for ids in open_tokens(path)]


def test_megatron_files_have_the_reference_bytes(tokenize, monkeypatch):
    monkeypatch.setattr(encoding, "_BATCH_BYTES", 20)
    folder, metrics, _ = tokenize(bos="<s>", eod="</s>", copies=3)
    expected = indexed_bytes([[[BOS, *ids, EOD]] for ids in IDS * 3])
    assert ((folder / "tokens.bin").read_bytes(), (folder / "tokens.idx").read_bytes()) == expected
    assert (metrics["tokens"], metrics["sequences"]) == (len(expected[0]) // 2, 15)


def test_a_special_tokens_string_is_matched_only_on_request(tokenize):
    assert sequences(tokenize(["a</s>b"])[0]) == [list(b"a</s>b")]
    assert sequences(tokenize(["a</s>b"], special_tokens_in_text="match")[0]) == [[97, EOD, 98]]


def test_a_document_with_no_tokens_has_a_boundary_and_no_eod(tokenize, tmp_path):
    words = word_tokenizer(tmp_path / "words", 10)
    folder, metrics, _ = tokenize(["w1 w2", " ", "w3"], words, eod="</s>")
    assert (folder / "tokens.idx").read_bytes() == indexed_bytes([[[1, 2, 9]], [], [[3, 9]]])[1]
    assert (metrics["documents"], metrics["empty_documents"], metrics["sequences"]) == (3, 1, 2)


def test_nanogpt_and_llmc_files(tokenize):
    folder, _, log = tokenize(format="nanogpt", eod="</s>")
    assert (folder / "tokens.bin").read_bytes() == pack("H", STREAM)
    assert not (folder / "tokens.idx").exists()
    assert "where a document ends" not in log
    folder, _, _ = tokenize(format="llmc", bos="</s>", dtype="int32")
    assert (folder / "tokens.bin").read_bytes() == llmc_bytes([EOD, *STREAM[:-1]], "I")
    assert "where a document ends" in tokenize(format="nanogpt")[2]


@pytest.mark.parametrize(
    ("format", "size", "expected"),
    [
        ("megatron", 65_499, "uint16"),
        ("megatron", 65_500, "int32"),
        ("llmc", 65_536, "uint16"),
        ("llmc", 65_537, "int32"),
        ("nanogpt", 65_536, "uint16"),
    ],
)
def test_auto_follows_each_formats_rule(format, size, expected):
    assert id_type(format, "auto", size) == expected


def test_no_id_wraps(tokenize, tmp_path):
    words = word_tokenizer(tmp_path / "words", 65_537)
    assert sequences(tokenize(["w65535"], words, eod="</s>")[0]) == [[65_535, 65_536]]
    for narrow in ({"dtype": "uint16"}, {"format": "nanogpt"}):
        with pytest.raises(ConfigError, match="65,536 ids and the vocabulary has 65,537"):
            tokenize(["w1"], words, **narrow)


def test_a_cut_document_keeps_bos_and_eod_and_the_cut_is_reported(tokenize):
    folder, metrics, log = tokenize(bos="<s>", eod="</s>", max_document_tokens=6)
    assert sequences(folder) == [[BOS, *ids[:4], EOD] for ids in IDS]
    cut = sum(len(ids[4:]) for ids in IDS)
    assert (metrics["cut_documents"], metrics["cut_tokens"]) == (3, cut)
    assert f"cut {cut} tokens" in log


def test_packing_reports_its_remainder(tokenize):
    folder, metrics, log = tokenize(eod="</s>", pack_to=25, tokens_per_file=60, copies=2)
    files = sorted(folder.glob("*.bin"))
    assert [file.name for file in files] == [f"tokens-0000{i}.bin" for i in range(4)]
    found = np.concatenate([sequences(file) for file in files])
    assert found.tolist() == np.reshape((STREAM * 2)[:175], (7, 25)).tolist()
    assert (metrics["tokens"], metrics["remainder_tokens"]) == (175, 2 * len(STREAM) - 175)
    assert f"remainder of {metrics['remainder_tokens']} tokens" in log


def test_a_document_longer_than_a_file_stays_whole(tokenize):
    folder, _, log = tokenize(tokens_per_file=31)
    files = [sequences(file) for file in sorted(folder.glob("*.bin"))]
    assert files == [IDS[:2], IDS[2:3], IDS[3:4], IDS[4:]]
    assert "exceeded in 1 of 4 files" in log


def test_llmc_files_are_split_before_their_count_overflows(tokenize, monkeypatch):
    monkeypatch.setattr(stage_module, "MAX_INT32", 50)
    folder, _, log = tokenize(format="llmc", eod="</s>")
    found = [file.read_bytes() for file in sorted(folder.glob("tokens-*.bin"))]
    assert found == [llmc_bytes(STREAM[:50]), llmc_bytes(STREAM[50:])]
    assert "so there are several" in log


@pytest.mark.parametrize(("seed", "workers"), [(0, 1), (0, 2), (7, 2)])
def test_shuffle_orders_all_documents_by_the_seeded_hash(tokenize, seed, workers):
    texts = [f"document {i}" for i in range(40)]
    folder, _, _ = tokenize(texts, copies=3, shuffle=True, seed=seed, workers=workers)
    order = np.argsort(hash_positions(seed, 0, 120))
    assert sequences(folder) == [list(texts[i % 40].encode()) for i in order]


def test_the_passes_over_a_short_corpus_share_tasks():
    shards = [Shard("stem", 10, 30_000)] * 200
    tasks = list(encoding.plan_encoding(None, shards))
    assert [(len(task.shards), task.first_document) for task in tasks] == [(139, 0), (61, 1390)]


def test_unknown_tokens_are_reported_as_count_reports_them(tokenize, tmp_path):
    words = word_tokenizer(tmp_path / "words", 10)
    _, metrics, log = tokenize(["w1 what", "w2 w3"], words, eod="w0")
    assert (metrics["unknown_tokens"], metrics["lost_bytes"]) == (0.25, 0)
    assert "the unknown token makes up 1 of 4 tokens (25.00%)" in log


def test_bytes_with_no_token_are_reported(tokenize, tmp_path):
    folder, metrics, log = tokenize(["ab\x04", "\x04"], tokenizer_without(b"\x04", tmp_path / "t"))
    assert sequences(folder) == [[97, 98]]
    assert (metrics["unknown_tokens"], metrics["lost_bytes"]) == (0, 0.5)
    assert "no token for 2 of 4 bytes (50.00%)" in log


def test_the_histogram_counts_each_document_in_its_bin(tokenize):
    lengths = random.Random(0).choices(range(1, 300), k=80)
    folder, metrics, _ = tokenize(["x" * length for length in lengths])
    bins = json.loads((folder / "document_lengths.json").read_text())
    edges = zip(bins["min_tokens"], bins["max_tokens"], strict=True)
    assert bins["documents"] == [sum(a <= n <= b for n in lengths) for a, b in edges]
    assert (sum(bins["documents"]), metrics["longest_document_tokens"]) == (80, max(lengths))


def test_the_heap_does_not_grow_with_the_corpus(tokenize):
    def peak(copies):
        settings = {"eod": "</s>", "shuffle": True, "pack_to": 64, "tokens_per_file": 10**6}
        tracemalloc.start()
        tokenize(["some words " * 20] * 2000, copies=copies, workers=1, **settings)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(30)  # loads the kernels, some of which only a shuffle of many segments needs
    few, many = peak(3), peak(30)
    assert many - few < 2_000_000  # the ids grow by 24 MB


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eod": "</S>"}, "eod: the tokenizer has no token '</S>'. Did you mean '</s>'"),
        ({"bos": "[BEGIN]"}, "Its special tokens are '<s>' and '</s>'"),
        ({"eod": "257"}, "Id 257 is '</s>'"),
        ({"eod": "2"}, "2 is a number"),
        ({"eod": "</s>", "max_document_tokens": 1}, "no room for text"),
        ({"pack_to": 9, "tokens_per_file": 8}, "less than one packed sequence"),
        ({"pack_to": 2**31}, "2147483647|2,147,483,647"),
        ({"format": "nanogpt", "dtype": "int32"}, "only uint16"),
        ({"format": "llmc", "tokens_per_file": 2**31}, "at most 2,147,483,647"),
    ],
)
def test_bad_settings_are_refused_before_text_is_read(tokenize, monkeypatch, settings, message):
    tokenize()
    monkeypatch.delattr(Shard, "texts")
    with pytest.raises(ConfigError, match=message):
        tokenize(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eod": "<|end|>"}, "not among the special_tokens of 'bpe'"),
        ({"format": "nanogpt"}, "the vocabulary has 70,000"),
    ],
)
def test_what_an_untrained_tokenizer_will_lack_is_a_config_error(run_stages, settings, message):
    stages = {
        "corpus": {"kind": "load", "path": "never-read.jsonl"},
        "bpe": {"kind": "train_bpe", "input": "corpus", "vocab_size": 70_000},
        "out": {"kind": "tokenize", "input": "corpus", "tokenizer": "bpe", **settings},
    }
    with pytest.raises(ConfigError, match=message):
        run_stages(stages)


def test_too_little_to_pack_and_too_many_files_are_errors(tokenize, monkeypatch):
    with pytest.raises(PipelineError, match="too few for one sequence of 1,000"):
        tokenize(eod="</s>", pack_to=1000)
    monkeypatch.setattr(stage_module, "MAX_FILES", 3)
    with pytest.raises(ConfigError, match="more than 3 files"):
        tokenize(tokens_per_file=1)
