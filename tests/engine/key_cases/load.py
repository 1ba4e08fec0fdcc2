from tests.engine.key_cases import cases

TESTED_ELSEWHERE = {("load", "on_bad_record")}
CASES = [
    *cases(
        "load",
        {"path": "texts"},
        changes={
            "path": "texts/0.txt",
            "exclude": "1.txt",
            "encoding": "latin-1",
            "max_bytes": 20,
            "shuffle_files": True,
            "document_per": "line",
            "separator": "é",
            "newlines": "keep",
        },
        same={"path": "copy", "exclude": "*.no", "text_field": "x", "encoding": "UTF8", "seed": 1},
    ),
    *cases("load", {"path": "texts", "shuffle_files": True}, changes={"seed": 1}),
    *cases(
        "load",
        {"path": "a.jsonl"},
        changes={
            "format": "text",
            "text_field": "other",
            "text_separator": " ",
            "keep_fields": "other",
            "records_field": ".",
            "cache_text": False,
        },
        same={
            "quoting": "none",
            "document_per": "line",
            "separator": "x",
            "newlines": "keep",
            "shuffle_files": True,
        },
    ),
    *cases(
        "load",
        {"path": "a.jsonl", "format": "tsv", "columns": "text"},
        changes={"columns": ["text", "b"], "quoting": "none"},
    ),
]
