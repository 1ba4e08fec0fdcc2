from tests.engine.key_cases import STORED, cases

TESTED_ELSEWHERE = {("load_tokens", "format"), ("load_tokens", "dtype")}
CASES = [
    *cases(
        "tokenize",
        {"input": "a", "tokenizer": "t", "eod": "<e>"},
        changes={
            "input": "b",
            "tokenizer": "u",
            "format": "nanogpt",
            "dtype": "int32",
            "bos": "<s>",
            "eod": "<s>",
            "max_document_tokens": 5,
            "pack_to": 16,
            "tokens_per_file": 200,
            "shuffle": True,
            "document_index": True,
            "special_tokens_in_text": "match",
        },
        same={"seed": 1},
    ),
    *cases("tokenize", {"input": "a", "tokenizer": "t", "shuffle": True}, changes={"seed": 1}),
    *cases(
        "load_tokens",
        {"path": "stored/dataset"},
        changes={"path": "llmc.bin"},
        same={"path": str(STORED / "dataset" / "tokens.idx"), "seed": 1},
    ),
    *cases(
        "count",
        {"input": "a", "tokenizer": "templated"},
        changes={
            "input": "b",
            "tokenizer": "u",
            "add_special_tokens": True,
            "special_tokens_in_text": "match",
        },
        same={"seed": 1},
    ),
]
