import json
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.encoders import compiled, huggingface
from corpus_pipeline.tokenizer.encoders import encoder as encoder_module
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.spec import added_token
from tests.support import ROOT
from tests.tokenizer.samples import (
    DOCUMENTS,
    END,
    OLD_LIBRARY,
    as_lists,
    edited,
    handmade,
    library_ids,
    our_ids,
    small_bpe,
    written,
)

pytestmark = pytest.mark.library

# A fault to plant in the compiled encoder, which Python imports as it starts.
WITHOUT_MERGES = """
from corpus_pipeline.tokenizer.encoders import bpe_tables
merges = bpe_tables._merges
bpe_tables._merges = lambda *arguments: merges(*arguments)[:0]
"""


@pytest.fixture
def file(tmp_path):
    """A tokenizer that the compiled encoder cannot run."""
    return edited(written(small_bpe(), tmp_path), normalizer={"type": "Lowercase"})


@pytest.mark.parametrize("limit", ["BATCH_BYTES", "BATCH_DOCUMENTS"])
def test_batches_change_neither_ids_nor_counts(file, limit, monkeypatch):
    monkeypatch.setattr(huggingface, limit, 2)
    encoder, texts = open_encoder(file), Texts.of(DOCUMENTS)
    ids, lengths = encoder.encode(texts)
    assert (ids.dtype, lengths.dtype) == (np.uint32, np.int64)
    assert as_lists(ids, lengths) == library_ids(file)
    assert encoder.count(texts).tolist() == np.bincount(ids, minlength=317).tolist()


def test_no_documents_give_no_ids(file):
    assert [len(array) for array in open_encoder(file).encode(Texts.of([]))] == [0, 0]


def test_a_special_tokens_string_is_text_unless_asked(file):
    assert 0 not in our_ids(file, [END])[0]
    assert our_ids(file, [END], match_special_tokens=True) == [[0]]


def test_stored_truncation_padding_and_dropout_are_off(file):
    expected = library_ids(file)
    padding = {"strategy": {"Fixed": 9}, "direction": "Right", "pad_to_multiple_of": None}
    edited(
        file,
        truncation={"max_length": 5, "strategy": "LongestFirst", "stride": 0},
        padding=padding | {"pad_id": 0, "pad_type_id": 0, "pad_token": END},
        model=json.loads(file.read_bytes())["model"] | {"dropout": 0.9},
    )
    assert our_ids(file) == expected


def test_added_tokens_have_the_ids_that_the_reference_gives_and_not_the_files(tmp_path):
    added = [added_token("<x>", 900), added_token("a", 5), added_token("<y>", 300)]
    file = edited(written(handmade(), tmp_path), added_tokens=added)
    vocabulary = open_encoder(file).vocabulary
    ids = [vocabulary.id_of(name) for name in ("<x>", "a", "<y>")]
    assert [ids] == library_ids(file, ["<x>a<y>"], match=True) == [[256, 97, 257]]
    assert vocabulary.size == 258


def test_a_file_is_loaded_once_until_it_changes(file):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(open_encoder, [file] * 4)
    assert all(other is first for other in others)
    edited(file, normalizer=None)
    assert open_encoder(file) is not first


def test_a_run_parses_its_tokenizer_once(tmp_path, run_stages, load_documents, monkeypatch):
    file = written(small_bpe(merges=47), tmp_path / "bpe")  # unlike any that is still loading
    specs, parsed = [], huggingface._parsed
    monkeypatch.setattr(huggingface, "_parsed", lambda spec: specs.append(spec) or parsed(spec))
    monkeypatch.setattr(encoder_module, "read_spec", None)
    uses = {"input": "corpus", "tokenizer": "bpe"}
    run_stages(
        {
            "corpus": load_documents(DOCUMENTS),
            "bpe": {"kind": "load_tokenizer", "path": str(file)},
            "count": {"kind": "count", **uses},
            "tokens": {"kind": "tokenize", **uses},
        }
    )
    assert sum(len(spec["model"]["merges"]) == 47 for spec in specs) == 1


def test_the_log_says_why_the_reference_runs(file, caplog):
    with caplog.at_level(logging.INFO):
        open_encoder(file).count(Texts.of(["a"]))
    assert "Hugging Face tokenizers, because it rewrites text with Lowercase" in caplog.text


def test_the_document_that_the_reference_fails_on_is_named(file, monkeypatch):
    monkeypatch.setattr(huggingface, "BATCH_DOCUMENTS", 2)
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "?"}
    edited(file, model=model, pre_tokenizer=None, added_tokens=[], decoder=None)
    with pytest.raises(InputError, match=r"^data:3: tokenizers .* fails .* begins 'b'"):
        open_encoder(file).count(Texts.of("aaaba"), lambda i: f"data:{i}")


def test_a_regex_that_gives_up_names_its_document(tmp_path):
    """0.23 panics here, which `except Exception` would not catch."""
    regex, size = (r"(a|aa)+(?=b)", 60) if OLD_LIBRARY else (r"a+(?!\S)|.", 2_000_000)
    bpe = replace(handmade(), pattern=Pattern.of_regex(regex))
    with pytest.raises(InputError, match=r"^document 2: tokenizers .* fails on this document"):
        our_ids(written(bpe, tmp_path), ["fine", "a" * size])


def test_every_run_catches_a_compiled_encoder_that_disagrees(tmp_path, monkeypatch):
    file, texts = written(small_bpe(), tmp_path), Texts.of(DOCUMENTS)
    for _ in range(5):
        open_encoder(file).count(texts)
    wrong = np.array([1], np.uint32), np.array([1])
    monkeypatch.setattr(compiled.CompiledEncoder, "encode", lambda *_: wrong)
    with pytest.raises(InputError, match=r"^data:0: the compiled encoder .* different ids"):
        open_encoder(file).count(texts, lambda i: f"data:{i}")


@pytest.mark.parametrize("kind", ["tokenize", "count"])
def test_the_run_command_fails_if_our_ids_differ_from_the_references(
    tmp_path, cli, load_documents, kind
):
    stages = {
        "corpus": load_documents(["4", "the other theatre"]),
        "bpe": {"kind": "load_tokenizer", "path": str(written(small_bpe(), tmp_path / "bpe"))},
        "ids": {"kind": kind, "input": "corpus", "tokenizer": "bpe"},
    }
    (tmp_path / "run.yml").write_text(json.dumps({"name": "run", "stages": stages}))
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_MERGES)
    done = cli("run", "run.yml", env={"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])})
    assert done.returncode == 3
    assert "different ids for 'the other theatre'" in done.stderr
    assert not list(tmp_path.glob("runs/run/*/ids/*"))


@pytest.mark.parametrize("wrong", [317, -1])
def test_decoding_refuses_an_id_that_the_tokenizer_lacks(file, wrong):
    with pytest.raises(InputError, match=f"id {wrong} is not in this tokenizer.* 0 to 316"):
        open_encoder(file).decode(np.array([5, wrong, 6]))


def test_an_id_that_only_the_post_processor_has_is_refused(file):
    edited(file, post_processor={"type": "BertProcessing", "cls": [END, 0], "sep": ["[SEP]", 900]})
    with pytest.raises(InputError, match="adds id 900"):
        open_encoder(file, add_special_tokens=True)


@pytest.mark.parametrize("fields", [{"normalizer": "NFC"}, {"pre_tokenizer": {"type": "Split"}}])
def test_a_malformed_component_gets_the_references_message(file, fields):
    with pytest.raises(InputError, match=r"tokenizer\.json: tokenizers .* cannot load it"):
        open_encoder(edited(file, **fields)).count(Texts.of(["a"]))
