from tests.engine.key_cases import cases

INPUTS = {"both": {"kind": "mix", "weights": {"a": 3, "b": 1}}}
CASES = [
    *cases(
        "count_words",
        {"input": "a"},
        changes={"input": "b", "pattern": "gpt2", "normalize": "nfc"},
        same={"seed": 1, "pattern": "o200k"},
    ),
    *cases(
        "train_bpe",
        {"input": "a", "vocab_size": 320},
        changes={
            "input": "b",
            "vocab_size": 300,
            "pattern": "gpt2",
            "normalize": "nfc",
            "special_tokens": ["<e>"],
            "min_pair_count": 30,
            "min_word_count": 30,
            "max_token_bytes": 3,
            "checkpoint_every": 270,
            "base": "u",
            "superwords_from": 280,
        },
        same={"seed": 1, "vocab_size": "3.2e2"},
    ),
    *cases(
        "train_bpe",
        {"input": "a", "vocab_size": 270, "pattern": "none"},
        {"tie_break": "first_seen"},
    ),
    *cases(
        "train_bpe", {"input": "a", "vocab_size": 280, "base": "u"}, {"scripts": ["Devanagari"]}
    ),
    *cases("train_bpe", {"input": "a", "vocab_size": 400}, {"style": "sentencepiece"}),
    *cases(
        "train_bpe",
        {"input": "a", "vocab_size": 400, "style": "sentencepiece"},
        {"character_coverage": 0.9},
    ),
    *cases("train_bpe", {"input": "both", "vocab_size": 290}, {"balance_on": ["a", "b"]}),
]
