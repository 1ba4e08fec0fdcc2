"""Stopping a training that cannot fit, since Linux would kill it later with no message."""

from dataclasses import dataclass
from math import sqrt

from corpus_pipeline.errors import InputError
from corpus_pipeline.machine import available_memory
from corpus_pipeline.units import show_bytes

# Peak bytes of memory for each byte of distinct words, measured on Hindi, English, Russian and
# Japanese. From bytes it was 12. From tokens, which are fewer, it was 3 to 8.
FROM_BYTES, FROM_TOKENS, TO_COUNT = 12, 6, 3
_MARGIN = 0.7
_RESERVE_BYTES = 400_000_000  # for the table of pairs, which a small sample can fill too


def likely_distinct_bytes(text_bytes: float, words_repeat: bool) -> float:
    """A guess from the size alone. 20 to 150 MB of text with spaces had 1.3 to 2.6 MB."""
    return min(text_bytes, 250 * sqrt(text_bytes)) if words_repeat else text_bytes


@dataclass(frozen=True)
class MemoryBudget:
    available: float
    factor: int  # bytes of memory for each byte of distinct words

    @classmethod
    def now(cls, factor: int) -> "MemoryBudget":
        return cls(available_memory(), factor)

    def fits(self, distinct_bytes: int) -> bool:
        return distinct_bytes * self.factor <= self.available

    def check(self, distinct_bytes: int, text_bytes: int) -> None:
        if not self.fits(distinct_bytes):
            raise self.error(distinct_bytes, text_bytes)

    def error(self, distinct_bytes: int, text_bytes: int) -> InputError:
        """Name a sample size that fits, given that so much text had so many distinct words."""
        needed = distinct_bytes * self.factor
        spare = max(self.available - _RESERVE_BYTES, self.available / 4)
        share = _MARGIN * min(spare / needed, _MARGIN)
        remedy = ""
        if distinct_bytes < text_bytes / 4:
            # Words that repeat grow with about the square root of the text (Heaps' law).
            share, remedy = share * share, ", or leave out rare words with min_word_count"
        size = show_bytes(float(f"{max(text_bytes * share, 1):.2g}")).replace(" ", "")
        there_is = f" has {show_bytes(self.available)}" if needed > self.available else " has less"
        return InputError(
            f"not enough memory: {show_bytes(text_bytes)} of the text has "
            f"{show_bytes(distinct_bytes)} of distinct words or phrases, which take about "
            f"{show_bytes(needed)} to train on, and this process{there_is}. Train on less text, "
            f"such as a sample stage with bytes: {size}{remedy}."
        )
