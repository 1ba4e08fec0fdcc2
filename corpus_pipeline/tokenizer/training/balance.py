"""Reweighting the sources of a mix until the same sentences cost each language the same.

A round trains on the weighted word counts, and measures each language's tokens `c` on parallel
text. The next round multiplies that language's weight by `(c / mean c) ** power`, where the power
comes from how the costs answered the last step. All arithmetic is on integers and fractions, so
every machine takes the same steps.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import mul
from typing import Any, TypeVar

import numpy as np

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.pretokenize.word_counts import WordCounts, concatenate
from corpus_pipeline.tokenizer.training.phases import Phase, encode_words
from corpus_pipeline.tokenizer.training.plan import Warn
from corpus_pipeline.units import listed

Parallel = TypeVar("Parallel")

WEIGHT_UNIT = 1024  # the integer weight of a source that counts as it did in the mix
MAX_ROUNDS = 12
TOLERANCE = Fraction(1, 100)  # costs are level when all are this close to their mean
_FIRST_POWER, _MAX_POWER = 6, 12
_MAX_STEP = Fraction(4)  # the most that a weight changes in a round, as a factor


@dataclass(frozen=True)
class Language:
    name: str
    counts: Sequence[WordCounts]  # of its source, for each phase
    parallel_name: str
    parallel: WordCounts  # under the last phase's pattern


@dataclass(frozen=True)
class _Round:
    """One training, and what it says about the weights.

    A language's ceiling is the weight at which a pair that occurs once in its text would be merged.
    More weight than that only memorises its text, with tokens that the others need.
    """

    weights: Sequence[int]
    costs: Sequence[int]
    ceilings: Sequence[Fraction]

    @property
    def at_ceiling(self) -> list[bool]:
        return [2 * w > ceiling for w, ceiling in zip(self.weights, self.ceilings, strict=True)]

    @property
    def ratios(self) -> list[Fraction]:
        """Each cost over the mean of those that more weight can still lower."""
        free = [cost for cost, at in zip(self.costs, self.at_ceiling, strict=True) if not at]
        free = free or [min(self.costs)]
        return [Fraction(cost * len(free), sum(free)) for cost in self.costs]

    @property
    def short_of_text(self) -> list[bool]:
        pairs = zip(self.at_ceiling, self.ratios, strict=True)
        return [at_ceiling and ratio > 1 + TOLERANCE for at_ceiling, ratio in pairs]

    @property
    def faults(self) -> tuple[int, Fraction]:
        """Lower is better: how many languages memorise, then how far the costs are from level."""
        memorising = sum(w >= top for w, top in zip(self.weights, self.ceilings, strict=True))
        pairs = zip(self.ratios, self.short_of_text, strict=True)
        return memorising, max(abs(ratio - 1) for ratio, short in pairs if not short)

    def next_weights(self, power: int) -> list[Fraction]:
        steps = (min(max(r**power, 1 / _MAX_STEP), _MAX_STEP) for r in self.ratios)
        columns = zip(self.weights, steps, self.ceilings, strict=True)
        return [min(w * step, ceiling * 3 / 4) for w, step, ceiling in columns]


def balance(
    languages: Sequence[Language],
    train: Callable[[list[WordCounts]], list[Phase]],
    warn: Warn,
    others: Sequence[Sequence[WordCounts]] = (),
) -> tuple[list[Phase], dict[str, Any]]:
    """Return the phases of the best round, and the content of balance.json.

    `train` gets the counts for each phase, multiplied by weights that average WEIGHT_UNIT.
    The counts of the `others` always have that weight, and so keep their share.
    """
    by_phase = list(zip(*(language.counts for language in languages), *others, strict=True))
    sizes = [language.counts[0].text_bytes for language in languages]
    # A source that the mix repeats has no word that occurs only once.
    repeats = [int(language.counts[0].counts.min()) for language in languages]
    parallel = [language.parallel for language in languages]
    own_mix = [WEIGHT_UNIT] * (len(languages) + len(others))  # only to show what balancing gains
    unweighted = _costs(train([concatenate(counts, own_mix) for counts in by_phase])[-1], parallel)
    # The first round gives each language the same number of sentences' worth of text.
    wanted = [Fraction(text.text_bytes, size) for text, size in zip(parallel, sizes, strict=True)]
    rounds: list[_Round] = []
    while len(rounds) < MAX_ROUNDS:
        scale = WEIGHT_UNIT * sum(sizes) / sum(map(mul, wanted, sizes))
        weights = [max(round(weight * scale), 1) for weight in wanted]
        if any(weights == earlier.weights for earlier in rounds):
            break
        all_weights = [*weights, *[WEIGHT_UNIT] * len(others)]
        phases = train([concatenate(counts, all_weights) for counts in by_phase])
        last_count = min((int(p.pair_counts[-1]) for p in phases if len(p.pair_counts)), default=1)
        ceilings = [Fraction(last_count, times) for times in repeats]
        rounds.append(latest := _Round(weights, _costs(phases[-1], parallel), ceilings))
        if latest is min(rounds, key=lambda each: each.faults):
            best, chosen = phases, len(rounds) - 1
        if latest.faults <= (0, TOLERANCE):
            break
        wanted = latest.next_weights(_power(*rounds[-2:]) if len(rounds) > 1 else _FIRST_POWER)
    _warn_of_result(languages, rounds[chosen], warn)
    return best, {
        "sources": [language.name for language in languages],
        "parallel": [language.parallel_name for language in languages],
        "unweighted": {"tokens": unweighted},
        "rounds": [
            {"weights": [weight / WEIGHT_UNIT for weight in each.weights], "tokens": each.costs}
            for each in rounds
        ],
        "chosen": chosen,
        "short_of_text": [
            language.name
            for language, short in zip(languages, rounds[chosen].short_of_text, strict=True)
            if short
        ],
    }


def _power(before: _Round, after: _Round) -> int:
    """The power that would have levelled the costs in one step: a least-squares secant."""
    free = [i for i, at_ceiling in enumerate(after.at_ceiling) if not at_ceiling]
    free = [i for i in free if not before.at_ceiling[i]]

    def changes(old: Sequence[int], new: Sequence[int]) -> list[Fraction]:
        relative = [Fraction(new[i] - old[i], new[i] + old[i]) for i in free]
        return [change - Fraction(sum(relative), len(free)) for change in relative]

    weights, costs = changes(before.weights, after.weights), changes(before.costs, after.costs)
    response = -sum(map(mul, weights, costs))
    power = sum(map(mul, weights, weights)) / response if response > 0 else _FIRST_POWER
    return min(max(int(power), 1), _MAX_POWER)


def _costs(phase: Phase, parallel: Sequence[WordCounts]) -> list[int]:
    joined = concatenate(parallel, [1] * len(parallel))
    tokens = np.diff(encode_words(phase.bpe, joined.words)[1]) * joined.counts
    ends = np.cumsum([len(counts.counts) for counts in parallel])
    return [int(own.sum()) for own in np.split(tokens, ends[:-1])]


def _warn_of_result(languages: Sequence[Language], chosen: _Round, warn: Warn) -> None:
    columns = zip(languages, chosen.ratios, chosen.short_of_text, strict=True)
    if behind := [f"{one.name!r} (+{float(r - 1):.1%})" for one, r, short in columns if short]:
        warn(
            f"balance_on: there is too little text for {listed(behind, 10)} to catch up with the "
            "other languages' tokens: more weight would only memorise it. Add text for these "
            "sources, or lower vocab_size."
        )
    if (gap := chosen.faults[1]) > 3 * TOLERANCE:
        warn(
            f"balance_on: the costs did not become level: at best, one was {float(gap):.1%} from "
            "their mean. balance.json lists the rounds. More parallel text or a larger vocab_size "
            "makes the costs move more smoothly."
        )


def pair_sources(
    sources: Sequence[str], balance_on: Sequence[Parallel] | Mapping[str, Parallel]
) -> tuple[list[str], list[Parallel]]:
    """Return the sources to balance, and their parallel corpora in the same order."""
    if not isinstance(balance_on, Mapping):
        return list(sources), list(balance_on)
    if sources and (unknown := [name for name in balance_on if name not in sources]):
        raise ConfigError(
            f"balance_on: the input has no text from a source {unknown[0]!r}. Map some of these to "
            f"their parallel text: {', '.join(sources)}."
        )
    if len(sources) > 1 and len(balance_on) < 2:
        raise ConfigError("balance_on: one source has no other to be level with. Map two or more.")
    return [name for name in balance_on if sources], list(balance_on.values())
