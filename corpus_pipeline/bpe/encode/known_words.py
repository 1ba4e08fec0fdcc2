"""The words whose ids are known, in one hash table that all threads share without a lock.

An entry is one cache line, so the usual word takes a single memory access:

    the first 32 bytes, padded with 0xFF | up to 7 ids | header

The header holds the word's row in the pool, above four bits for its length: the number of ids in
the entry, TOO_MANY_IDS if they do not fit, or 0 if the word does not. The pool has a record for
every word, oldest first:

    size in bytes | number of ids | the ids ... | the bytes ...

A writer claims an empty entry, fills it, and sets the header last. Nothing changes after that, and
nobody waits for a claimed entry. So a thread may stop anywhere, as it does in a forked child.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.atomics import add_atomically, claim, get_published, publish
from corpus_pipeline.compiled.intrinsics import (
    copy,
    copy_32_bytes,
    differing_bytes,
    get,
    hash_32_bytes,
    keep_rolled,
    leading_zeros,
    or_32_bytes,
    prefetch,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import Bytes
from corpus_pipeline.pretokenize.scanner import PADDING, joined
from corpus_pipeline.threads import Once

Cells = NDArray[np.uint32]

IDS, HEADER, ENTRY_CELLS = 8, 15, 16  # within an entry
_INLINE_IDS, TOO_MANY_IDS = 7, 8
LENGTH_BITS, LENGTH_MASK = 4, 15  # of a header
KEY_BYTES = 32

MIN_ENTRIES, MAX_ENTRIES = 1 << 16, 1 << 20  # a table is full when half of them are in use
# A full table already has the common words, unless the text changes. So at the largest size it is
# kept until it has been offered so many times the words that it holds.
_PATIENCE = 6
_REQUESTS_PER_WAIT = 4096
_LONGEST_LEARNED = 256  # bytes; a longer word seldom comes again
_POOL_CELLS_PER_ENTRY = 8
_CLAIMED, _FIRST_ROW = (
    1 << LENGTH_BITS,
    2,
)  # a claimed entry's header names row 1, which no word has
_WORDS, _END = 0, 1  # of `Table.used`
_HUGE_PAGE_BYTES = 2 << 20
_MIX = 0x2545F4914F6CDD1D
# The 32 bytes from `_PAD[32 - n]` on turn all but the first n bytes into 0xFF, which UTF-8 lacks.
_PAD = np.repeat(np.array([0, 0xFF], np.uint8), KEY_BYTES)


class Table(NamedTuple):
    entries: Cells
    pool: Cells
    used: NDArray[np.int64]  # how many words were offered, and where their records end
    patience: int  # see `is_spent`

    @classmethod
    def empty(cls, entries: int, pool_cells: int) -> "Table":
        # Aligned, the entries fill whole huge pages, and none straddles two cache lines.
        memory = np.empty(entries * ENTRY_CELLS + _HUGE_PAGE_BYTES // 4, np.uint32)
        aligned = memory[-memory.ctypes.data % _HUGE_PAGE_BYTES // 4 :][: entries * ENTRY_CELLS]
        aligned.fill(0)
        pool, used = np.empty(pool_cells + PADDING, np.uint32), np.array([0, _FIRST_ROW])
        return cls(aligned, pool, used, _PATIENCE if entries >= MAX_ENTRIES else 1)


class Words(NamedTuple):
    """Word `i` is `text[starts[i]:ends[i]]`. At `links[i]` in some array is its number of ids, and
    then its ids. Both that array and `text` are padded."""

    text: Bytes
    starts: Cells
    ends: Cells
    links: Cells

    @classmethod
    def of(cls, words: Texts) -> "Words":
        """Copy the words. Their links are not set."""
        text = np.append(joined(words), np.zeros(PADDING, np.uint8))
        offsets = np.append(0, words.sizes.cumsum()).astype(np.uint32)
        return cls(text, offsets[:-1], offsets[1:], np.empty(len(words), np.uint32))


def linked(ids: Cells, lengths: NDArray[np.int64]) -> tuple[Cells, Cells]:
    """Lay out some words' ids as `Words` describes. Return that array, and the links."""
    starts = lengths.cumsum() - lengths
    found = np.append(np.insert(ids, starts, lengths), np.zeros(PADDING, np.uint32))
    return found, (starts + np.arange(len(starts))).astype(np.uint32)


class KnownWords:
    """Holds the current table. The words that it starts with are never forgotten."""

    def __init__(self, words: Words, found: Cells, vocabulary: int) -> None:
        """The first table is small, since clearing a large one is a tenth of a short run.

        The second is for a long text, which has several times as many distinct words as a
        `vocabulary` for it has tokens.
        """
        most = MAX_ENTRIES if vocabulary > MAX_ENTRIES // 8 else MAX_ENTRIES // 2
        self._second_size = min(16 << vocabulary.bit_length(), most)
        self._first_words = len(words.starts)
        self._first_cells = 3 * self._first_words + len(found) + len(words.text) // 4
        self._start(max(MIN_ENTRIES, 4 << self._first_words.bit_length()), words, found)

    def table(self) -> Table:
        """Return the table to use. An earlier one stays valid while it is in use.

        One thread waits for a spent table to be replaced, and the others go on with it, since
        fresh memory can take a tenth of a second to clear. Now and then another one waits too,
        in case the first was interrupted.
        """
        table, renew, requests = self._current
        if is_spent(table) and next(requests) % _REQUESTS_PER_WAIT == 0:
            renew()
        return self._current[0]

    def _start(self, entries: int, words: Words, found: Cells) -> None:
        table = Table.empty(entries, entries * _POOL_CELLS_PER_ENTRY + self._first_cells)
        add_words(table, words, np.arange(len(words.starts), dtype=np.uint32), found, False)
        self._current = table, Once(self._renew), itertools.count()

    def _renew(self) -> None:
        """Move to a larger table or, at the limit, keep the oldest words, which are the commonest.

        They are added first again, so most are found at the first probe.
        """
        old = self._current[0]
        rows = old.entries[HEADER::ENTRY_CELLS] >> LENGTH_BITS
        rows, entries = np.sort(rows[rows >= _FIRST_ROW]), len(old.entries) // ENTRY_CELLS
        if entries >= MAX_ENTRIES:
            early = min(np.searchsorted(rows, len(old.pool) // 4), entries // 8)
            rows = rows[: max(self._first_words, early)]
        starts = 4 * (rows + 2 + old.pool[rows + 1])
        words = Words(old.pool.view(np.uint8), starts, starts + old.pool[rows], rows + 1)
        self._start(max(min(4 * entries, MAX_ENTRIES), entries, self._second_size), words, old.pool)


@inline
def is_spent(table: Table) -> bool:
    """Whether the table is full, and has since been offered enough words to be worth replacing."""
    words, end = table.used[_WORDS] // table.patience, table.used[_END] // table.patience
    return bool(2 * ENTRY_CELLS * words > len(table.entries) or end + PADDING > len(table.pool))


@inline
def write_key(keys: Cells, at: int, text: Bytes, start: int, size: int) -> int:
    """Write a word's first 32 bytes, padded, from `keys[at]` on. Return their hash."""
    or_32_bytes(keys, at, text, start, _PAD, KEY_BYTES - min(size, KEY_BYTES))
    return hash_32_bytes(keys, at)


@inline
def first_entry(entries: Cells, hashed: int) -> int:
    """Return where the search for a hash starts: its high bits, which all of a key affects."""
    return hashed >> leading_zeros(len(entries)) + 1 & len(entries) - ENTRY_CELLS


@inline
def home(entries: Cells, key: Cells, text: Bytes, start: int, end: int) -> int:
    """Return a word's first entry, by a hash of all its bytes. `key` is overwritten."""
    hashed = 0
    for at in range(start, end, KEY_BYTES):
        keep_rolled()
        hashed = (hashed ^ hashed >> 32) * _MIX + write_key(key, 0, text, at, end - at)
    return first_entry(entries, hashed)


@inline
def search(table: Table, entry: int, key: Cells, text: Bytes, start: int, end: int) -> int:
    """Probe from `entry` on. Return the word's entry, or `~` the first empty one."""
    write_key(key, 0, text, start, end - start)
    while True:
        header = get_published(table.entries, entry + HEADER)
        if header == 0:
            return ~entry
        if (
            header != _CLAIMED
            and not differing_bytes(table.entries, entry, key, 0)
            and (
                end - start < KEY_BYTES
                or _holds(table.pool, header >> LENGTH_BITS, text, start, end)
            )
        ):
            return entry
        entry = entry + ENTRY_CELLS & len(table.entries) - 1


@inline
def _holds(pool: Cells, row: int, text: Bytes, start: int, end: int) -> bool:
    """Return whether the record at `row` is that of `text[start:end]`."""
    if get(pool, row) != end - start:
        return False
    cell = row + 2 + get(pool, row + 1)
    while end - start > 32 and not differing_bytes(pool, cell, text, start):
        cell, start = cell + 8, start + 32
    return trailing_zeros(differing_bytes(pool, cell, text, start)) >= end - start


@lean_kernel
def add_words(table: Table, words: Words, which: Cells, found: Cells, is_optional: bool) -> None:
    """Add the words numbered in `which`, whose links point into `found`. None may be empty.

    Room for all is reserved first. If there is none, none is added.
    """
    longest = _LONGEST_LEARNED if is_optional else len(words.text)
    count = cells = 0
    for i in range(len(which)):
        keep_rolled()
        size = get(words.ends, get(which, i)) - get(words.starts, get(which, i))
        if size <= longest:
            count += 1
            cells += 2 + get(found, get(words.links, get(which, i))) + (size + 3 >> 2)
    # The spare cells take what wide stores write past the last record, and a key at their end.
    count += add_atomically(table.used, _WORDS, count)
    row = add_atomically(table.used, _END, cells + 16)
    if 2 * ENTRY_CELLS * count > len(table.entries) or row + cells + 16 + PADDING > len(table.pool):
        return
    key, entries = table.pool[row + cells + 8 :], table.entries
    for i in range(len(which)):
        ahead = get(which, min(i + 8, len(which) - 1))
        start, end = get(words.starts, ahead), get(words.ends, ahead)
        prefetch(entries, first_entry(entries, write_key(key, 0, words.text, start, end - start)))
        word = get(which, i)
        start, end = get(words.starts, word), get(words.ends, word)
        # A vocabulary can have a token that ends in 0xFF, which would be taken for padding.
        if end - start <= longest and get(words.text, end - 1) != 0xFF:
            row = _add(table, row, key, words.text, start, end, found, get(words.links, word))


@inline
def _add(
    table: Table, row: int, key: Cells, text: Bytes, start: int, end: int, found: Cells, link: int
) -> int:
    """Add a word with its record at `row`, unless it is there already. Return the next free row."""
    entries, pool, count = table.entries, table.pool, get(found, link)
    entry = home(entries, key, text, start, end)
    while True:
        entry = ~search(table, entry, key, text, start, end)
        if entry < 0:
            return row
        if claim(entries, entry + HEADER, _CLAIMED):
            break
    put(pool, row, end - start)
    for done in range(0, count + 1, 8):
        keep_rolled()
        copy_32_bytes(pool, row + 1 + done, found, link + done)
    for done in range(0, end - start, 32):
        keep_rolled()
        copy_32_bytes(pool, row + 2 + count + (done >> 2), text, start + done)
    copy_32_bytes(entries, entry, key, 0)
    copy(entries, entry + IDS, found, link + 1, _INLINE_IDS)
    length = min(count, TOO_MANY_IDS) if end - start < KEY_BYTES else 0
    publish(entries, entry + HEADER, row << LENGTH_BITS | length)
    return row + 2 + count + (end - start + 3 >> 2)
