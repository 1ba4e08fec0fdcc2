import pytest

from tests.engine.key_cases import STORED, cases

CASES = [
    *cases(
        "load_tokenizer",
        {"path": "ranks.tiktoken", "pattern": "o200k"},
        changes={"pattern": "gpt2", "special_tokens": ["<x>"]},
        same={"seed": 1},
    ),
    *cases(
        "load_tokenizer",
        {"path": "stored/bpe"},
        changes={"path": "templated.json"},
        same={"path": str(STORED / "bpe")},
    ),
    *cases(
        "load_tokenizer",
        {"hub": "openai-community/gpt2"},
        changes={"hub": "google-bert/bert-base-uncased"},
        same={"revision": "main"},
        marks=pytest.mark.hub,
    ),
]
