"""From real records to shuffled, packed token files, checked against the source files alone."""

import json
import pickle
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import corpus_pipeline
from corpus_pipeline import open_tokens
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from tests.support import ROOT

STARTER = ROOT / "configs/pretraining_data.yml"
EOD = "<|endoftext|>"
SCRIPTURE = ("bible-", "tyndale-", "uw-", "biblica-")
TEMPERATURE = 3


def read_records(folder, languages):
    names = [f"{language}.jsonl.zst" for language in languages]
    lines = {name: pa.input_stream(folder / name).read().splitlines() for name in names}
    return {name: list(map(json.loads, own)) for name, own in lines.items()}


def stages_for(folder, records, budget):
    sources = {record["source"] for own in records.values() for record in own}
    family = {"for_each": {"lang": [name.partition(".")[0] for name in records]}}
    return {
        "raw": family
        | {"kind": "load", "path": f"{folder}/${{lang}}.jsonl.zst", "keep_fields": ["source"]},
        "secular": family
        | {
            "kind": "filter",
            "input": "raw-${lang}",
            "where": {"source": sorted(name for name in sources if not name.startswith(SCRIPTURE))},
        },
        "little": {"kind": "mix", "inputs": ["secular"], "bytes": "300kB"},
        "bpe": {"kind": "train_bpe", "input": "little", "vocab_size": 2000, "special_tokens": EOD},
        "mixture": {
            "kind": "mix",
            "inputs": ["secular"],
            "temperature": TEMPERATURE,
            "tokens": budget,
            "tokenizer": "bpe",
            "when_short": "repeat",
        },
        "dataset": {
            "kind": "tokenize",
            "input": "mixture",
            "tokenizer": "bpe",
            "eod": EOD,
            "shuffle": True,
            "pack_to": 512,
            "document_index": True,
        },
    }


def check(path, records, budget):
    """Return each source's shortfall in tokens. Hugging Face `tokenizers` does the counting."""
    reference = open_encoder(path / "bpe/tokenizer.json").reference
    lengths, weights = {}, {}
    for name, own in records.items():
        lengths[name] = reference.encode(Texts.of(record["text"] for record in own))[1]
        secular = np.array([not record["source"].startswith(SCRIPTURE) for record in own])
        weights[name] = lengths[name][secular].sum() ** (1 / TEMPERATURE)

    ids, drawn = open_tokens(path / "dataset/tokens").ids, defaultdict(int)
    for row in pq.read_table(path / "dataset/documents.parquet").to_pylist():
        record, length = (
            records[row["file"]][row["line"] - 1],
            lengths[row["file"]][row["line"] - 1],
        )
        assert row["source"] == record["source"]
        assert not row["source"].startswith(SCRIPTURE)
        own = ids[row["first_token"] :][: row["tokens"]].tolist()
        if len(own) == length + 1:
            assert reference.decode(own, False) == record["text"] + EOD
        else:  # packing has cut the last document
            assert row["first_token"] + len(own) == len(ids)
            assert record["text"].startswith(reference.decode(own, False).rstrip("\ufffd"))
        drawn[row["file"]] += length

    shortfalls = {
        name: budget * weights[name] / sum(weights.values()) - drawn[name] for name in records
    }
    for name, shortfall in shortfalls.items():
        assert -1 < shortfall < lengths[name].max()
    return shortfalls


def test_shares_hold_and_each_row_of_the_index_decodes_to_its_record(run_stages, shared_data):
    folder = shared_data / "multilingual"
    records = read_records(folder, ["swh", "urd"])
    check(run_stages(stages_for(folder, records, 200_000)).path, records, 200_000)


def test_the_guides_snippets_for_nanogpt_give_files_that_its_sampler_can_decode(
    tmp_path, monkeypatch
):
    guide = (ROOT / "docs/pretraining-data.md").read_text("utf-8")
    recipe = guide.split("\n### nanoGPT\n")[1].split("\n### ")[0]
    monkeypatch.chdir(tmp_path)
    overrides = dict(re.findall(r"--set ([\w.]+)=(\w+)", recipe))
    run = corpus_pipeline.run(STARTER, overrides=overrides)
    prepare, sample = re.findall(r"(?s)```python\n(.*?)```", recipe)
    exec(prepare, {})
    exec(sample, sampler := {})

    vocab_size = pickle.loads(Path("data/mine/meta.pkl").read_bytes())["vocab_size"]
    assert sampler["decode"](list(range(vocab_size)))  # any id that the model may draw
    for file, stage in {"train": "train", "val": "holdout"}.items():
        ids = np.fromfile(f"data/mine/{file}.bin", np.uint16).tolist()
        assert max(ids) < vocab_size
        texts = sampler["decode"](ids).split(EOD)[:-1]
        assert len(texts) == run.metrics[stage]["documents"]
        assert len("".join(texts).encode()) == run.metrics[stage]["bytes"]
        assert sampler["encode"](texts[0]) == ids[: len(sampler["encode"](texts[0]))]


def test_the_starter_config_finds_copies_that_boilerplate_hides(tmp_path, monkeypatch):
    def line(name):
        return " ".join(f"{name}word{i}" for i in range(30))

    pages = [f"{line(site)}\n{line(f'article{n}')}" for site in ("one", "two") for n in range(100)]
    records = [{"id": i, "language": "en", "text": page} for i, page in enumerate(pages)]
    (web := tmp_path / "web.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    monkeypatch.chdir(tmp_path)
    metrics = corpus_pipeline.run(STARTER, overrides={"vars.records": str(web)}).metrics
    parts = metrics["parts-web"]
    assert parts["train.documents"] + parts["holdout.documents"] == 100
