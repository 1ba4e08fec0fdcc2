"""A corpus in a cache entry: a list of shards, whose paths stay valid if the cache moves."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from corpus_pipeline.corpus.shards import Corpus, Shard, TextStore
from corpus_pipeline.files import read_json

_INDEX = "corpus.json"


def write_index(parts: Mapping[str, Corpus], folder: Path, entries: Path) -> None:
    """A path starts with `./` in `folder`'s own entry, and with another entry's key outside it."""

    def portable(path: Path) -> str:
        if path.is_relative_to(folder.parent):
            return f"./{path.relative_to(folder.parent).as_posix()}"
        return path.relative_to(entries).as_posix()

    def row(s: Shard) -> list[object]:
        selection = s.selection and portable(s.selection)
        store = s.store and s.store.to_json()
        return [
            portable(s.stem),
            s.documents,
            s.bytes,
            selection,
            s.lines_before,
            store,
            s.mixed_from,
        ]

    index = {name: [row(s) for s in corpus.shards if s.documents] for name, corpus in parts.items()}
    (folder / _INDEX).write_text(json.dumps(index))


def read_index(
    folder: Path, entries: Path, open_store: Callable[[Any, str], TextStore] | None = None
) -> dict[str, Corpus]:
    """`open_store` restores a shard's text store from its JSON and the key of its entry."""

    def located(path: str) -> Path:
        return (folder.parent if path.startswith("./") else entries) / path

    def shard(row: list[Any]) -> Shard:
        stem, documents, size, selection, lines_before, store, source = row
        selection = selection and located(selection)
        if store and open_store:
            store = open_store(store, located(stem).relative_to(entries).parts[0])
        return Shard(located(stem), documents, size, selection, lines_before, store, source)

    index = read_json(folder / _INDEX)
    return {name: Corpus(list(map(shard, rows))) for name, rows in index.items()}
