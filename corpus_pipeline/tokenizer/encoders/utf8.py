"""Python strings to `Texts`, without the GIL.

`str.encode` holds the GIL, and on Hindi it takes about as long as the rest of encoding.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    count_ones,
    get,
    keep_rolled,
    prefetch,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.compiled.strings import (
    code_points_8,
    code_points_16,
    code_points_32,
    narrow_32,
    store_4_bytes,
    string_width,
)
from corpus_pipeline.corpus.texts import Texts

Bytes = NDArray[np.uint8]
Table = NDArray[np.uint32]

_AHEAD = 8192  # characters; past a string's end, the next one usually follows in memory


def to_texts(strings: Sequence[str], characters: int) -> Texts:
    """Like `Texts.of`, for items that are known to be strings with so many characters in all."""
    addresses = np.fromiter(map(id, strings), np.int64, len(strings))
    data, sizes = np.empty(4 * characters + 32, np.uint8), np.empty_like(addresses)
    if _convert(addresses, _utf8_table(), data, sizes):
        return Texts.from_sizes(read_only(data), sizes)
    return Texts.of(strings)  # raises UnicodeEncodeError


@cache
def _utf8_table() -> Table:
    """For each code point below 0x10000, its UTF-8 in three bytes, and its size in the fourth.

    A surrogate has the size 0.
    """
    code = np.arange(0x10000, dtype=np.uint32)
    two = 0x020080C0 | code >> 6 | (code & 0x3F) << 8
    three = 0x038080E0 | code >> 12 | (code >> 6 & 0x3F) << 8 | (code & 0x3F) << 16
    cases = [code < 0x80, code < 0x800, code >> 11 != 0xD800 >> 11]
    return np.select(cases, [1 << 24 | code, two, three]).astype(np.uint32)


@lean_kernel
def _convert(
    addresses: NDArray[np.int64], table: Table, data: Bytes, sizes: NDArray[np.int64]
) -> bool:
    """Write the strings' UTF-8 end to end, and their sizes. Returns False at a surrogate."""
    at = 0
    for i in range(len(addresses)):
        address, start = get(addresses, i), at
        if string_width(address) == 1:
            at = _append(code_points_8(address), table, data, at)
        elif string_width(address) == 2:
            at = _append(code_points_16(address), table, data, at)
        else:
            at = _append(code_points_32(address), table, data, at)
        if at < 0:
            return False
        put(sizes, i, at - start)
    return True


@inline
def _append(codes: NDArray[Any], table: Table, data: Bytes, at: int) -> int:
    """Write one string at `data[at]` and return its end, or -1 if it has a surrogate.

    ASCII is copied 32 characters at a time. Other characters go through the table: one at a time
    where they are few, and a whole block where they are many.
    """
    done, smallest = 0, 1
    while done < len(codes):
        until = len(codes)
        if until - done >= 32:
            prefetch(codes, done + _AHEAD)
            wide = narrow_32(data, at, codes, done)
            if wide == 0:
                done, at = done + 32, at + 32
                continue
            copied = trailing_zeros(wide)
            until = done + (32 if count_ones(wide) > 3 else copied + 1)
            done, at = done + copied, at + copied
        for i in range(done, until):
            keep_rolled()
            code = get(codes, i)
            if code < 0x10000:
                entry = get(table, code)
                size = entry >> 24
            else:
                entry = 0x808080F0 | code >> 18 | code >> 4 & 0x3F00 | code << 10 & 0x3F0000
                entry, size = entry | (code & 0x3F) << 24, 4
            store_4_bytes(data, at, entry)
            at, smallest = at + size, min(smallest, size)
        done = until
    return at if smallest else -1
