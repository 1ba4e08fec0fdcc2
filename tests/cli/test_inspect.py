import base64
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer
from typer.testing import CliRunner

from corpus_pipeline.cli.inspect import command
from corpus_pipeline.errors import ConfigError, InputError
from tests.token_files.reference import (
    EOD,
    byte_tokenizer,
    pack,
    tokenizer_without,
    word_tokenizer,
    write_indexed,
)

DOCUMENTS = [[[*"नमस्ते".encode(), EOD]], [], [[*b"a\x1b[2J\n"], [EOD, 98, EOD]]]


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    """Run the command in this process, beside the dataset `set` and the tokenizer `bytes`."""
    monkeypatch.chdir(tmp_path)
    write_indexed(tmp_path / "set", DOCUMENTS)
    byte_tokenizer(tmp_path / "bytes")
    app = typer.Typer()
    app.command()(command)

    def run(line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in line else result.stdout

    return run


def test_what_people_see(inspect):
    shown = inspect(
        "set.idx --tokenizer bytes --max-token-ids 3 --eod-token-id 257 --num-samples 2"
    )
    assert shown.splitlines() == [
        "format     megatron",
        "dtype      uint16",
        "sequences  3",
        "documents  3",
        "tokens     28",
        "length     min 3, max 19, mean 9.33",
        "",
        "sequence 0: 19 tokens",
        "  ids   224 164 168 ... (16 more)",
        "  eod   at 18",
        "  text  नमस्ते</s>",
        "",
        "sequence 1: 6 tokens",
        "  ids   97 27 91 ... (3 more)",
        "  eod   none",
        "  text  a\\x1b[2J\\n",
    ]


def test_json_holds_the_chosen_sequences(inspect):
    flags = "--start-index 2 --eod-token-id 257 --tokenizer bytes --skip-special-tokens"
    assert inspect(f"set --json {flags}")["samples"] == [
        {
            "index": 2,
            "length": 3,
            "ids": [EOD, 98, EOD],
            "eod_count": 2,
            "eod_positions": [0, 2],
            "text": "b",
            "text_is_cut": False,
        }
    ]


def test_a_long_sequence_is_cut_between_characters(inspect, tmp_path):
    (tmp_path / "flat.bin").write_bytes(pack("H", [*"कि".encode()] * 500 + [9999]))
    found = inspect("flat.bin --format nanogpt --json --tokenizer bytes --max-text-chars 41")
    assert found["samples"][0]["text"] == ("कि" * 21)[:41]  # and the bad id was never reached
    assert (found["samples"][0]["text_is_cut"], found["documents"]) == (True, None)


def test_ids_are_checked_beyond_the_samples(inspect):
    assert "all fit a vocabulary of 258; the highest is 257" in inspect("set --vocab-size 258")
    found = inspect("set --vocab-size 257 --num-samples 0 --json", status=1)
    assert found["ids_outside"] == 3
    assert found["first_outside"] == {"file": "set.bin", "sequence": 0, "position": 18, "id": EOD}


def test_several_files_read_as_one_dataset(inspect, tmp_path):
    write_indexed(tmp_path / "z", [[[5], [-1, 6]]], "i", modes=[0, 1])
    found = inspect(". --json --start-index 2 --num-samples 2 --vocab-size 999", status=1)
    assert (found["files"], found["sequences"], found["min_length"]) == (2, 5, 1)
    assert found["samples"][1] == {"index": 3, "length": 1, "ids": [5], "mode": 0}
    assert found["first_outside"] == {"file": "z.bin", "sequence": 1, "position": 0, "id": -1}


def test_an_empty_set_and_one_of_floats(inspect, tmp_path):
    write_indexed(tmp_path / "empty", [])
    assert "sequences  0" in inspect("empty --vocab-size 5")
    assert inspect("empty --json")["mean_length"] is None
    write_indexed(tmp_path / "floats", [[[0.5, float("nan")]]], "f")
    assert inspect("floats --json --vocab-size 5", status=1)["samples"][0]["ids"] == [0.5, None]


def test_a_tokenizer_even_beside_a_models_weights(inspect, tmp_path):
    (tmp_path / "bytes/pytorch_model.bin").write_bytes(b"weights")
    assert "<s> = 256, </s> = 257" in inspect("bytes")
    assert inspect("bytes/tokenizer.json --json")["vocab_size"] == 258


def test_a_rank_file_takes_a_pattern(inspect, tmp_path):
    ranks = (f"{base64.b64encode(bytes([byte])).decode()} {byte}\n" for byte in range(256))
    (tmp_path / "own.tiktoken").write_text("".join(ranks))
    write_indexed(tmp_path / "hi", [[[*b"hi"]]])
    assert inspect("own.tiktoken --pattern cl100k --json")["pattern"] == "cl100k"
    assert inspect("hi --tokenizer own.tiktoken --pattern cl100k").endswith("text  hi\n")
    with pytest.raises(ConfigError, match="--pattern applies to decoded text"):
        inspect("hi --pattern cl100k")


def test_a_tokenizer_that_drops_text_gets_a_warning(inspect, tmp_path, caplog):
    inspect("bytes")
    assert not caplog.messages
    for byte, example in ((b"\x04", "U+0004"), (b"\xe0", "U+0800"), (b"\xf4", "U+100000")):
        tokenizer_without(byte, tmp_path / byte.hex())
        inspect(byte.hex())
        assert caplog.messages[-1].endswith(f"no token for, such as {example}.")


def test_unknown_tokens_in_the_sequences_shown_get_a_warning(inspect, tmp_path, caplog):
    word_tokenizer(tmp_path / "words", 5)
    write_indexed(tmp_path / "lossy", [[[1, 0, 0]], [[2]]])
    assert "  unk   2 unknown tokens\n" in inspect("lossy --tokenizer words")
    assert "the unknown token makes up 2 of 4 tokens" in caplog.text


@pytest.mark.parametrize("format", ["megatron", "parquet"])
def test_the_index_leads_from_a_sequence_to_its_records(inspect, run_stages, tmp_path, format):
    records = [{"text": text, "id": f"\x1b{text}"} for text in ("aaaaa", "b", "ccc", "dddddd")]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    settings = {"format": format, "pack_to": 4, "tokens_per_file": 4, "document_index": True}
    stages = {
        "text": {"kind": "load", "path": "in.jsonl", "keep_fields": ["id"]},
        "vocab": {"kind": "load_tokenizer", "path": "bytes"},
        "ids": {"kind": "tokenize", "input": "text", "tokenizer": "vocab", **settings},
    }
    folder = run_stages(stages).path / "ids"
    assert inspect(f"{folder} --start-index 1 --num-samples 1").splitlines()[-3:] == [
        r'  from  in.jsonl:1 id="\x1baaaaa"',
        r'        in.jsonl:2 at 1 id="\x1bb"',
        r'        in.jsonl:3 at 2 id="\x1bccc"',
    ]
    [sample] = inspect(f"{folder}/tokens-00002 --json")["samples"]
    last = {"position": 1, "first_token": 9, "tokens": 3, "file": "in.jsonl", "line": 4}
    assert sample["documents"][1:] == [last | {"fields": {"id": "\x1bdddddd"}}]
    outside = inspect(f"{folder} --vocab-size 100 --json", status=1)["first_outside"]
    assert (outside["file"][:12], outside["sequence"], outside["position"]) == (
        "tokens-00002",
        0,
        1,
    )


def test_another_datasets_index_is_not_used(inspect, tmp_path, caplog):
    pq.write_table(pa.table({"text": ["a"]}), tmp_path / "documents.parquet")
    assert "from" not in inspect("set")
    assert "is not the index of set.bin" in caplog.text
    (tmp_path / "documents.parquet").rename(tmp_path / "text.parquet")
    with pytest.raises(InputError, match="this is not a token file"):
        inspect("text.parquet")


def test_a_run_directory(inspect, run_stages):
    run = run_stages({"ids": {"kind": "load_tokens", "path": "set"}})
    assert "28" in next(line for line in inspect("runs/test/latest").splitlines() if "ids" in line)
    assert inspect(f"{run.path} --json")["status"] == run.manifest["status"]
    with pytest.raises(InputError, match="neither token files nor a tokenizer"):
        inspect(f"{run.path}/ids")


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("set --start-index 3", ConfigError, "numbered 0 to 2"),
        ("set --skip-special-tokens", ConfigError, "Add --tokenizer"),
        ("sett", InputError, "Did you mean 'set'"),
        ("bytes/tokens", InputError, "no such file, folder or dataset prefix"),
        ("wide --tokenizer bytes", InputError, "wide.bin: sequence 0: id 300"),
    ],
)
def test_mistakes(inspect, tmp_path, line, error, message):
    write_indexed(tmp_path / "wide", [[[300]]])
    with pytest.raises(error, match=message):
        inspect(line)
