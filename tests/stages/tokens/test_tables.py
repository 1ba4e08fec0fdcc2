"""Parquet output, the document index and a mix's sources, against the records themselves."""

import json
import pickle
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_pipeline import PipelineError, open_tokens
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.token_files.paths import find_datasets
from corpus_pipeline.token_files.write import encoding, shuffle
from tests.token_files.reference import word_tokenizer

EOD = 99


@pytest.fixture
def records(tmp_path, monkeypatch):
    """Two sources whose files have the same name and different fields, in many small segments."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    monkeypatch.setattr(encoding, "_TASK_SHARDS", 2)
    monkeypatch.setattr(shuffle, "MAX_GROUP", 2)
    choose, records = random.Random(0), {}
    for source, field in (("a", "score"), ("b", "line")):
        texts = (
            " " + " ".join(f"w{choose.randint(1, 98)}" for _ in range(choose.choice([0, 1, 4, 12])))
            for _ in range(20)
        )
        records[source] = [
            {"text": text, "id": f"{source}{i}", field: i / 2} for i, text in enumerate(texts)
        ]
        (tmp_path / source).mkdir()
        lines = "".join(json.dumps(record) + "\n" for record in records[source])
        (tmp_path / source / "data.jsonl").write_text(lines)
    return records


@pytest.fixture
def tokenize(run_stages, records, tmp_path):
    def run(**settings):
        stages = {
            "a": {"kind": "load", "path": "a", "keep_fields": ["id", "score"]},
            "b": {"kind": "load", "path": "b", "keep_fields": ["id", "line"]},
            "both": {"kind": "mix", "inputs": ["a", "b"]},
            "words": word_tokenizer(tmp_path / "words", 100),
            "out": {"kind": "tokenize", "input": "both", "tokenizer": "words", "eod": "</s>"},
        }
        stages["out"] |= settings
        done = run_stages(stages)
        return done.path / "out", done.metrics["out"]

    return run


def ids_of(record, limit=None):
    ids = [int(word[1:]) for word in record["text"].split()]
    return [*ids[: limit and limit - 1], EOD] if ids else []


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"shuffle": True, "tokens_per_file": 30, "max_document_tokens": 6},
        {"shuffle": True, "pack_to": 50, "tokens_per_file": 100},
        {"shuffle": True, "format": "parquet", "tokens_per_file": 30},
        {"format": "nanogpt", "tokens_per_file": 33},
    ],
    ids=str,
)
def test_every_row_of_the_index_is_the_record_at_its_file_and_line(tokenize, records, settings):
    folder, metrics = tokenize(document_index=True, **settings)
    files = [open_tokens(file, settings.get("format")) for file in find_datasets(folder)]
    stream = np.concatenate([file.ids for file in files]).tolist()
    rows = pq.read_table(folder / "documents.parquet").to_pylist()
    position, by_source = 0, Counter()
    for row in rows:
        record = records[row["mix_source"]][row["line"] - 1]
        ids = ids_of(record, settings.get("max_document_tokens"))[: len(stream) - position]
        assert (row["file"], row["first_token"], row["tokens"]) == (
            "data.jsonl",
            position,
            len(ids),
        )
        assert stream[position : position + len(ids)] == ids
        fields = row["id"], row["score"], row["fields.line"]
        assert fields == (record["id"], record.get("score"), record.get("line"))
        position += len(ids)
        by_source[row["mix_source"]] += len(ids)
    assert (position, len(rows), len({row["id"] for row in rows})) == (len(stream), 40, 40)
    assert metrics.get("remainder_tokens", 1) > 0
    for source, tokens in by_source.items():
        assert metrics[f"sources.{source}.tokens"] == tokens
        assert metrics[f"sources.{source}.share"] == tokens / len(stream)


@pytest.mark.parametrize("packing", [{}, {"pack_to": 7}], ids=str)
def test_parquet_holds_the_sequences_of_the_megatron_files(tokenize, records, packing):
    settings = {"shuffle": True, "tokens_per_file": 80, **packing}
    megatron, metrics = tokenize(**settings)
    parquet, same = tokenize(format="parquet", **settings)
    assert metrics == same
    by_id = {record["id"]: record for own in records.values() for record in own}
    for binary, file in zip(find_datasets(megatron), find_datasets(parquet), strict=True):
        table, expected, ours = pq.read_table(file), open_tokens(binary), open_tokens(file)
        sequences = [ids.tolist() for ids in expected]
        assert (file.stem, table["input_ids"].to_pylist()) == (binary.stem, sequences)
        assert table.column_names == ["input_ids", *([] if packing else ["id", "score", "line"])]
        assert packing or [ids_of(by_id[name]) for name in table["id"].to_pylist()] == sequences
        assert [ids.tolist() for ids in pickle.loads(pickle.dumps(ours))] == sequences
        assert ours.lengths.tolist() == expected.lengths.tolist()
        assert ours.extreme_lengths() == expected.extreme_lengths()


def test_datasets_opens_the_parquet_files_with_the_ids_of_the_megatron_ones(tokenize, tmp_path):
    import datasets

    expected = [ids.tolist() for ids in open_tokens(tokenize(shuffle=True)[0])]
    folder, _ = tokenize(format="parquet", shuffle=True, tokens_per_file=80, document_index=True)
    files, cache = str(folder / "tokens-*.parquet"), str(tmp_path / "datasets")
    table = datasets.Dataset.from_parquet(files, cache_dir=cache)
    assert list(table["input_ids"]) == expected


def test_parquet_files_are_always_numbered_and_take_the_dtype(tokenize):
    folder, _ = tokenize(format="parquet", dtype="int32")
    ids = pq.read_table(folder / "tokens-00000.parquet")["input_ids"]
    assert ids.type.value_type == pa.int32()


def test_a_cut_off_parquet_file_is_refused(tokenize, tmp_path):
    folder, _ = tokenize(format="parquet")
    (tmp_path / "cut.parquet").write_bytes((folder / "tokens-00000.parquet").read_bytes()[:-9])
    with pytest.raises(PipelineError, match="the file is damaged"):
        open_tokens(tmp_path / "cut.parquet")
