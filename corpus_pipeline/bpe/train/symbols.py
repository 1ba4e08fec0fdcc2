"""Distinct words laid end to end as token ids: the text that the trainer merges in place.

A border stands before and after every word. A token covers the cells of all that was merged into
it (its span), and its id stands in its first cell and in its last, so both neighbours are one read
away however long the word is. A cell that stops being a token's first gets a newer id, so a
remembered position is still good exactly when the cell still holds the remembered id.

Words of equal count that lie together form a run. A position's weight then comes from two small
tables, and costs no cache miss of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, prefetch, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only

_BLOCK_BITS = 8
# Loops look this many cells or positions ahead without testing for the end.
LOOKAHEAD = 24


class TokenSequences(NamedTuple):
    """Word `i` is `alphabet[units[starts[i]:ends[i]]]`, and occurs `counts[i]` times."""

    units: NDArray[np.unsignedinteger]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    counts: NDArray[np.int64]
    alphabet: NDArray[np.int64]


class Symbols(NamedTuple):
    cells: NDArray[np.unsignedinteger]
    run_ends: NDArray[np.int64]  # each is just past a border
    run_weights: NDArray[np.int64]
    block_runs: NDArray[np.int64]  # the run in which each block of cells begins


def lay_out(words: TokenSequences, border: int, keep_order: bool) -> Symbols:
    """`border` is an id above all others. Words of one unit hold no pair, and are left out."""
    order = np.flatnonzero(words.ends - words.starts > 1)
    if not keep_order:
        # NumPy sorts 16 bits by radix. The few words that are more frequent get a run each.
        capped = np.minimum(words.counts[order], 0xFFFF).astype(np.uint16)
        order = order[np.argsort(capped, kind="stable")]
    starts, ends, counts = words.starts[order], words.ends[order], words.counts[order]
    word_ends = np.cumsum(ends - starts + 1) + 1
    size = int(word_ends[-1]) if len(order) else 1
    kind: type[np.unsignedinteger] = np.uint16 if border <= 0xFFFF else np.uint32
    cells = np.empty(size + LOOKAHEAD, kind)
    cells[0] = cells[size:] = border
    _copy_words(read_only(words.units), starts, ends, read_only(words.alphabet), cells)
    last = np.flatnonzero(np.diff(counts, append=0))
    return _with_blocks(cells, np.r_[1, word_ends[last]], np.r_[0, counts[last]])


def close_gaps(symbols: Symbols, spans: NDArray[np.int64]) -> Symbols:
    """Give every token one cell again. This spends `symbols`, and resets `spans`."""
    _close_gaps(symbols.cells, symbols.run_ends, spans)
    spans[:] = 1
    return _with_blocks(symbols.cells, symbols.run_ends, symbols.run_weights)


def _with_blocks(
    cells: NDArray[np.unsignedinteger], run_ends: NDArray[np.int64], weights: NDArray[np.int64]
) -> Symbols:
    blocks = np.arange(0, run_ends[-1], 1 << _BLOCK_BITS)
    return Symbols(cells, run_ends, weights, np.searchsorted(run_ends, blocks, side="right"))


@inline
def run_at(symbols: Symbols, position: int, earlier_run: int) -> int:
    run = max(earlier_run, get(symbols.block_runs, position >> _BLOCK_BITS))
    while position >= get(symbols.run_ends, run):
        run += 1
    return run


@lean_kernel
def _copy_words(
    units: NDArray[np.unsignedinteger],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    alphabet: NDArray[np.int64],
    cells: NDArray[np.unsignedinteger],
) -> None:
    border, to = get(cells, 0), 1
    for word in range(len(starts)):
        prefetch(units, get(starts, min(word + 8, len(starts) - 1)))
        for unit in range(get(starts, word), get(ends, word)):
            put(cells, to, get(alphabet, get(units, unit)))
            to += 1
        put(cells, to, border)
        to += 1


@lean_kernel
def _close_gaps(
    cells: NDArray[np.unsignedinteger], run_ends: NDArray[np.int64], spans: NDArray[np.int64]
) -> None:
    border, position, to, word_start = get(cells, 0), 1, 1, 1
    for run in range(len(run_ends)):
        while position < get(run_ends, run):
            token = get(cells, position)
            position += get(spans, token)
            put(cells, to, token)
            to += 1
            if token == border:
                if to - word_start == 2:  # the word has become one token
                    to = word_start
                word_start = to
        put(run_ends, run, to)
