"""A shard's distinct lines, each with a 128-bit hash and its number of documents.

The hash takes a quarter of SipHash's time, and is not proof against a forger. It need not be:
whoever could plant a line with another's hash could as well plant that line.
"""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import folded_product, get, load_8_bytes, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.lines import Bytes, Lines, Offsets

Rows = NDArray[np.int64]
Items = NDArray[np.uint32]

# Each has a byte that UTF-8 never uses, so no text can cancel one.
_SALT_0, _SALT_1 = 0x452821E6FFD01377, 0x3E5466CFFE4E90C6
_SALT_2, _SALT_3 = 0x40AC29B7FD7C50DD, 0x3F84D5B5FC470917
_DOCUMENTS, _WIDTH = 2, 3  # a row starts with the two halves of a hash
_LOOK_AHEAD = 16


def distinct_lines(texts: Texts, lines: Lines) -> tuple[Rows, Items]:
    """Return a row for each distinct line, in order of first occurrence, and each line's row."""
    count = len(lines.starts)
    rows, items = np.empty((count, _WIDTH), np.int64), np.empty(count, np.uint32)
    _hash_lines(read_only(texts.data), read_only(texts.starts), lines, rows.reshape(-1))
    slots, latest = np.zeros(1 << (3 * count // 2).bit_length(), np.uint32), np.empty_like(items)
    return rows[: _number(rows.reshape(-1), lines.offsets, slots, latest, items)], items


@lean_kernel
def _hash_lines(data: Bytes, starts: Offsets, lines: Lines, rows: Rows) -> None:
    """Take 16 bytes at a time. The last 16 of a line may overlap those before them."""
    for document in range(len(starts)):
        for line in range(lines.offsets[document], lines.offsets[document + 1]):
            at = starts[document] + get(lines.starts, line)
            end = starts[document] + get(lines.ends, line)
            halves = (end - at) * _SALT_1, (end - at) * _SALT_3
            if end - at >= 16:
                for block in range(at, end - 16, 16):
                    halves = _absorb(
                        halves, load_8_bytes(data, block), load_8_bytes(data, block + 8)
                    )
                one, other = load_8_bytes(data, end - 16), load_8_bytes(data, end - 8)
            elif end - at >= 8:
                one, other = load_8_bytes(data, at), load_8_bytes(data, end - 8)
            else:
                one = other = 0
                for byte in range(at, end):
                    one = one << 8 | get(data, byte)
            halves = _absorb(_absorb(halves, one, other), 0, 0)
            put(rows, _WIDTH * line, halves[0])
            put(rows, _WIDTH * line + 1, halves[1])


@inline
def _absorb(halves: tuple[int, int], one: int, other: int) -> tuple[int, int]:
    return (
        folded_product(halves[0] ^ one ^ _SALT_0, other ^ _SALT_1),
        folded_product(halves[1] ^ other ^ _SALT_2, one ^ _SALT_3),
    )


@lean_kernel
def _number(rows: Rows, offsets: Offsets, slots: Items, latest: Items, items: Items) -> int:
    """Move the distinct rows to the front, count their documents, and return their number.

    `slots` is an open-addressed table of those rows, plus 1. `latest` has each one's last document.
    """
    mask, distinct = len(slots) - 1, 0
    for document in range(len(offsets) - 1):
        for line in range(offsets[document], offsets[document + 1]):
            prefetch(slots, get(rows, _WIDTH * min(line + _LOOK_AHEAD, len(items) - 1)) & mask)
            one, other = get(rows, _WIDTH * line), get(rows, _WIDTH * line + 1)
            slot = one & mask
            item = get(slots, slot) - 1
            while item >= 0 and (
                get(rows, _WIDTH * item) != one or get(rows, _WIDTH * item + 1) != other
            ):
                slot = slot + 1 & mask
                item = get(slots, slot) - 1
            if item < 0:
                item, distinct, documents = distinct, distinct + 1, 1
                put(slots, slot, distinct)
                put(rows, _WIDTH * item, one)
                put(rows, _WIDTH * item + 1, other)
            else:
                documents = get(rows, _WIDTH * item + _DOCUMENTS) + (get(latest, item) != document)
            put(rows, _WIDTH * item + _DOCUMENTS, documents)
            put(latest, item, document)
            put(items, line, item)
    return distinct
