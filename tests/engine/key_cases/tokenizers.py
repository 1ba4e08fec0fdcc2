from pathlib import Path

import pytest

from tests.engine.key_cases import STORED, cases


def prepare():
    for name, text in (("a.jinja", "{{ a }}"), ("b.jinja", "{{ b }}")):
        Path(name).write_text(text)


CASES = [
    *cases(
        "configure_tokenizer",
        {"input": "t", "chat_template": "a.jinja"},
        changes={
            "input": "u",
            "special_tokens": ["<x>"],
            "added_tokens": ["zz"],
            "reserved_tokens": 2,
            "pad_to_multiple_of": 64,
            "roles": {"eos": "<e>"},
            "add_bos": True,
            "chat_template": "b.jinja",
            "model_max_length": 8,
        },
        same={"seed": 1},
    ),
    *cases(
        "prune_tokenizer",
        {"input": "t", "corpus": "a", "vocab_size": 265},
        changes={"input": "u", "corpus": "b", "vocab_size": 266},
        same={"seed": 1},
    ),
    *cases(
        "load_tokenizer",
        {"path": "ranks.tiktoken", "pattern": "o200k"},
        changes={"pattern": "gpt2", "special_tokens": ["<x>"], "vocab_size": 999},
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
