"""The distinct words as one array of token ids, which the trainer merges in place.

A separator cell lies before and after every word. A token covers the cells of everything that was
merged into it (its span), and its id is stored in the first and the last of them, so both of its
neighbours are one read away. After merging (a, b) into X and (X, c) into Y, `|abcd|` is `|YXYd|`.
A cell that stops being a token's first is overwritten with a newer id, so a recorded position is
still valid exactly when its cell still holds the recorded id.

Consecutive words with the same count form a run. The count that applies at a position (its weight)
then comes from two small tables, and costs no cache miss of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only

Unsigned = NDArray[np.unsignedinteger]  # as narrow as the values allow
Int64s = NDArray[np.int64]

_BLOCK_BITS = 8
# Loops look this many cells or positions ahead without testing for the end.
LOOKAHEAD = 24
NEVER_MERGED = -1  # in an alphabet; such a unit divides its word as a separator does


class TokenSequences(NamedTuple):
    """Word `i` is `alphabet[units[starts[i]:ends[i]]]`, and occurs `counts[i]` times."""

    units: Unsigned
    starts: Int64s
    ends: Int64s
    counts: Int64s
    alphabet: Int64s


class Symbols(NamedTuple):
    cells: Unsigned
    run_ends: Int64s  # each is just past a separator
    run_weights: Int64s
    block_runs: Int64s  # the run in which each block of cells begins


def lay_out(words: TokenSequences, separator: int, keep_order: bool) -> Symbols:
    """Copy the words of two or more units into cells. `separator` is an id above all others."""
    order = np.flatnonzero(words.ends - words.starts > 1)
    if not keep_order:
        # NumPy sorts 16 bits by radix. The few words that are more frequent get a run each.
        capped = np.minimum(words.counts[order], 0xFFFF).astype(np.uint16)
        order = order[np.argsort(capped, kind="stable")]
    starts, ends, counts = words.starts[order], words.ends[order], words.counts[order]
    word_ends = np.cumsum(ends - starts + 1) + 1
    size = int(word_ends[-1]) if len(order) else 1
    kind: type[np.unsignedinteger] = np.uint16 if separator <= 0xFFFF else np.uint32
    cells = np.empty(size + LOOKAHEAD, kind)
    cells[0] = cells[size:] = separator
    alphabet = np.where(words.alphabet == NEVER_MERGED, separator, words.alphabet)
    _copy_words(read_only(words.units), starts, ends, read_only(alphabet), cells)
    last = np.flatnonzero(np.diff(counts, append=0))
    return _with_blocks(cells, np.r_[1, word_ends[last]], np.r_[0, counts[last]])


def compact(symbols: Symbols, spans: Int64s) -> Symbols:
    """Shrink every token to one cell again. This overwrites `symbols` and resets `spans`."""
    _compact(symbols.cells, symbols.run_ends, spans)
    spans[:] = 1
    return _with_blocks(symbols.cells, symbols.run_ends, symbols.run_weights)


def _with_blocks(cells: Unsigned, run_ends: Int64s, weights: Int64s) -> Symbols:
    blocks = np.arange(0, run_ends[-1], 1 << _BLOCK_BITS)
    return Symbols(cells, run_ends, weights, np.searchsorted(run_ends, blocks, side="right"))


@inline
def run_at(symbols: Symbols, position: int, earlier_run: int) -> int:
    """The run that contains `position`, searching no further back than `earlier_run`."""
    run = max(earlier_run, get(symbols.block_runs, position >> _BLOCK_BITS))
    while position >= get(symbols.run_ends, run):
        run += 1
    return run


@lean_kernel
def _copy_words(
    units: Unsigned, starts: Int64s, ends: Int64s, alphabet: Int64s, cells: Unsigned
) -> None:
    """Write each word's ids and then a separator, which is read from `cells[0]`."""
    separator, to = get(cells, 0), 1
    for word in range(len(starts)):
        prefetch(units, get(starts, min(word + 8, len(starts) - 1)))
        for unit in range(get(starts, word), get(ends, word)):
            put(cells, to, get(alphabet, get(units, unit)))
            to += 1
        put(cells, to, separator)
        to += 1


@lean_kernel
def _compact(cells: Unsigned, run_ends: Int64s, spans: Int64s) -> None:
    """Move each token to one cell, and drop the words that have become a single token.

    The write position never passes the read position, so this is safe in place.
    """
    separator, position, to, word_start = get(cells, 0), 1, 1, 1
    for run in range(len(run_ends)):
        while position < get(run_ends, run):
            token = get(cells, position)
            position += get(spans, token)
            put(cells, to, token)
            to += 1
            if token == separator:
                if to - word_start == 2:  # the word has become one token
                    to = word_start
                word_start = to
        put(run_ends, run, to)
