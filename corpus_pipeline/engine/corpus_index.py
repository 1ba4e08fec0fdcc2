"""A corpus in a cache entry: a list of shards, whose paths hold wherever the cache is moved."""

import json
from pathlib import Path

from corpus_pipeline.corpus.shards import Corpus, Shard
from corpus_pipeline.files import read_json


def _index(entry: Path, part: str) -> Path:
    return entry / "data" / f"corpus{'.' if part else ''}{part}.json"


def write_index(corpus: Corpus, part: str, entry: Path, entries: Path) -> None:
    """A path starts with `./` inside this entry, and with another entry's key outside it."""

    def portable(path: Path) -> str:
        if path.is_relative_to(entry):
            return f"./{path.relative_to(entry).as_posix()}"
        return path.relative_to(entries).as_posix()

    rows = [
        [
            portable(s.stem),
            s.documents,
            s.bytes,
            s.selection and portable(s.selection),
            s.lines_before,
        ]
        for s in corpus.shards
        if s.documents
    ]
    _index(entry, part).write_text(json.dumps(rows))


def read_index(part: str, entry: Path) -> Corpus:
    def located(path: str) -> Path:
        return (entry if path.startswith("./") else entry.parent) / path

    rows = read_json(_index(entry, part))
    return Corpus(
        [
            Shard(located(stem), documents, size, selection and located(selection), lines_before)
            for stem, documents, size, selection, lines_before in rows
        ]
    )
