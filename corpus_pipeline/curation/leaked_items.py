"""Which test items leaked, how much of each, and where to."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corpus_pipeline.corpus.shards import Corpus
from corpus_pipeline.curation.catalog import Catalog
from corpus_pipeline.curation.leaks import PASSAGES_FILE, ItemTable, Numbers, Scanned
from corpus_pipeline.files import load_array

_ROWS_PER_WRITE = 1 << 16
_QUOTED_BYTES = 1000


class LeakedItems(NamedTuple):
    """Each item of which an n-gram was found, even if no dropped document names it as its match."""

    items: Numbers
    ngrams: Numbers
    ngrams_found: Numbers
    first_documents: Numbers

    def take(self, which: slice | Numbers) -> "LeakedItems":
        return LeakedItems(*(column[which] for column in self))

    def worst(self, limit: int) -> "LeakedItems":
        """Those with the largest share of their n-grams found."""
        return self.take(np.argsort(-self.ngrams_found / self.ngrams, kind="stable")[:limit])


def find(table_folder: Path, scanned: Iterable[tuple[Scanned, int]]) -> LeakedItems:
    """Each shard's result comes with the position of its first document."""
    table, never = ItemTable.open(table_folder), np.iinfo(np.int64).max
    first_documents = np.full(len(table.slots), never)
    for shard, position in scanned:
        passages, documents = load_array(shard.folder / PASSAGES_FILE)
        first_documents[passages] = np.minimum(first_documents[passages], documents + position)
    documents, starts = first_documents[table.passages], table.offsets[:-1]
    found = np.add.reduceat(documents < never, starts, dtype=np.int64)
    firsts = np.minimum.reduceat(documents, starts)
    every = LeakedItems(np.arange(len(starts)), np.diff(table.offsets), found, firsts)
    return every.take(np.flatnonzero(found))


def count_by_corpus(leaked: LeakedItems, corpora: Mapping[str, Corpus]) -> dict[str, Any]:
    sizes = [corpus.documents for corpus in corpora.values()]
    counts = np.diff(np.searchsorted(leaked.items, np.cumsum([0, *sizes]))).tolist()
    return {
        name: {"items": size, "leaked": count}
        for name, size, count in zip(corpora, sizes, counts, strict=True)
    }


def write_all(leaked: LeakedItems, items: Catalog, documents: Catalog, path: Path) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for start in range(0, len(leaked.items), _ROWS_PER_WRITE):
            rows = _rows(leaked.take(slice(start, start + _ROWS_PER_WRITE)), items, documents)
            file.writelines(encode(row) + "\n" for row in rows)


def quote(items: Catalog, documents: Catalog, worst: LeakedItems) -> list[dict[str, Any]]:
    """Name a few items, with the beginning of each."""
    rows, texts = _rows(worst, items, documents), items.heads(_QUOTED_BYTES, worst.items)
    return [row | {"text": text} for row, text in zip(rows, texts, strict=True)]


def _rows(leaked: LeakedItems, items: Catalog, documents: Catalog) -> list[dict[str, Any]]:
    places, quoting = items.places(leaked.items), documents.places(leaked.first_documents)
    counts = leaked.ngrams.tolist(), leaked.ngrams_found.tolist()
    return [
        place | {"ngrams": ngrams, "ngrams_found": found, "first_found_in": document}
        for place, ngrams, found, document in zip(places, *counts, quoting, strict=True)
    ]
