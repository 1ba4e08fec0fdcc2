"""From each candidate's tally to its share, and to what the candidates leave unexplained."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corpus_pipeline.errors import InputError
from corpus_pipeline.metrics.bootstrap import MIN_DOCUMENTS, resample
from corpus_pipeline.metrics.mixture.fitting import (
    Evidence,
    Fit,
    Floats,
    fit_shares,
    resampled_shares,
)
from corpus_pipeline.metrics.mixture.merge_counts import Merges, Tally
from corpus_pipeline.tokenizer.vocabulary import show_token

MIN_MERGES = 100
MAX_MERGES = 6000  # later ones are too rare to measure on a few megabytes
_DECIMALS = 5  # far above the noise of floating point, which differs between machines
# A share that is held at a bound is the same in every resample, and known mixtures show errors of
# this size that resampling does not. So an interval reaches at least this far on each side.
_RESOLUTION = 0.001
_WINDOW, _JUMP = 50, 4  # an extension's first merges are so many times commoner than those before
_FREQUENT, _FREQUENT_RATE = 50, 2e-4  # and they occur so often in all, and per byte


@dataclass(frozen=True)
class Inference:
    shares: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # empty if a candidate has too few documents
    fitted_merges: int
    extended_at: int | None  # the number of merges that the first training learned
    unexplained: list[dict[str, Any]]  # in the order of merging

    @property
    def explained(self) -> float:
        return round(1 - len(self.unexplained) / self.fitted_merges, _DECIMALS)


def infer(merges: Merges, candidates: Mapping[str, Tally], seed: int) -> Inference:
    """There must be at least `MIN_MERGES` merges, and some text in each tally."""
    tallies = list(candidates.values())
    sizes = np.array([tally.bytes.sum() for tally in tallies], np.float64)
    counts = np.stack([tally.tokens.sum(axis=0) @ merges.trees for tally in tallies], axis=1)
    extended_at = find_extension(counts, sizes)
    fitted = min(extended_at or len(merges), MAX_MERGES)
    if np.count_nonzero(counts[:fitted].sum(axis=1)) < MIN_MERGES // 2:
        raise InputError(
            "inputs: hardly any of the tokenizer's merges apply to these corpora. Give more text, "
            "in the languages of its tokens, which the `inspect` command lists by script."
        )
    later = counts[fitted:].max(axis=0, initial=0)
    top_unmerged = np.maximum(later, [tally.pairs.max() for tally in tallies]) / sizes
    doubled = merges.ids[:fitted, 0] == merges.ids[:fitted, 1]
    fit = fit_shares(Evidence(counts[:fitted] / sizes, sizes, top_unmerged, doubled))
    intervals = {}
    if all(np.count_nonzero(tally.bytes) >= MIN_DOCUMENTS for tally in tallies):
        resampled = resampled_shares(fit, _samples(merges, tallies, fit, seed))
        lows, highs = np.quantile(resampled, [0.025, 0.975], axis=0)
        lows = np.minimum(lows, fit.shares - _RESOLUTION).clip(0)
        highs = np.maximum(highs, fit.shares + _RESOLUTION).clip(max=1)
        ends = _rounded(lows), _rounded(highs)
        intervals = dict(zip(candidates, zip(*ends, strict=True), strict=True))
    shares = dict(zip(candidates, _rounded(fit.shares), strict=True))
    return Inference(shares, intervals, fitted, extended_at, _unexplained(merges, fit))


def find_extension(counts: NDArray[np.int64], sizes: Floats) -> int | None:
    """Return the first merge of a later training, at which the merges become frequent again."""
    rates = (counts / sizes).max(axis=1)
    # Rare merges jump too: those that tie in training come in runs, one source after another.
    frequent = (counts * (counts >= _FREQUENT) / sizes).max(axis=1)
    before = np.median(sliding_window_view(rates, _WINDOW), axis=1)[:-_WINDOW]
    after = np.quantile(sliding_window_view(frequent, _WINDOW), 0.25, axis=1)[_WINDOW:]
    starts = np.flatnonzero(after > np.maximum(_JUMP * before, _FREQUENT_RATE)) + _WINDOW
    # Merges that were put first by hand are rare too, but they are no training: they save nothing.
    trained = np.r_[0, np.cumsum(rates)][starts - _WINDOW] > 0.1
    if not len(starts := starts[trained & (starts >= MIN_MERGES)]):
        return None
    window = rates[starts[0] : starts[0] + _WINDOW]
    return int(starts[0] + np.argmax(window >= np.median(window)))


def _samples(
    merges: Merges, tallies: Sequence[Tally], fit: Fit, seed: int
) -> Iterator[tuple[Floats, NDArray[np.int64]]]:
    trees = merges.trees[:, : len(fit.curve)]
    for i, tally in enumerate(tallies):
        groups = np.flatnonzero(tally.bytes)
        expected = np.outer(tally.bytes[groups], fit.evidence.rates[:, i])
        deviations = ((tally.tokens @ trees).toarray()[groups] - expected) / tally.bytes.sum()
        yield deviations, resample(np.eye(len(groups), dtype=np.int64), seed ^ i).resampled


def _rounded(values: Floats) -> list[float]:
    return [round(value, _DECIMALS) for value in values.tolist()]


def _unexplained(merges: Merges, fit: Fit) -> list[dict[str, Any]]:
    ratios = fit.mixed / fit.curve
    return [
        {
            "merge": merge + 1,
            "token": show_token(merges.tokens[merges.ids[merge, 2]]),
            "frequency_ratio": round(float(ratios[merge]), 2),
        }
        for merge in np.flatnonzero(fit.unexplained).tolist()
    ]
