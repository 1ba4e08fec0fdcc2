"""From tallies to the metrics of an evaluation. docs/evaluation.md defines them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.metrics.bootstrap import Total, interval, resample
from corpus_pipeline.metrics.profiles import usage_profile, vocabulary_profile
from corpus_pipeline.metrics.ranking import Rank, rank
from corpus_pipeline.metrics.tally import Tally
from corpus_pipeline.metrics.token_table import TokenTable

RENYI_ORDER = 2.5

Metrics = dict[str, float | None]


def renyi_efficiency(counts: NDArray[np.int64]) -> float | None:
    """Return the Rényi entropy as a share of the highest that `len(counts)` ids allow."""
    total = int(counts.sum())
    if not total or len(counts) < 2:
        return None
    # NumPy's powers differ in the last digit between CPUs, and few counts are distinct.
    values, times = (array.tolist() for array in np.unique(counts, return_counts=True))
    mass = math.fsum(n * (c / total) ** RENYI_ORDER for c, n in zip(values, times, strict=True))
    return abs(math.log(mass) / (1 - RENYI_ORDER)) / math.log(len(counts))


def gini(costs: Sequence[int]) -> float | None:
    """Return 0 when all costs are equal, and nearly 1 when one of many dwarfs the rest."""
    return _ratio(sum(abs(a - b) for a in costs for b in costs), 2 * len(costs) * sum(costs))


class Evaluation:
    """Takes one tokenizer's tallies at a time, and keeps only what is small.

    `reference` is the corpus that premiums are measured against, if the corpora are parallel.
    `baseline` is the tokenizer that the tallies compared ids with, if any.
    """

    def __init__(self, seed: int, reference: str | None, baseline: str | None) -> None:
        self._seed, self._reference, self._baseline = seed, reference, baseline
        self.metrics: Metrics = {}
        self.failures: list[dict[str, Any]] = []
        self._pairs: dict[str, dict[str, dict[str, Any]]] = {}  # by tokenizer, then corpus
        self._vocabularies: dict[str, dict[str, Any]] = {}
        self._results: dict[str, list[tuple[Rank, str, Total]]] = {}  # by corpus

    def add(
        self, name: str, table: TokenTable, tallies: Mapping[str, Tally], samples: Mapping[str, Any]
    ) -> None:
        """Add a tokenizer, given its tally and its tokenized passage for each corpus."""
        tokens = {corpus: resample(tally.sums[0], self._seed) for corpus, tally in tallies.items()}
        self._pairs[name] = {}
        for corpus, tally in tallies.items():
            figures = _figures(table, tally, tokens[corpus], self._seed)
            if self._reference:
                figures |= _estimate("premium", tokens[corpus], tokens[self._reference])
            if self._baseline:
                documents = tally.counts.documents
                figures["changed_documents"] = _ratio(tally.changed_documents, documents)
            self.metrics |= {f"{name}.{corpus}.{key}": value for key, value in figures.items()}
            self.failures += [{"tokenizer": name, "corpus": corpus, **e} for e in tally.examples]
            # A report may be shared, so it names no source file.
            failures = [{k: v for k, v in e.items() if k != "place"} for e in tally.examples]
            shown = {"sample": samples[corpus], "failures": failures}
            self._pairs[name][corpus] = usage_profile(tally.counts.by_id, table) | shown
            result = rank([figures], table.vocabulary.size), name, tokens[corpus]
            self._results.setdefault(corpus, []).append(result)
        if self._reference:
            costs = [total.value for total in tokens.values()]
            self.metrics[f"{name}.gini"] = gini(costs)
            worst = _ratio(max(costs), tokens[self._reference].value)
            self.metrics[f"{name}.worst_premium"] = worst
        counts = np.sum([tally.counts.by_id for tally in tallies.values()], axis=0)
        self._vocabularies[name] = vocabulary_profile(table, counts)

    def profiles(self) -> dict[str, Any]:
        """Return what the report draws.

        Each pair also gets the interval of its tokens over the best tokenizer's. Both are taken in
        the same resamples, which makes it far tighter than either tokenizer's own interval.
        """
        for corpus, results in self._results.items():
            (_, best, fewest), *others = sorted(results, key=lambda result: result[0])
            for _, name, total in others:
                low, high = interval(total, fewest)
                if low is not None:
                    against = {"tokenizer": best, "low": low, "high": high}
                    self._pairs[name][corpus]["against_best"] = against
        return {"vocabularies": self._vocabularies, "pairs": self._pairs}


def _figures(table: TokenTable, tally: Tally, tokens: Total, seed: int) -> Metrics:
    words, size = (resample(sums, seed) for sums in tally.sums[1:])
    counts = tally.counts.by_id
    return {
        "documents": tally.counts.documents,
        "bytes": size.value,
        "words": words.value,
        "tokens": tokens.value,
        **_estimate("tokens_per_word", tokens, words),
        **_estimate("bytes_per_token", size, tokens),
        "single_token_words": _ratio(tally.single_token_words, words.value),
        "utilisation": int(np.count_nonzero(counts)) / len(counts),
        "renyi_efficiency": renyi_efficiency(counts),
        "partial_characters": _ratio(int(counts[table.partial].sum()), tokens.value),
        **tally.counts.lost(table.vocabulary).metrics(),
        "round_trip_failures": tally.normalized + tally.corrupted,
        "round_trip_normalized": tally.normalized,
        "round_trip_corrupted": tally.corrupted,
    }


def _estimate(key: str, above: Total, below: Total) -> Metrics:
    low, high = interval(above, below)
    return {key: _ratio(above.value, below.value), f"{key}_low": low, f"{key}_high": high}


def _ratio(above: int, below: int) -> float | None:
    return above / below if below else None
