"""From tallies to the figures of an evaluation. docs/evaluation.md defines them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.metrics.bootstrap import Total, interval, resample
from corpus_pipeline.metrics.profiles import usage_profile, vocabulary_profile
from corpus_pipeline.metrics.ranking import MAX_UNKNOWN
from corpus_pipeline.metrics.tally import Tally
from corpus_pipeline.metrics.token_table import TokenTable

RENYI_ORDER = 2.5

Metrics = dict[str, float | None]


def renyi_efficiency(counts: NDArray[np.int64]) -> float | None:
    """Rényi entropy over the most that a vocabulary of `len(counts)` ids allows."""
    total = int(counts.sum())
    if not total or len(counts) < 2:
        return None
    # NumPy's powers differ in the last digit between CPUs, and few counts are distinct.
    values, times = (array.tolist() for array in np.unique(counts, return_counts=True))
    mass = math.fsum(n * (c / total) ** RENYI_ORDER for c, n in zip(values, times, strict=True))
    return abs(math.log(mass) / (1 - RENYI_ORDER)) / math.log(len(counts))


def gini(costs: Sequence[int]) -> float | None:
    """0 when all costs are equal, and near 1 when one of many holds nearly everything."""
    return _ratio(sum(abs(a - b) for a in costs for b in costs), 2 * len(costs) * sum(costs))


@dataclass
class Evaluation:
    """Takes one tokenizer's tallies at a time, and keeps only what is small."""

    seed: int
    reference: str | None  # the corpus that premiums are against, if the corpora are parallel
    metrics: Metrics = field(default_factory=dict)
    failures: list[dict[str, Any]] = field(default_factory=list)
    _pairs: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    _vocabularies: dict[str, dict[str, Any]] = field(default_factory=dict)
    _tokens: dict[str, dict[str, Total]] = field(default_factory=dict)  # by corpus, then tokenizer

    def add(self, name: str, table: TokenTable, tallies: Mapping[str, Tally]) -> None:
        tokens = {corpus: resample(tally.sums[0], self.seed) for corpus, tally in tallies.items()}
        self._pairs[name] = {}
        for corpus, tally in tallies.items():
            figures = _figures(table, tally, tokens[corpus], self.seed)
            if self.reference:
                figures |= _estimate("premium", tokens[corpus], tokens[self.reference])
            self.metrics |= {f"{name}.{corpus}.{key}": value for key, value in figures.items()}
            self.failures += [{"tokenizer": name, "corpus": corpus, **e} for e in tally.examples]
            self._pairs[name][corpus] = _profile(table, tally)
            self._tokens.setdefault(corpus, {})[name] = tokens[corpus]
        if self.reference:
            self.metrics[f"{name}.gini"] = gini([total.value for total in tokens.values()])
        counts = np.sum([tally.counts for tally in tallies.values()], axis=0)
        self._vocabularies[name] = vocabulary_profile(table, counts)

    def profiles(self) -> dict[str, Any]:
        """What the report draws. Each pair also gets the interval of its tokens over those of
        the thriftiest tokenizer, in the same resamples: far tighter than either's own.
        """
        for corpus, totals in self._tokens.items():
            best = min(totals, key=partial(self._rank, corpus))
            for name, total in totals.items():
                low, high = interval(total, totals[best])
                if name != best and low is not None:
                    against = {"tokenizer": best, "low": low, "high": high}
                    self._pairs[name][corpus]["against_best"] = against
        return {"vocabularies": self._vocabularies, "pairs": self._pairs}

    def _rank(self, corpus: str, name: str) -> tuple[bool, int, int]:
        blind = (self.metrics[f"{name}.{corpus}.unknown_tokens"] or 0) > MAX_UNKNOWN
        return blind, self._tokens[corpus][name].value, self._vocabularies[name]["size"]


def _figures(table: TokenTable, tally: Tally, tokens: Total, seed: int) -> Metrics:
    words, size = (resample(sums, seed) for sums in tally.sums[1:])
    counts, unknown_id = tally.counts, table.vocabulary.unknown_id
    unknown = 0 if unknown_id is None else int(counts[unknown_id])
    return {
        "documents": tally.documents,
        "bytes": size.value,
        "words": words.value,
        "tokens": tokens.value,
        **_estimate("tokens_per_word", tokens, words),
        **_estimate("bytes_per_token", size, tokens),
        "single_token_words": _ratio(tally.single_token_words, words.value),
        "utilisation": int(np.count_nonzero(counts)) / len(counts),
        "renyi_efficiency": renyi_efficiency(counts),
        "partial_characters": _ratio(int(counts[table.partial].sum()), tokens.value),
        "unknown_tokens": _ratio(unknown, tokens.value),
        "round_trip_failures": tally.failures,
    }


def _profile(table: TokenTable, tally: Tally) -> dict[str, Any]:
    # A report may be shared, so it names no source file.
    failures = [{k: v for k, v in example.items() if k != "place"} for example in tally.examples]
    return usage_profile(tally.counts, table) | {"sample": tally.sample, "failures": failures}


def _estimate(key: str, above: Total, below: Total) -> Metrics:
    low, high = interval(above, below)
    return {key: _ratio(above.value, below.value), f"{key}_low": low, f"{key}_high": high}


def _ratio(above: int, below: int) -> float | None:
    return above / below if below else None
