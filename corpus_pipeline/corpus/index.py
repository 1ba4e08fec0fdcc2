"""A corpus in a cache entry: a list of shards, which stays valid if the cache moves.

A result is found by what its inputs hold, so it may be used with inputs that hold the same in
other files. The index therefore gives paths only for the stage's own files. It names those of its
inputs by their digests, and finds them among the inputs of the run that opens it.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from corpus_pipeline.corpus.excerpts import Excerpts
from corpus_pipeline.corpus.shards import Added, Corpus, Shard, TextStore
from corpus_pipeline.files import read_json

_INDEX = "corpus.json"


class Places(NamedTuple):
    """Where a stage's shards can lie."""

    data: Path  # its folder in its own entry, which holds the index
    shared: Path  # the parent of the folders that its tasks filled
    inputs: Iterable[Corpus]


class _Row(NamedTuple):
    documents: int
    bytes: int
    lines_before: int
    mixed_from: str | None
    stored_digest: str
    stem: str | None  # None if the stored documents are an input's
    store: Any
    selection_digest: str | None
    selection: str | None  # None if there is none, or it is an input's
    repeated: bool = False
    cut: Sequence[int] = ()
    added: Sequence[Any] = ()  # file (None if it is an input's), digest, reasons


def write_index(parts: Mapping[str, Corpus], places: Places) -> None:
    given = [shard for corpus in places.inputs for shard in corpus.shards]
    borrowed = {path for shard in given for path in (shard.stem, shard.selection)}
    borrowed |= {fields.file for shard in given for fields in shard.added}

    def portable(path: Path | None) -> str | None:
        if path is None or path in borrowed:
            return None
        if path.is_relative_to(places.data):
            return f"./{path.relative_to(places.data).as_posix()}"
        return path.relative_to(places.shared).as_posix()

    def row(shard: Shard) -> _Row:
        stem = portable(shard.stem)
        return _Row(
            shard.documents,
            shard.bytes,
            shard.lines_before,
            shard.mixed_from,
            shard.stored_digest,
            stem,
            stem and shard.store and shard.store.to_json(),
            shard.selection_digest,
            portable(shard.selection),
            shard.repeated,
            shard.cut,
            [(portable(file), digest, reasons) for file, digest, reasons in shard.added],
        )

    index = {name: [row(s) for s in corpus.shards if s.documents] for name, corpus in parts.items()}
    (places.data / _INDEX).write_text(json.dumps(index))


def read_index(places: Places, open_store: Callable[[Any], TextStore]) -> dict[str, Corpus]:
    """`open_store` restores a loader's text store from its JSON."""
    given = [shard for corpus in places.inputs for shard in corpus.shards]
    stored = {shard.stored_digest: shard for shard in given}
    sources = {shard.text_digest: shard for shard in given}
    selections = {shard.selection_digest: shard.selection for shard in given} | {None: None}
    added = {fields.digest: fields.file for shard in given for fields in shard.added}

    def located(path: str) -> Path:
        return (places.data if path.startswith("./") else places.shared) / path

    def store(stem: Path, value: Any) -> TextStore:
        return Excerpts(stem, sources[value]) if isinstance(value, str) else open_store(value)

    def shard(row: _Row) -> Shard:
        if row.stem is None:
            whole = stored[row.stored_digest]
        else:
            stem = located(row.stem)
            whole = Shard(stem, 0, 0, row.stored_digest, store=row.store and store(stem, row.store))
        return replace(
            whole,
            documents=row.documents,
            bytes=row.bytes,
            lines_before=row.lines_before,
            mixed_from=row.mixed_from,
            repeated=row.repeated,
            cut=tuple(row.cut),
            added=tuple(
                Added(located(file) if file else added[digest], digest, tuple(reasons))
                for file, digest, reasons in row.added
            ),
            selection_digest=row.selection_digest,
            selection=located(row.selection) if row.selection else selections[row.selection_digest],
        )

    index = read_json(places.data / _INDEX)
    return {name: Corpus([shard(_Row(*row)) for row in rows]) for name, rows in index.items()}
