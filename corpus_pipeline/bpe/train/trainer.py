"""Byte-pair training over distinct words.

The most frequent pair of adjacent tokens, overlaps counted, becomes a new token wherever it
occurs, from left to right. In `aaab` twice and `ab` once, (a, a) counts 4 and (a, b) 3, so the
first merge gives `aa a b`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corpus_pipeline import progress
from corpus_pipeline.bpe.train import merge_loop
from corpus_pipeline.bpe.train.pair_counting import find_pairs
from corpus_pipeline.bpe.train.pair_index import PairIndex, build_index, resized
from corpus_pipeline.bpe.train.symbols import (
    Int64s,
    Symbols,
    TokenSequences,
    Unsigned,
    compact,
    lay_out,
)
from corpus_pipeline.bpe.train.token_traits import MergeRules, traits_of
from corpus_pipeline.errors import InputError
from corpus_pipeline.machine import available_memory
from corpus_pipeline.units import show_bytes

MAX_VOCABULARY_BYTES = 500_000_000
_MERGES_PER_CALL = 1024
_LEAST_BYTES_PER_CELL = 10  # a cell, and two positions


@dataclass(frozen=True)
class Learned:
    """Merge `i` makes the `i`-th of the new tokens."""

    tokens: list[bytes]  # the old ones, then the new
    merges: list[tuple[int, int]]
    pair_counts: Int64s
    text_tokens: Int64s  # the text's length before any merge, and after each


def learn_merges(
    words: TokenSequences, tokens: Sequence[bytes], vocab_size: int, rules: MergeRules
) -> Learned:
    """Add to `tokens` until there are `vocab_size`, or no pair is left that the rules allow."""
    # Raising every word's count gives the bonus to a pair's first place too, which changes no rank.
    bonus = rules.spread_bonus
    raised = words._replace(counts=words.counts + bonus)
    rules = rules._replace(min_pair_count=rules.min_pair_count + bonus)
    trainer = _Trainer(raised, tokens, vocab_size, rules)
    trainer.run()
    _, _, counts, saved, sites = trainer.history[len(tokens) : trainer.size].T
    all_saved = np.cumsum(np.r_[0, saved - bonus * sites])
    text_tokens = np.dot(words.ends - words.starts, words.counts) - all_saved
    return Learned(trainer.token_bytes(), trainer.merges(len(tokens)), counts - bonus, text_tokens)


def _guess_min_count(symbols: Symbols, merges: int) -> int:
    """Guess a count that the last merge will still reach. This affects only the speed."""
    text_cells = np.dot(np.diff(symbols.run_ends, prepend=0), symbols.run_weights.astype(float))
    return int(max(len(symbols.cells) / 100, text_cells / 600)) // max(merges, 1)


class _Trainer:
    """Runs the compiled loop, and does what it cannot: allocate memory and compare bytes."""

    def __init__(
        self, words: TokenSequences, tokens: Sequence[bytes], vocab_size: int, rules: MergeRules
    ) -> None:
        self.rules, self.tokens, self.total_bytes = rules, list(tokens), 0
        self.size, self.stop = len(tokens), vocab_size
        # Linux grants any allocation, and then kills the process that uses too much of it.
        if (words.ends - words.starts).sum() * _LEAST_BYTES_PER_CELL > available_memory():
            raise MemoryError
        self.symbols = lay_out(words, separator=self.stop, keep_order=rules.first_seen)
        self.traits = traits_of(tokens, self.stop, rules)
        min_count = _guess_min_count(self.symbols, self.stop - self.size)
        # There is a position for every initial pair, and for each cell that a merge can absorb.
        size = len(self.symbols.cells)
        positions = np.empty(2 * size, "u4" if size < 2**32 else "u8")
        self.index = self._indexed(min_count, positions)
        self.work = merge_loop.allocate_buffers(self.symbols, self.index)
        self.history = self.work.history.reshape(self.stop + 1, -1)

    def run(self) -> None:
        first, approved = self.size, -1
        while (size := self.size) < self.stop:
            # The first merges are by far the slowest.
            stop = min(self.stop, size + min(size - first + 16, _MERGES_PER_CALL))
            reason, self.size = merge_loop.merge_until(
                self.symbols, self.index, self.traits, self.work, size, stop, approved
            )
            progress.advance(self.size - size)
            if reason == merge_loop.NEEDS_APPROVAL:
                tokens, allows = self.token_bytes(), self.rules.allows
                left, right = (tokens[half] for half in self.history[self.size, :2])
                if left + right in self.rules.taken or (allows and not allows(left, right)):
                    merge_loop.reject_best(self.index)
                else:
                    approved = self.size
            elif reason == merge_loop.TABLE_FULL:
                self.index = resized(self.index, 2 * self.size + 2)
            elif reason == merge_loop.OUT_OF_PAIRS:
                if self.index.min_count == self.rules.min_pair_count:
                    return
                self.symbols = compact(self.symbols, self.work.spans)
                self.index = self._indexed(self.index.min_count // 8, self.index.positions)

    def _indexed(self, min_count: int, positions: Unsigned) -> PairIndex:
        min_count = max(min_count, self.rules.min_pair_count)
        rows = find_pairs(self.symbols, self.size, min_count, positions)
        likely_pairs = min(6 * (self.stop - self.size), len(self.symbols.cells) // 4)
        return build_index(rows, positions, min_count, self.rules.first_seen, likely_pairs)

    def merges(self, first: int) -> list[tuple[int, int]]:
        lefts, rights = self.history[first : self.size, :2].T.tolist()
        return list(zip(lefts, rights, strict=True))

    def token_bytes(self) -> list[bytes]:
        """The bytes of every token so far."""
        tokens = self.tokens
        for left, right in self.merges(len(tokens)):
            tokens.append(tokens[left] + tokens[right])
            self.total_bytes += len(tokens[-1])
            if self.total_bytes > MAX_VOCABULARY_BYTES:
                raise InputError(
                    f"the tokens would hold over {show_bytes(MAX_VOCABULARY_BYTES)} together, "
                    "which is the limit: very long words are being learned whole. "
                    "Set max_token_bytes (such as 64) or min_pair_count: 2."
                )
        return tokens
