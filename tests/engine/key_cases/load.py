from pathlib import Path

from tests.engine.key_cases import cases

# The last two change the stored shards, but neither the artifacts nor the text.
TESTED_ELSEWHERE = {("load", name) for name in ("on_bad_record", "keep_fields", "cache_text")}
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
            "records_field": ".",
        },
        same={
            "allow_duplicate_files": True,
            "quoting": "none",
            "document_per": "line",
            "separator": "x",
            "newlines": "keep",
            "shuffle_files": True,
        },
    ),
    *cases(
        "load",
        {"path": "a.jsonl", "text_field": ["text", "other"]},
        changes={"text_separator": " "},
    ),
    *cases("load", {"path": "table.csv"}, changes={"columns": ["id", "text"], "quoting": "none"}),
]


def prepare():
    Path("table.csv").write_text('text,id\n"a",1\n')
