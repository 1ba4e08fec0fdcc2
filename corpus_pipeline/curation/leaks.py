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
    slots: Numbers  # the passages' hashes in an open-addressed table, with 0 for an empty slot
    first_items: NDArray[np.uint32]  # for each slot, the first item that has its passage
    passages: NDArray[np.uint32]  # item `i` has the slots `passages[offsets[i]:offsets[i + 1]]`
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
    offsets = np.r_[0, np.concatenate(counts).cumsum()]
    filter_words = sum(map(len, hashes + beginnings)) // _HASHES_PER_FILTER_WORD
    slots = 1 << int(offsets[-1] * 3 // 2).bit_length()
    table = ItemTable(
        np.zeros(1 << max(filter_words.bit_length(), 12), np.int64),
        np.zeros(slots, np.int64),
        np.zeros(slots, np.uint32),
        np.empty(offsets[-1], np.uint32),
        offsets,
    )
    for batch in hashes + beginnings:
        _add(table.bloom, batch)
    _fill(table, np.concatenate(hashes))
    for name, array in table._asdict().items():
        np.save(folder / f"{name}.npy", array)
    return short


class _Found(NamedTuple):
    """Each number is stored plus 1, so that 0 stands for none."""

    items: NDArray[np.uint32]  # for each document, the first item that it quotes
    documents: NDArray[np.uint32]  # for each slot, the first document that has its passage


def save_leaks(table_folder: Path, ngram: int, shard: Shard, folder: Path) -> None:
    """Save each leaking document with its first item, and each passage with its first document."""
    table, texts = ItemTable.open(table_folder), shard.texts()
    found = _Found(np.zeros(len(texts), np.uint32), np.zeros(len(table.slots), np.uint32))
    for batch in texts.batches(BATCH_BYTES):
        part = texts.take(batch)
        words = split_words(part)
        beginnings = hash_ngrams(part, words, min(ngram, MIN_ITEM_WORDS))
        _scan(words, beginnings, ngram * WHOLE, table, found, batch.start)
        advance(int(part.sizes.sum()))
    for name, numbers in zip((_DOCUMENTS_FILE, PASSAGES_FILE), found, strict=True):
        which = np.flatnonzero(numbers != 0)
        np.save(folder / name, np.stack([which, numbers[which] - 1]))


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
def _fill(table: ItemTable, hashes: Numbers) -> None:
    for item in range(len(table.offsets) - 1):
        for at in range(table.offsets[item], table.offsets[item + 1]):
            slot = _slot(table.slots, hashes[at])
            if not table.slots[slot]:
                table.slots[slot], table.first_items[slot] = hashes[at], item
            table.passages[at] = slot


@inline
def _slot(slots: Numbers, hashed: int) -> int:
    """The slot that has this hash, or the empty one where it belongs."""
    slot = hashed & len(slots) - 1
    while get(slots, slot) and get(slots, slot) != hashed:
        slot = slot + 1 & len(slots) - 1
    return slot


@lean_kernel
def _scan(
    words: Words, beginnings: NGrams, quarters: int, table: ItemTable, found: _Found, first: int
) -> None:
    """Look up each run of words that may be a passage. The batch begins at document `first`."""
    for document in range(len(words.offsets) - 1):
        first_ngram = beginnings.offsets[document]
        for at in range(first_ngram, beginnings.offsets[document + 1]):
            if not _may_hold(table.bloom, get(beginnings.hashes, at)):
                continue
            _look_up(table, get(beginnings.hashes, at), found, first + document)
            window, unit = EMPTY_WINDOW, words.offsets[document] + at - first_ngram
            while unit < words.offsets[document + 1] and window_quarters(window) < quarters:
                is_longer = window_quarters(window) >= MIN_ITEM_WORDS * WHOLE
                window, unit = extended(window, words, unit), unit + 1
                if is_longer and _may_hold(table.bloom, window_hash(window)):
                    _look_up(table, window_hash(window), found, first + document)


@inline
def _look_up(table: ItemTable, hashed: int, found: _Found, document: int) -> None:
    slot = _slot(table.slots, hashed)
    if get(table.slots, slot):
        put(found.items, document, get(found.items, document) or get(table.first_items, slot) + 1)
        put(found.documents, slot, get(found.documents, slot) or document + 1)
