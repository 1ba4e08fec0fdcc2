"""Turn a window's words into ids, with the table of known words.

`look_up` probes each word's first entry in loops that have no branch, searches further for the few
words that it missed, and lists those that are new. Once the caller has found their ids, `write_ids`
copies every word's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.known_words import (
    ENTRY_CELLS,
    HEADER,
    IDS,
    KEY_BYTES,
    LENGTH_BITS,
    LENGTH_MASK,
    TOO_MANY_IDS,
    Cells,
    Table,
    first_entry,
    home,
    search,
    write_key,
)
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.compiled.atomics import get_published
from corpus_pipeline.compiled.intrinsics import (
    bytes_between,
    bytes_equal,
    copy_32_bytes,
    count_ones,
    differing_bytes,
    get,
    keep_rolled,
    prefetch,
    put,
    trailing_zeros,
    write_bit_positions,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel
from corpus_pipeline.pretokenize.character_classes import Bytes
from corpus_pipeline.pretokenize.scanner import PADDING, word_span

_BATCH = 256  # words whose cache misses overlap
_PROBES = 4  # entries to prefetch for a missed word; few searches go further
_RECENT = 1024  # slots in which a window's new words find their repeats
_IN_POOL, _REPEATS = 1 << 31, 1 << 30


class Output(NamedTuple):
    ids: Cells  # empty if only the offsets are wanted
    offsets: NDArray[np.int64]  # where each document ends in `ids`


class Places(NamedTuple):
    """Where each word's ids are. Its length is that in its entry's header, or 0 if it is new.

    With a length, its link is its entry. Otherwise it is a link to new ids or, with the flag
    _IN_POOL, into the table's pool. With _REPEATS it is the number of an equal new word.
    """

    lengths: Bytes
    links: Cells
    new: Cells  # the numbers of the words that the table lacks
    recent: Cells  # indices into `new`, by hash; any may be left from an earlier window
    # For a batch: each word's key, its first entry's header, and where that entry's key differs.
    keys: Cells
    headers: Cells
    differences: Cells

    @classmethod
    def for_words(cls, words: int) -> "Places":
        links, new = np.empty((2, words + PADDING), np.uint32)
        recent = np.zeros(_RECENT, np.uint32)
        batch = np.empty(8 * _BATCH, np.uint32), *np.empty((2, _BATCH), np.uint32)
        return cls(np.empty(words + PADDING, np.uint8), links, new, recent, *batch)


@lean_kernel
def look_up(table: Table, text: Bytes, offsets: Cells, places: Places) -> int:
    """Fill `places` except for the new words' links, and return the number of new words."""
    entries, words, misses = table.entries, len(offsets) - 1, 0
    lengths, links, missed, _, keys, headers, differences = places
    for first in range(0, words, _BATCH):
        count, start = min(_BATCH, words - first), get(offsets, first)
        for i in range(count):
            end = get(offsets, first + i + 1)
            entry = first_entry(entries, write_key(keys, 8 * i, text, start, end - start))
            put(links, first + i, entry)
            prefetch(entries, entry)
            start = end
        links[first + count : first + count + 8] = 0  # so that the next loop can take eight at once
        for eight in range(0, count, 8):
            for i in range(8):
                entry = get(links, first + eight + i)
                put(headers, eight + i, get_published(entries, entry + HEADER))
                put(differences, eight + i, differing_bytes(entries, entry, keys, 8 * (eight + i)))
        for i in range(count):
            put(lengths, first + i, get(headers, i) & LENGTH_MASK * (get(differences, i) == 0))
    for first in range(0, words, 64):
        found = bytes_equal(lengths, first, 0)
        found &= -1 if words - first >= 64 else (1 << words - first) - 1
        write_bit_positions(missed, misses, found, first)
        misses += count_ones(found)
    return _search_further(table, text, offsets, places, misses)


@inline
def _search_further(table: Table, text: Bytes, offsets: Cells, places: Places, misses: int) -> int:
    """Reduce the list of missed words to those that are new, and return their number."""
    lengths, links, missed, recent, key = places[:5]
    new = 0
    for first in range(0, misses, _BATCH):
        for i in range(first, min(first + _BATCH, misses)):
            word = get(missed, i)
            start, size = word_span(offsets, word)
            if size > KEY_BYTES:
                put(links, word, home(table.entries, key, text, start, start + size))
                prefetch(table.entries, get(links, word))
            for ahead in range(1, _PROBES):
                prefetch(table.entries, get(links, word) + ahead * ENTRY_CELLS)
        for i in range(first, min(first + _BATCH, misses)):
            word = get(missed, i)
            start, size = word_span(offsets, word)
            entry = search(table, get(links, word), key, text, start, start + size)
            if entry < 0:
                slot = get(links, word) // ENTRY_CELLS & _RECENT - 1
                earlier = get(recent, slot)
                if earlier < new and _are_equal(text, offsets, word, get(missed, earlier)):
                    put(links, word, get(missed, earlier) | _REPEATS)
                else:
                    put(recent, slot, new)
                    put(missed, new, word)
                    new += 1
                continue
            header = get(table.entries, entry + HEADER)
            put(lengths, word, header & LENGTH_MASK)
            if header & LENGTH_MASK == 0:
                prefetch(table.pool, header >> LENGTH_BITS)
                entry = (header >> LENGTH_BITS) + 1 | _IN_POOL
            put(links, word, entry)
    return new


@inline
def _are_equal(text: Bytes, offsets: Cells, word: int, other: int) -> bool:
    """Words of over 32 bytes count as different."""
    (start, size), (other_start, other_size) = word_span(offsets, word), word_span(offsets, other)
    alike = trailing_zeros(differing_bytes(text, start, text, other_start) | 1 << 32)
    return size == other_size and alike >= size


@lean_kernel
def write_ids(
    table: Table,
    places: Places,
    new_ids: Cells,
    words: int,
    document_ends: Cells,
    trailing_ids: Cells,
    output: Output,
    at: int,
) -> int:
    """Write the words' ids from `output.ids[at]` on, and return where they end.

    Each document that ends is followed by its trailing id, unless that is NO_ID. The words after
    the last one belong to a document that the next window continues.
    """
    ids, first = output.ids, 0
    for document in range(len(document_ends) + 1):
        last = get(document_ends, document) if document < len(document_ends) else words
        if len(ids):
            at = _write_words(table, places, new_ids, first, last, ids, at)
        else:
            at += _count_ids(table, places, new_ids, first, last)
        if document < len(document_ends):
            if len(ids):
                put(ids, at, get(trailing_ids, document))
            at += get(trailing_ids, document) != NO_ID
            put(output.offsets, document, at)
        first = last
    return at


@inline
def _write_words(
    table: Table, places: Places, new_ids: Cells, first: int, last: int, ids: Cells, at: int
) -> int:
    for word in range(first, last):
        length = get(places.lengths, word)
        if 0 < length < TOO_MANY_IDS:
            copy_32_bytes(ids, at, table.entries, get(places.links, word) + IDS)
        else:
            link = _outside_link(table, places, word)
            source, link = table.pool if link & _IN_POOL else new_ids, link & ~_IN_POOL
            length = get(source, link)
            for done in range(0, length, 8):
                keep_rolled()
                copy_32_bytes(ids, at + done, source, link + 1 + done)
        at += length
    return at


@inline
def _count_ids(table: Table, places: Places, new_ids: Cells, first: int, last: int) -> int:
    """Add up the words' lengths, and then correct those of words with ids outside an entry."""
    count = 0
    for word in range(first, last):
        count += get(places.lengths, word)
    for block in range(first, last, 64):
        outside = ~bytes_between(places.lengths, block, 1, TOO_MANY_IDS - 1)
        while trailing_zeros(outside) < min(64, last - block):
            word = block + trailing_zeros(outside)
            link = _outside_link(table, places, word)
            source = table.pool if link & _IN_POOL else new_ids
            count += get(source, link & ~_IN_POOL) - get(places.lengths, word)
            outside &= outside - 1
    return count


@inline
def _outside_link(table: Table, places: Places, word: int) -> int:
    """Return the link of a word whose ids are not in an entry: into the new ids, or _IN_POOL."""
    link = get(places.links, word)
    if get(places.lengths, word):
        return (get(table.entries, link + HEADER) >> LENGTH_BITS) + 1 | _IN_POOL
    return get(places.links, link & ~_REPEATS) if link & _REPEATS else link
