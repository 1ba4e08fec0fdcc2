"""Byte-pair training over distinct words.

The most frequent pair of neighbouring tokens, overlaps counted, becomes a new token wherever it
stands, from left to right. In `aaab` twice and `ab` once, (a, a) counts 4 and (a, b) 3, so the
first merge gives `aa a b`.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline import progress
from corpus_pipeline.bpe.train import merge_loop
from corpus_pipeline.bpe.train.merge_loop import merge_until, strike_best, workspace_for
from corpus_pipeline.bpe.train.pair_census import find_pairs
from corpus_pipeline.bpe.train.pair_index import PairIndex, index_of, position_space, with_room
from corpus_pipeline.bpe.train.symbols import Symbols, TokenSequences, close_gaps, lay_out
from corpus_pipeline.bpe.train.token_traits import token_sizes, traits_of
from corpus_pipeline.errors import InputError
from corpus_pipeline.units import show_bytes

MAX_VOCABULARY_BYTES = 500_000_000
_MERGES_PER_CALL = 1024
_LEAST_BYTES_PER_CELL = 10  # a cell, and two positions
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class MergeRules:
    """Which pairs may be merged, and which of two equally frequent ones comes first."""

    min_pair_count: int = 1
    max_token_bytes: int | None = None
    max_token_words: int | None = None
    first_seen: bool = False  # the earliest in the words' order, and not the lowest ids
    taken: Collection[bytes] = ()  # spellings that no new token may have


@dataclass(frozen=True)
class Learned:
    """Merge `i` makes the `i`-th of the new tokens."""

    tokens: list[bytes]  # the old ones, then the new
    merges: list[tuple[int, int]]
    pair_counts: NDArray[np.int64]
    text_tokens: NDArray[np.int64]  # the text's length before any merge, and after each


def learn_merges(
    words: TokenSequences, tokens: Sequence[bytes], vocab_size: int, rules: MergeRules
) -> Learned:
    """Add to `tokens` until there are `vocab_size`, or no pair is left that the rules allow."""
    trainer = _Trainer(words, tokens, vocab_size, rules)
    trainer.run()
    history = trainer.history[len(tokens) : trainer.size]
    saved = np.cumsum(np.r_[0, history[:, merge_loop.TOKENS_SAVED]])
    return Learned(
        tokens=trainer.spelled(),
        merges=trainer.merges(len(tokens)),
        pair_counts=history[:, merge_loop.PAIR_COUNT],
        text_tokens=np.dot(words.ends - words.starts, words.counts) - saved,
    )


def _first_floor(symbols: Symbols, merges: int) -> int:
    """A guess at a count that the last merge still reaches. It affects only the speed."""
    text_cells = np.dot(np.diff(symbols.run_ends, prepend=0), symbols.run_weights.astype(float))
    return int(max(len(symbols.cells) / 100, text_cells / 600)) // max(merges, 1)


def _check_memory(cells: int) -> None:
    """A container grants any allocation, and kills the process that uses too much of it."""
    with suppress(OSError, ValueError):  # no container, or one without a limit
        if cells * _LEAST_BYTES_PER_CELL > int(_CONTAINER_LIMIT.read_text()):
            raise MemoryError


class _Trainer:
    """Runs the compiled loop, and does for it whatever needs memory or bytes."""

    def __init__(
        self, words: TokenSequences, tokens: Sequence[bytes], vocab_size: int, rules: MergeRules
    ) -> None:
        self.rules, self.tokens, self.size = rules, list(tokens), len(tokens)
        self.stop = vocab_size
        _check_memory(int((words.ends - words.starts).sum()))
        self.symbols = lay_out(words, border=self.stop, keep_order=rules.first_seen)
        self.traits = traits_of(
            tokens, self.stop, rules.taken, rules.max_token_bytes, rules.max_token_words
        )
        floor = _first_floor(self.symbols, self.stop - self.size)
        self.index = self._indexed(floor, position_space(self.symbols))
        self.work = workspace_for(self.symbols, self.index)
        self.history = self.work.history.reshape(self.stop + 1, -1)

    def run(self) -> None:
        first, cleared = self.size, -1
        while (size := self.size) < self.stop:
            # The first merges are by far the slowest.
            stop = min(self.stop, size + min(size - first + 16, _MERGES_PER_CALL))
            reason, self.size = merge_until(
                self.symbols, self.index, self.traits, self.work, size, stop, cleared
            )
            progress.advance(self.size - size)
            if reason == merge_loop.IN_DOUBT:
                left, right = self.history[self.size, :2]
                tokens = self.spelled()
                if tokens[left] + tokens[right] in self.rules.taken:
                    strike_best(self.index)
                else:
                    cleared = self.size
            elif reason == merge_loop.TABLE_FULL:
                self.index = with_room(self.index, 2 * self.size + 2)
            elif reason == merge_loop.OUT_OF_PAIRS:
                if self.index.floor == self.rules.min_pair_count:
                    return
                self.symbols = close_gaps(self.symbols, self.work.spans)
                self.index = self._indexed(self.index.floor // 8, self.index.positions)

    def _indexed(self, floor: int, positions: NDArray[np.unsignedinteger]) -> PairIndex:
        floor = max(floor, self.rules.min_pair_count)
        rows = find_pairs(self.symbols, self.size, floor, positions)
        likely_pairs = min(6 * (self.stop - self.size), len(self.symbols.cells) // 4)
        return index_of(rows, positions, floor, self.rules.first_seen, likely_pairs)

    def merges(self, first: int) -> list[tuple[int, int]]:
        lefts, rights = self.history[first : self.size, :2].T.tolist()
        return list(zip(lefts, rights, strict=True))

    def spelled(self) -> list[bytes]:
        """The bytes of every token so far."""
        if (total := token_sizes(self.traits)[: self.size].sum()) > MAX_VOCABULARY_BYTES:
            raise InputError(
                f"the tokens would hold {show_bytes(total)} together, and the limit is "
                f"{show_bytes(MAX_VOCABULARY_BYTES)}: very long words are being learned whole. "
                "Set max_token_bytes (such as 64) or min_pair_count: 2."
            )
        tokens = self.tokens
        for left, right in self.merges(len(tokens)):
            tokens.append(tokens[left] + tokens[right])
        return tokens
