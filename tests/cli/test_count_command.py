import gzip
import json
from base64 import b64encode

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from tests.cli.in_process import invoke
from tests.reading.saving import jsonl

DOCUMENTS = [f"दस्तावेज़ {i} " * (i % 5) + "<s>" * (i == 7) for i in range(200)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A tokenizer that makes one token of each word, and puts `<s>` first."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    text, start = {"Sequence": {"id": "A", "type_id": 0}}, {"id": "<s>", "type_id": 0}
    spec = {
        "version": "1.0",
        "added_tokens": [{"id": 1, "content": "<s>", "special": True, **flags}],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": start}, text],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "model": {"type": "WordLevel", "vocab": {"?": 0, "<s>": 1}, "unk_token": "?"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    (tmp_path / "a.jsonl").write_bytes(jsonl(DOCUMENTS))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(jsonl(DOCUMENTS)))


def count(data, *flags):
    done = invoke("count", data, "tokenizer.json", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("data", ["a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize(
    ("flags", "tokens"),
    [([], 803), (["--match-special-tokens"], 801), (["--add-special-tokens"], 1003)],
)
def test_totals_are_right_and_nothing_is_left_behind(tmp_path, data, flags, tokens):
    before, size = set(tmp_path.iterdir()), len("".join(DOCUMENTS).encode())
    expected = {"tokens": tokens, "documents": 200, "bytes": size, "bytes_per_token": size / tokens}
    expected |= {
        "unknown_tokens": (tokens - 200 * ("add" in str(flags)) - ("match" in str(flags))) / tokens,
        "lost_bytes": 0,
    }
    assert count(data, *flags) == expected | {"cut": 0, "dropped": 0, "skipped_files": 0}
    assert set(tmp_path.iterdir()) == before


def test_the_table_shows_the_totals():
    lines = invoke("count", "a.jsonl", "tokenizer.json").stdout.splitlines()
    assert [line.split() for line in lines[:2]] == [["tokens", "803"], ["documents", "200"]]


def test_a_rank_file_is_counted_with_its_pattern(tmp_path):
    tokens = [*(bytes([byte]) for byte in range(256)), b"12", b"34", b"1234"]
    lines = (b"%b %d\n" % (b64encode(token), rank) for rank, token in enumerate(tokens))
    (tmp_path / "ranks.tiktoken").write_bytes(b"".join(lines))
    (tmp_path / "a.txt").write_text("1234")
    for pattern, expected in (("gpt2", 1), ("cl100k", 3)):
        done = invoke("count", "a.txt", "ranks.tiktoken", "--pattern", pattern, "--json")
        assert json.loads(done.stdout)["tokens"] == expected


def test_builtin_text_can_be_counted():
    assert count("builtin:code")["documents"] >= 4


@pytest.mark.parametrize(("budget", "seed"), [(2, 0), (1000, 0), (5000, 3), (10**6, 0)])
def test_a_sample_is_the_one_that_the_stage_draws(run_stages, budget, seed):
    stages = {
        "corpus": {"kind": "load", "path": "a.jsonl*", "allow_duplicate_files": True},
        "part": {"kind": "sample", "input": "corpus", "bytes": budget, "seed": seed},
        "words": {"kind": "load_tokenizer", "path": "tokenizer.json"},
        "counts": {"kind": "count", "input": "part", "tokenizer": "words"},
    }
    expected = run_stages(stages).metrics["counts"]
    result = count("a.jsonl*", "--bytes", budget, "--seed", seed, "--allow-duplicate-files")
    for metric in ("tokens", "documents", "bytes"):
        assert result[metric] == expected[metric]
    assert result["input_documents"] == 400


def test_a_bad_record_names_its_line_and_the_flags(tmp_path):
    (tmp_path / "b.jsonl").write_bytes(jsonl(DOCUMENTS) + b'{"body": "a b"}\n')
    done = invoke("count", "b.jsonl", "tokenizer.json")
    assert (done.returncode, done.stdout) == (3, "")
    assert "b.jsonl:201: the record has no 'text' field" in done.stderr
    assert "(it has 'body'). Set text_field, or pass --skip-bad-records." in done.stderr
    assert count("b.jsonl", "--skip-bad-records")["dropped.missing_text"] == 1
    assert count("b.jsonl", "--skip-bad-records", "--text-field", "body")["tokens"] == 2
    done = invoke("count", "b.jsonl", "tokenizer.json", "--skip-bad-records", "--text-field", "x")
    assert done.returncode == 3
    assert "Every record was dropped" in done.stderr


def test_a_document_that_the_tokenizer_fails_on_is_named(monkeypatch):
    def fail(self, texts, place, real=Encoder.count):
        if DOCUMENTS[151] in texts.strings():
            raise InputError(place(texts.strings().index(DOCUMENTS[151])))
        return real(self, texts, place)

    monkeypatch.setattr(Encoder, "count", fail)
    assert invoke("count", "a.jsonl", "tokenizer.json").stderr.endswith("a.jsonl:152\n")


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ('{"q": "a b", "r": "c"}', "--format jsonl --text-field q --text-field r"),
        ('{"q": ["a", "b"]}', "--format jsonl --text-field q --text-separator -"),
        ('{"data": ["a b", "c"]}', "--format json --records-field data"),
        ('1,"a\n2,b', "--format csv --columns id,text --quoting none"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "UTF-16"])
def test_the_reading_settings_of_load_are_options(tmp_path, content, flags, encoding):
    (tmp_path / "data").write_text(content, encoding)
    assert count("data", "--encoding", encoding, *flags.split())["tokens"] == 3


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("b.json", '{"data": [{"text": "a"}]}', "(Options here: --text-field, --records-field.)"),
        ("b.tsv", 'text\n"a"', "set quoting: double. (Options here: --quoting.)"),
        ("b.jsonl", '{"Set format: x": 1}', "(it has 'Set format: x')"),
    ],
)
def test_remedies_name_options(tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    assert words in invoke("count", name, "tokenizer.json").stderr


@pytest.mark.parametrize("flag", ["--format", "--encoding", "--quoting", "--columns"])
def test_a_wrong_reading_option_is_a_usage_error(flag):
    done = invoke("count", "a.jsonl", "tokenizer.json", flag, "nonsense")
    assert done.returncode == 2
    assert flag in done.stderr


@pytest.mark.parametrize("size", ["lots", "0"])
def test_a_wrong_size_is_a_usage_error(size):
    done = invoke("count", "a.jsonl", "tokenizer.json", "--bytes", size)
    assert done.returncode == 2
    assert "--bytes" in done.stderr
