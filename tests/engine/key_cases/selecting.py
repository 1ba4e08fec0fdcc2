from tests.engine.key_cases import cases

CASES = [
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
    *cases(
        "export",
        {"input": "a", "format": "jsonl"},
        changes={"input": "b", "format": "parquet"},
        same={"seed": 1},
    ),
]
