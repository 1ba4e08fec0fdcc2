"""Finding the documents that share an n-gram with a test item, or hold a short item whole.

Both kinds of *passage* have at least `shortest` words, so each begins with an n-gram of that
length. A document's n-grams of that length pass a Bloom filter, which nearly all of them fail.
Only from those that are left are the longer runs of words hashed and looked up.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.edits import Edit
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.curation.catalog import Catalog
from corpus_pipeline.curation.characters import WHOLE
from corpus_pipeline.curation.ngrams import (
    EMPTY_WINDOW,
    NGrams,
    extended,
    hash_ngrams,
    window_hash,
    window_quarters,
)
from corpus_pipeline.curation.words import BATCH_BYTES, Words, split_words
from corpus_pipeline.files import load_array
from corpus_pipeline.progress import advance

Numbers = NDArray[np.int64]

MIN_ITEM_WORDS = 8  # shorter phrases occur in unrelated text
_HASHES_PER_FILTER_WORD = 3  # at most, which lets under 0.3% of other hashes pass
_DOCUMENTS_FILE, PASSAGES_FILE = "documents.npy", "passages.npy"


class ItemTable(NamedTuple):
    """The test items' passages. It is stored as one file for each array."""

    bloom: Numbers  # has every passage, and the n-gram that each begins with
    hashes: Numbers  # of the distinct passages, in ascending order
    first_items: Numbers  # for each of those, the first item that has it
    passages: Numbers  # item `i` has the passages `passages[offsets[i]:offsets[i + 1]]`
    offsets: Numbers

    @classmethod
    def open(cls, folder: Path) -> "ItemTable":
        files = (folder / f"{name}.npy" for name in cls._fields)
        return cls(*(read_only(load_array(file, mapped=True)) for file in files))


def save_table(ngram: int, shards: Sequence[Shard], folder: Path) -> int:
    """Build the table of the shards' documents, and return how many are too short to search for."""
    shortest, none = min(ngram, MIN_ITEM_WORDS), np.empty(0, np.int64)
    hashes, beginnings, counts, short = [none], [none], [none], 0
    for texts in (shard.texts() for shard in shards):
        for part in map(texts.take, texts.batches(BATCH_BYTES)):
            words = split_words(part)
            passages = hash_ngrams(part, words, ngram)
            hashes.append(passages.hashes)
            counts.append(np.diff(passages.offsets))
            beginnings.append(hash_ngrams(part, words, shortest).hashes)
            short += int((words.quarters_per_document() < shortest * WHOLE).sum())
            advance(int(part.sizes.sum()))
    filter_words = sum(map(len, hashes + beginnings)) // _HASHES_PER_FILTER_WORD
    bloom = np.zeros(1 << max(filter_words.bit_length(), 12), np.int64)
    for batch in hashes + beginnings:
        _add(bloom, batch)
    del beginnings
    offsets = np.r_[0, np.concatenate(counts).cumsum()]
    distinct, firsts, numbers = np.unique(np.concatenate(hashes), True, True)
    table = ItemTable(
        bloom, distinct, np.searchsorted(offsets, firsts, "right") - 1, numbers, offsets
    )
    for name, array in table._asdict().items():
        np.save(folder / f"{name}.npy", array)
    return short


def save_leaks(table_folder: Path, ngram: int, shard: Shard, folder: Path) -> None:
    """Save each leaking document with its first item, and each passage with its first document."""
    table, texts = ItemTable.open(table_folder), shard.texts()
    by_document, by_passage = [np.empty((2, 0), np.int64)], [np.empty((2, 0), np.int64)]
    for batch in texts.batches(BATCH_BYTES) if len(table.hashes) else ():
        part = texts.take(batch)
        words = split_words(part)
        beginnings = hash_ngrams(part, words, min(ngram, MIN_ITEM_WORDS))
        found = np.empty((len(beginnings.hashes) // 16, 2), np.int64)
        while (count := _scan(words, beginnings, ngram * WHOLE, table.bloom, found)) > len(found):
            found = np.empty((count, 2), np.int64)
        documents, hashes = found[:count].T
        passages = np.searchsorted(table.hashes[:-1], hashes)
        if (real := table.hashes[passages] == hashes).any():
            documents, passages = documents[real] + batch.start, passages[real]
            by_document.append(_firsts(documents, table.first_items[passages]))
            by_passage.append(_firsts(passages, documents))
        advance(int(part.sizes.sum()))
    np.save(folder / _DOCUMENTS_FILE, np.hstack(by_document))
    np.save(folder / PASSAGES_FILE, _firsts(*np.hstack(by_passage)))


def _firsts(keys: Numbers, values: Numbers) -> Numbers:
    """Two rows: the distinct keys, and the first value that each has."""
    distinct, firsts = np.unique(keys, return_index=True)
    return np.stack([distinct, values[firsts]])


class Scanned(NamedTuple):
    """The folder that `save_leaks` filled."""

    folder: Path

    @property
    def digest(self) -> str:
        """For a task's key. The cache names the folder by its content."""
        return self.folder.name


def drop_leaks(items: Catalog, scanned: Scanned, shard: Shard) -> Edit:
    return items.drop(shard, "leak", *load_array(scanned.folder / _DOCUMENTS_FILE))


@lean_kernel
def _add(bloom: Numbers, hashes: Numbers) -> None:
    for hashed in hashes:
        put(bloom, hashed & len(bloom) - 1, get(bloom, hashed & len(bloom) - 1) | _bits(hashed))


@inline
def _may_hold(bloom: Numbers, hashed: int) -> bool:
    return _bits(hashed) & ~get(bloom, hashed & len(bloom) - 1) == 0


@inline
def _bits(hashed: int) -> int:
    """A hash's low bits choose a word of the filter, and its high bits four bits in that word."""
    bits = 0
    for shift in (40, 46, 52, 58):
        bits |= 1 << (hashed >> shift & 63)
    return bits


@lean_kernel
def _scan(words: Words, beginnings: NGrams, quarters: int, bloom: Numbers, found: Numbers) -> int:
    """List (document, hash) for each run of words that may be a passage, and return their number.

    Those for which `found` has no room are only counted.
    """
    count = 0
    for document in range(len(words.offsets) - 1):
        first_ngram = beginnings.offsets[document]
        for at in range(first_ngram, beginnings.offsets[document + 1]):
            if not _may_hold(bloom, get(beginnings.hashes, at)):
                continue
            count = _note(found, count, document, get(beginnings.hashes, at))
            window, unit = EMPTY_WINDOW, words.offsets[document] + at - first_ngram
            while unit < words.offsets[document + 1] and window_quarters(window) < quarters:
                is_longer = window_quarters(window) >= MIN_ITEM_WORDS * WHOLE
                window, unit = extended(window, words, unit), unit + 1
                if is_longer and _may_hold(bloom, window_hash(window)):
                    count = _note(found, count, document, window_hash(window))
    return count


@inline
def _note(found: Numbers, count: int, document: int, hashed: int) -> int:
    if count < len(found):
        found[count, 0], found[count, 1] = document, hashed
    return count + 1
