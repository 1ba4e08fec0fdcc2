import json
from pathlib import Path

from tests.engine.key_cases import cases

INPUTS = {
    "scored": {"kind": "load", "path": "scored.jsonl", "keep_fields": ["n", "odd"]},
    "pages": {"kind": "load", "path": "pages.jsonl"},
    "quotes": {"kind": "load", "path": "quotes.jsonl"},
}


def prepare():
    rows = [json.dumps({"text": f"text {n}", "n": n, "odd": n % 2 == 1}) for n in range(9)]
    Path("scored.jsonl").write_text("\n".join(rows))
    story = " ".join("abcdefghijklmnopqrst")
    pages = [f"{story}\nend", f"{story}\nfin", "a b c", "other"]
    for name, texts in (("pages", pages), ("quotes", pages[:1])):
        Path(f"{name}.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))


CASES = [
    *cases(
        "sample",
        {"input": "a", "tokens": 200, "tokenizer": "t"},
        changes={"tokens": 300, "tokenizer": "u", "seed": 1},
        same={"tokens": "0.2k"},
    ),
    *cases(
        "mix",
        {"inputs": ["a", "scored"], "tokens": 300, "tokenizer": "t", "when_short": "repeat"},
        changes={"inputs": ["b", "scored"], "temperature": 3, "tokens": 400, "tokenizer": "u"},
    ),
    *cases(
        "filter",
        {"input": "scored", "where": {"n": {"min": 3}, "odd": True}},
        changes={"where": {"odd": True, "n": {"min": 3}}, "drop_regex": "5"},
        same={"where": {"n": {"min": 3}, "odd": [True]}, "seed": 1},
    ),
    *cases("filter", {"input": "a", "drop_regex": "16"}, changes={"input": "b"}),
    *cases(
        "clean",
        {"input": "a", "replace": {"a": "b", "b": "c"}},
        changes={"replace": {"b": "c", "a": "b"}},
    ),
    *cases(
        "sample",
        {"input": "a", "bytes": 300},
        changes={"input": "b", "bytes": 400, "seed": 1},
        same={"bytes": "0.3kB"},
    ),
    *cases("sample", {"input": "a", "bytes": 9000}, changes={"when_short": "repeat"}),
    *cases(
        "truncate",
        {"input": "a", "max_documents": 9},
        changes={
            "input": "b",
            "max_documents": 8,
            "max_bytes": 50,
            "max_document_bytes": 9,
            "max_document_lines": 1,
        },
        same={"seed": 1},
    ),
    *cases("split", {"input": "a", "holdout": 0.5}, {"input": "b", "holdout": 0.2, "seed": 1}),
    *cases(
        "mix",
        {"weights": {"a": 1, "b": 1}},
        changes={"weights": {"a": 1, "b": 2}, "bytes": 200, "seed": 1},
        same={"weights": {"a": 0.5, "b": 0.5}, "when_short": "repeat"},
    ),
    *cases(
        "mix",
        {"weights": {"a": 1, "b": 1}, "bytes": 9000, "when_short": "keep"},
        changes={"when_short": "repeat", "weights": {"b": 1, "a": 1}},
    ),
    *cases(
        "clean",
        {"input": "a", "min_document_bytes": 1},
        changes={
            "input": "b",
            "normalize": "nfc",
            "strip_lines": True,
            "keep_matches": r"\S",
            "min_document_bytes": 60,
            "dedup": True,
        },
        same={"seed": 1},
    ),
    *cases("split", {"input": "scored", "holdout": 0.5}, changes={"by": "n"}),
    *cases("sample", {"input": "a", "bytes": 300}, changes={"draw_by": "text"}),
    *cases("mix", {"inputs": ["a", "b"], "bytes": 300}, changes={"draw_by": "text"}),
    *cases(
        "near_dedup",
        {"input": "pages", "similarity": 0.6},
        changes={"input": "a", "similarity": 1, "ngram": 15, "against": ["quotes"]},
        same={"seed": 1},
    ),
    *cases(
        "remove_repeated_lines",
        {"input": "pages", "min_documents": 2},
        changes={"input": "scored", "min_documents": 3},
        same={"seed": 1},
    ),
    *cases(
        "decontaminate",
        {"input": "pages", "against": ["quotes"]},
        changes={"input": "a", "against": ["b"], "ngram": 3},
        same={"seed": 1, "against": "quotes"},
    ),
    *cases(
        "export",
        {"input": "a", "format": "jsonl"},
        changes={"input": "b", "format": "parquet"},
        same={"seed": 1},
    ),
]
