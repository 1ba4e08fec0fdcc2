"""How often each distinct word occurs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.files import load_array
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.recent_words import RecentWords
from corpus_pipeline.pretokenize.scanner import PreTokens, joined, scan
from corpus_pipeline.pretokenize.word_table import COUNT, WordTable


@dataclass(frozen=True)
class WordCounts:
    """Distinct words, none of them empty, in the order in which they first occur."""

    words: Texts
    counts: NDArray[np.int64]

    @property
    def text_bytes(self) -> int:
        return int(np.dot(self.words.sizes, self.counts))

    @property
    def distinct_bytes(self) -> int:
        return int(self.words.sizes.sum())

    def take(self, which: NDArray[np.bool_]) -> "WordCounts":
        return WordCounts(self.words.take(which), self.counts[which])

    def save(self, path: Path) -> None:
        """Write three .npy arrays into one file: sizes, counts and the words' bytes."""
        data = np.frombuffer(b"".join(self.words.runs()), np.uint8)
        with path.open("wb") as file:
            for array in (self.words.sizes.astype("<u4"), self.counts.astype("<i8"), data):
                np.save(file, array)

    @classmethod
    def load(cls, path: Path) -> "WordCounts":
        with path.open("rb") as file:
            sizes, counts, data = (load_array(file) for _ in range(3))
        ends = np.cumsum(sizes, dtype=np.int64)
        return cls(Texts(read_only(data), ends - sizes, ends), counts)


def count_words(texts: Texts, pattern: Pattern) -> WordCounts:
    return count_pre_tokens(scan(texts, pattern))


def count_pre_tokens(windows: Iterable[PreTokens]) -> WordCounts:
    table, recent = WordTable(), RecentWords()
    for words in windows:
        recent.count(words, table.rows, table)
    recent.flush(table)
    return WordCounts(*table.contents())


class RunningCounts:
    """Adds up counts. The result is that of counting all their text at once."""

    def __init__(self) -> None:
        self._table = WordTable()
        self.text_bytes = self.distinct_bytes = 0

    def add(self, part: WordCounts) -> None:
        table, weights = self._table, part.counts
        for words in scan(part.words, Pattern.named("none")):
            first_new_row, rows = table.end, table.rows(words)
            np.add.at(table.records, rows + COUNT, weights[: len(rows)])
            weights = weights[len(rows) :]
            self.distinct_bytes += int(np.diff(words.offsets)[rows >= first_new_row].sum())
        self.text_bytes += part.text_bytes

    def total(self) -> WordCounts:
        return WordCounts(*self._table.contents())


def merge_counts(parts: Iterable[WordCounts]) -> WordCounts:
    """Add up counts, holding one part at a time."""
    running = RunningCounts()
    for part in parts:
        running.add(part)
    return running.total()


def concatenate(parts: Sequence[WordCounts], weights: Sequence[int]) -> WordCounts:
    """The parts one after another, each count times its part's weight. Words may then repeat."""
    sizes = np.concatenate([part.words.sizes for part in parts])
    data, ends = np.concatenate([joined(part.words) for part in parts]), np.cumsum(sizes)
    counts = [part.counts * weight for part, weight in zip(parts, weights, strict=True)]
    return WordCounts(Texts(read_only(data), ends - sizes, ends), np.concatenate(counts))
