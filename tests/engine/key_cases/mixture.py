from tests.engine.key_cases import cases

INPUTS = {
    "prose": {"kind": "load", "path": "builtin:english", "document_per": "paragraph"},
    "programs": {"kind": "load", "path": "builtin:code", "document_per": "paragraph"},
    "prose_bpe": {"kind": "train_bpe", "input": "prose", "vocab_size": 400},
    "program_bpe": {"kind": "train_bpe", "input": "programs", "vocab_size": 400},
}

CASES = cases(
    "infer_mixture",
    {"tokenizer": "prose_bpe", "inputs": ["prose", "programs"]},
    changes={"tokenizer": "program_bpe", "inputs": ["programs", "prose"], "seed": 1},
)
