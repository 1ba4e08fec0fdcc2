"""Whole runs, held to the tools that people use their output with."""

from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import NAMED
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from tests.support import unavailable
from tests.tokenizer.samples import (
    DOCUMENTS,
    END,
    OLD_LIBRARY,
    as_lists,
    exported_tiktoken,
    from_hub,
    library_ids,
    parallel_lines,
    tiktoken_encoding,
)

pytestmark = pytest.mark.library


@pytest.mark.hub
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "google-bert/bert-base-uncased",
        "FacebookAI/xlm-roberta-base",
        "sentence-transformers/all-MiniLM-L6-v2",
    ],
)
def test_counts_equal_the_librarys(name, shared_data, run_stages, load_documents):
    documents = [text for text in DOCUMENTS if text.strip()] + parallel_lines(shared_data, 20)
    run = run_stages(
        {
            "corpus": load_documents(documents),
            "tokenizer": {"kind": "load_tokenizer", "hub": name},
            "counts": {"kind": "count", "input": "corpus", "tokenizer": "tokenizer"},
        }
    )
    counts = np.load(run.path / "counts/token_counts.npy")
    ids = list(chain(*library_ids(from_hub(name), documents)))
    assert (
        counts.tolist()
        == np.bincount(ids, minlength=run.metrics["tokenizer"]["vocab_size"]).tolist()
    )
    assert run.metrics["counts"]["tokens"] == len(ids)


@pytest.fixture
def trained(run_stages):
    return run_stages(
        {
            "corpus": {"kind": "load", "path": "builtin:hindi"},
            "bpe": {
                "kind": "train_bpe",
                "input": "corpus",
                "vocab_size": 2000,
                "special_tokens": [END],
            },
            "ranks": {"kind": "export", "input": "bpe", "format": "tiktoken"},
        }
    ).path


def test_a_trained_tokenizer_gives_the_same_ids_in_tokenizers_and_tiktoken(trained, shared_data):
    file, documents = trained / "bpe/tokenizer.json", DOCUMENTS + parallel_lines(shared_data, 50)
    ours = as_lists(*open_encoder(file, match_special_tokens=True).encode(Texts.of(documents)))
    assert ours == library_ids(file, documents, match=True)
    encoding = exported_tiktoken(trained / "ranks")
    assert ours == [encoding.encode(text, allowed_special="all") for text in documents]


@pytest.mark.skipif(not OLD_LIBRARY, reason="transformers needs tokenizers 0.23")
def test_a_trained_tokenizer_gives_the_same_ids_in_transformers(trained, shared_data):
    if not find_spec("transformers"):
        unavailable("transformers is not installed")
    from transformers import AutoTokenizer

    auto, documents = (
        AutoTokenizer.from_pretrained(trained / "bpe"),
        DOCUMENTS + parallel_lines(shared_data, 50),
    )
    encoder = open_encoder(trained / "bpe/tokenizer.json", match_special_tokens=True)
    ids = auto(documents)["input_ids"]
    assert ids == as_lists(*encoder.encode(Texts.of(documents)))
    assert auto.batch_decode(ids) == documents
    assert (len(auto), auto.eos_token_id) == (2000, 0)


def test_llama_3s_rank_file_gives_tiktokens_ids(run_stages, shared_data):
    if not (package := find_spec("llama_models")):
        unavailable("llama-models is not installed")
    ranks = Path(package.submodule_search_locations[0], "llama3/tokenizer.model")
    special = {"<|begin_of_text|>": 128000, "<|end_of_text|>": 128001}
    load = {
        "kind": "load_tokenizer",
        "path": str(ranks),
        "pattern": "cl100k",
        "special_tokens": list(special),
    }
    file = run_stages({"llama": load}).path / "llama/tokenizer.json"
    documents = [*DOCUMENTS, *parallel_lines(shared_data, 200), " a ".join(special)]
    encoding = tiktoken_encoding(ranks, NAMED["cl100k"], special)
    expected = [encoding.encode(text, allowed_special="all") for text in documents]
    encoder, texts = open_encoder(file, match_special_tokens=True), Texts.of(documents)
    assert as_lists(*encoder.encode(texts)) == expected
    assert as_lists(*encoder.reference.encode(texts)) == expected


def test_textbook_pairs_are_read_and_trained_exactly(run_stages, shared_data):
    pairs = shared_data / "textbook/pairs.json"
    run = run_stages(
        {
            "corpus": {"kind": "load", "path": str(pairs.with_name("input.txt"))},
            "loaded": {"kind": "load_tokenizer", "path": str(pairs)},
            "counts": {"kind": "count", "input": "corpus", "tokenizer": "loaded"},
            "bpe": {
                "kind": "train_bpe",
                "input": "corpus",
                "vocab_size": 756,
                "pattern": "none",
                "tie_break": "first_seen",
            },
            "pairs": {"kind": "export", "input": "bpe", "format": "pairs"},
        }
    )
    assert run.metrics["counts"]["tokens"] == 18_551
    assert (run.path / "pairs/pairs.json").read_bytes() == pairs.read_bytes()
