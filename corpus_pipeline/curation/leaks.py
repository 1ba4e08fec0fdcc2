"""Finding the documents that share an n-gram with a test item, or hold a short item whole.

Both kinds of *passage* have at least eight words. A quick hash of the last six words, the
*ending*, is rolled along each document. Each of a passage's last three units has its ending inside
the passage, so it is enough to try every third ending on a Bloom filter, which nearly all fail.
Only where one passes are the runs of words that end at those three units hashed and looked up.
An `ngram` under eight makes these numbers smaller.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, leading_zeros, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.edits import Edit
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.curation.catalog import Catalog
from corpus_pipeline.curation.characters import WHOLE
from corpus_pipeline.curation.ngrams import hash_ngrams, hash_wordless, prepended
from corpus_pipeline.curation.words import BATCH_BYTES, Words, scramble, split_words
from corpus_pipeline.files import load_array
from corpus_pipeline.progress import advance

Numbers = NDArray[np.int64]

MIN_ITEM_WORDS = 8  # shorter phrases occur in unrelated text
_ENDING_WORDS = 6  # fewer would often pass in unrelated text
_MAX_STRIDE = MIN_ITEM_WORDS - _ENDING_WORDS + 1
_HASHES_PER_FILTER_WORD = 4  # at most, which lets under 1% of other hashes pass
_DOCUMENTS_FILE, PASSAGES_FILE = "documents.npy", "passages.npy"


class ItemTable(NamedTuple):
    """The test items' passages. It is stored as one file for each array."""

    bloom: Numbers  # has the items' endings, and the complements of a short item's last ones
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
    hashes, endings, counts, short = [none], [none], [none], 0
    for texts in (shard.texts() for shard in shards):
        for part in map(texts.take, texts.batches(BATCH_BYTES)):
            words = split_words(part)
            passages = hash_ngrams(part, words, ngram)
            hashes.append(passages.hashes)
            counts.append(np.diff(passages.offsets))
            endings.append(_endings(words, ngram))
            short += int((words.quarters_per_document() < shortest * WHOLE).sum())
            advance(int(part.sizes.sum()))
    offsets = np.r_[0, np.concatenate(counts).cumsum()]
    filter_words = sum(map(len, endings)) // _HASHES_PER_FILTER_WORD
    slots = 1 << int(offsets[-1] * 3 // 2).bit_length()
    table = ItemTable(
        np.zeros(1 << max(filter_words.bit_length(), 12), np.int64),
        np.zeros(slots, np.int64),
        np.zeros(slots, np.uint32),
        np.empty(offsets[-1], np.uint32),
        offsets,
    )
    for batch in endings:
        _add(table.bloom, batch)
    _fill(table, np.concatenate(hashes))
    for name, array in table._asdict().items():
        np.save(folder / f"{name}.npy", array)
    return short


def _endings(words: Words, ngram: int) -> Numbers:
    """Return what the filter must hold for these items."""
    endings = np.empty(2 * len(words.hashes), np.int64)
    return endings[: _list_endings(words, ngram, endings)]


class _Found(NamedTuple):
    """Each number is stored plus 1, so that 0 stands for none."""

    items: NDArray[np.uint32]  # for each document, the first item that it quotes
    documents: NDArray[np.uint32]  # for each slot, the first document that has its passage


class _Passing(NamedTuple):
    """Room for the units of one document whose endings pass the filter."""

    units: Numbers
    endings: Numbers


def save_leaks(table_folder: Path, ngram: int, shard: Shard, folder: Path) -> None:
    """Save each leaking document with its first item, and each passage with its first document."""
    table, texts = ItemTable.open(table_folder), shard.texts()
    found = _Found(np.zeros(len(texts), np.uint32), np.zeros(len(table.slots), np.uint32))
    for batch in texts.batches(BATCH_BYTES):
        part = texts.take(batch)
        words = split_words(part)
        wordless, their_hashes = hash_wordless(part, words)
        hashes = np.zeros(len(part), np.int64)
        hashes[wordless] = their_hashes
        passing = _Passing(*np.empty((2, len(words.hashes)), np.int64))
        _scan(words, hashes, ngram, table, passing, found, batch.start)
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


@inline
def _bits_per_quarter(ngram: int) -> int:
    """So many that an ending's words move every earlier unit out of it."""
    return -(-64 // (WHOLE * min(ngram, _ENDING_WORDS)))


@inline
def _stride(ngram: int) -> int:
    """Each of a passage's last so many units has its ending inside the passage."""
    return min(ngram, MIN_ITEM_WORDS) - min(ngram, _ENDING_WORDS) + 1


@inline
def _rolled(ending: int, words: Words, unit: int, bits: int) -> int:
    """Add a unit, and move the earlier ones up by `bits` for each of its quarters."""
    return ending << 1 << bits * get(words.quarters, unit) - 1 ^ get(words.hashes, unit)


@lean_kernel
def _list_endings(words: Words, ngram: int, endings: Numbers) -> int:
    """List the items' endings, and return their number."""
    count, bits, stride = 0, _bits_per_quarter(ngram), _stride(ngram)
    for item in range(len(words.offsets) - 1):
        ending = quarters = 0
        for unit in range(words.offsets[item], words.offsets[item + 1]):
            ending = _rolled(ending, words, unit, bits)
            quarters += get(words.quarters, unit)
            put(endings, count, ending)
            count += quarters >= min(ngram, _ENDING_WORDS) * WHOLE
        if MIN_ITEM_WORDS * WHOLE <= quarters < ngram * WHOLE:
            for _ in range(stride):
                put(endings, count, ~get(endings, count - stride))
                count += 1
    return count


@lean_kernel
def _add(bloom: Numbers, endings: Numbers) -> None:
    for ending in endings:
        word, bits = _place(bloom, ending)
        put(bloom, word, get(bloom, word) | bits)


@inline
def _may_hold(bloom: Numbers, ending: int) -> bool:
    word, bits = _place(bloom, ending)
    return bits & ~get(bloom, word) == 0


@inline
def _place(bloom: Numbers, ending: int) -> tuple[int, int]:
    """Choose a word of the filter by the top bits, which depend on every unit, and bits in it."""
    bits = 1 << (ending >> 18 & 63) | 1 << (ending >> 24 & 63) | 1 << (ending >> 30 & 63)
    return ending >> leading_zeros(len(bloom) - 1) & len(bloom) - 1, bits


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
    words: Words,
    wordless: Numbers,
    ngram: int,
    table: ItemTable,
    passing: _Passing,
    found: _Found,
    first: int,
) -> None:
    """Look up each run of words that may be a passage. The batch begins at document `first`.

    `wordless` has the n-gram of each document that has no words.
    """
    full, shortest = WHOLE * ngram, WHOLE * min(ngram, MIN_ITEM_WORDS)
    for document in range(len(words.offsets) - 1):
        start, stop = words.offsets[document], words.offsets[document + 1]
        for at in range(_list_passing(words, start, stop, ngram, table.bloom, passing)):
            unit, ending = get(passing.units, at), get(passing.endings, at)
            least = shortest if _may_hold(table.bloom, ~ending) else full
            for last in range(unit, min(unit + _stride(ngram), stop)):
                sizes = least, full + get(words.quarters, last)
                _look_back(words, (start, last), sizes, table, found, first + document)
        if start == stop:
            _look_up(table, get(wordless, document), found, first + document)
        elif stop - start < shortest:
            # An item that is too short to search for matches a document of just its words.
            quarters = 0
            for unit in range(start, stop):
                quarters += get(words.quarters, unit)
            sizes = quarters, shortest
            _look_back(words, (start, stop - 1), sizes, table, found, first + document)


@inline
def _list_passing(
    words: Words, start: int, stop: int, ngram: int, bloom: Numbers, passing: _Passing
) -> int:
    """Return how many units pass. Nothing branches on the filter, so its cache misses overlap."""
    count, ending, bits, stride = 0, 0, _bits_per_quarter(ngram), _stride(ngram)
    for unit in range(start + stride - 1, stop, stride):
        for step in range(1 - _MAX_STRIDE, 1):  # a fixed range, so that it is unrolled
            if step + stride > 0:
                ending = _rolled(ending, words, unit + step, bits)
        put(passing.units, count, unit)
        put(passing.endings, count, ending)
        count += _may_hold(bloom, ending)
    return count


@inline
def _look_back(
    words: Words,
    units: tuple[int, int],
    sizes: tuple[int, int],
    table: ItemTable,
    found: _Found,
    document: int,
) -> None:
    """Look up each run that ends with the last of `units`, and has quarters in `range(*sizes)`."""
    total = quarters = 0
    for unit in range(units[1], units[0] - 1, -1):
        total, quarters = prepended(total, words, unit), quarters + get(words.quarters, unit)
        if quarters >= sizes[1]:
            return
        if quarters >= sizes[0]:
            _look_up(table, scramble(total), found, document)


@inline
def _look_up(table: ItemTable, hashed: int, found: _Found, document: int) -> None:
    slot = _slot(table.slots, hashed)
    if get(table.slots, slot):
        put(found.items, document, get(found.items, document) or get(table.first_items, slot) + 1)
        put(found.documents, slot, get(found.documents, slot) or document + 1)
