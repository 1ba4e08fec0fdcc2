"""Generated metrics and checks, with each typed finding held against them and against the tables.

`Truth` works out from the generated numbers alone who is ruled out and what each one costs.
"""

import math
import random
import re

import pytest

from corpus_pipeline.config.checks import Bound, Check
from corpus_pipeline.metrics.ranking import Model
from corpus_pipeline.report.comparison import comparisons
from corpus_pipeline.report.findings import cautions, reasons, recommendation
from corpus_pipeline.report.findings.finding import Finding
from corpus_pipeline.report.sections import scores
from tests.report.made_up import checked, evaluation, stage, summary, training

NAMES = ["train", "best", "none", "other", "the"]  # English words, which must read as names
CORPORA = ["text", "it", "all"]
SIZES = [400, 500, 2000, 50_000]
TOKENS = [100, 101, 102, 130, 200, 400]


def near(value):
    return pytest.approx(value, rel=1e-9)


def generate(rng):
    names, corpora = NAMES[: rng.randint(1, 5)], CORPORA[: rng.randint(1, 3)]

    def each(values, keys=names):
        return {key: rng.choice(values) for key in keys}

    limits = [("vocab_size", "max", size) for size in (450, 1000, 9000)]
    limits += [(corpus, side, 120) for corpus in corpora for side in ("min", "max")]
    return Truth(
        tokens={name: each(TOKENS, corpora) for name in names},
        sizes=each(SIZES),
        figures={
            "unknown_tokens": each([0, 0, 0, 0, 0.0005, 0.2]),
            "round_trip_normalized": each([0, 0, 4]),
            "round_trip_corrupted": each([0, 0, 3]),
            "changed_documents": each([0, 0.5]),
        },
        checks=[(rng.choice(names), rng.choice(limits)) for _ in range(rng.randint(0, 5))],
        model=rng.choice([None, None, Model(10**5, 64), Model(10**9, 64)]),
        origins=each(["loaded", "loaded", "extended", *corpora]),
        baseline=rng.choice([(), names[-1]]),
        parallel=rng.random() < 0.5 and len(corpora) > 1,
    )


class Truth:
    def __init__(self, **generated):
        vars(self).update(generated)
        self.names, self.corpora = list(self.tokens), list(self.tokens["train"])
        self.usable = [n for n in self.names if not (self.failures(n) or self.loses_text(n))]

    def __repr__(self):
        return repr(vars(self))

    def metric(self, name, what):
        return f"{name}.vocab_size" if what == "vocab_size" else f"scores.{name}.{what}.tokens"

    def value(self, name, what):
        return self.sizes[name] if what == "vocab_size" else self.tokens[name][what]

    def is_beyond(self, name, what, side, limit):
        return self.value(name, what) > limit if side == "max" else self.value(name, what) < limit

    def breaches(self, name, *, of_failed):
        """Its own checks bind it, and so do others' on a metric and side where it has none."""
        own = {limit[:2] for owner, limit in self.checks if owner == name}
        return {
            (self.metric(owner, limit[0]), self.metric(name, limit[0]), self.value(name, limit[0]))
            for owner, limit in self.checks
            if (owner == name or limit[:2] not in own) and self.is_beyond(name, *limit)
            if self.is_beyond(owner, *limit) == of_failed
        }

    def failures(self, name):
        return self.breaches(name, of_failed=True)

    def loses_text(self, name):
        return self.figures["unknown_tokens"][name] > 0.001

    def mean_tokens(self, name):
        return math.prod(self.tokens[name].values()) ** (1 / len(self.corpora))

    def cost(self, name, corpus=None):
        factor = self.model.parameters + self.sizes[name] * self.model.width if self.model else 1
        return factor * (self.tokens[name][corpus] if corpus else self.mean_tokens(name))

    def is_cheapest(self, name, among, corpus=None):
        least = min(self.cost(other, corpus) for other in among)
        return name in among and self.cost(name, corpus) == near(least)

    def wins(self, name, over):
        return [c for c in self.corpora if self.cost(name, c) < self.cost(over, c)]

    def gini(self, name):
        costs = self.tokens[name].values()
        return sum(abs(a - b) for a in costs for b in costs) / (2 * len(costs) * sum(costs))

    def run(self):
        stages = [stage(corpus, "load") for corpus in [*self.corpora, "elsewhere"]]
        for name, origin in self.origins.items():
            curve = {256: 9, self.sizes[name]: 5}
            if origin == "loaded":
                stages.append(stage(name, "load_tokenizer", {"vocab_size": self.sizes[name]}))
            elif origin == "extended":
                stages.append(training(name, curve, input="elsewhere", base="old"))
            else:
                stages.append(training(name, curve, input=origin))
        fewest = min(self.names, key=self.mean_tokens)
        paired = {}
        for name in set(self.names) - {fewest}:
            ratio = self.mean_tokens(name) / self.mean_tokens(fewest)
            ends = {"tokenizer": fewest, "low": ratio / 1.015, "high": ratio * 1.015}
            paired[name] = {"against_best": ends}
        measured = evaluation(self.tokens, self.sizes, paired, self.baseline, **self.figures)
        for name, tokens in self.tokens.items() if self.parallel else ():
            measured.settings["parallel"] = True
            measured.metrics[f"{name}.gini"] = self.gini(name)
            for corpus, count in tokens.items():
                measured.metrics[f"{name}.{corpus}.premium"] = count / tokens["text"]
        checks = [
            Check(self.metric(owner, what), {side: Bound(limit)})
            for owner, (what, side, limit) in self.checks
        ]
        stages.append(measured)
        return summary(*stages, checks=checked(checks, stages), model=self.model)


def facts(breach):
    return breach.check["metric"], breach.metric, breach.value


def hold(finding, truth, pick):
    """Assert all that a finding claims."""
    t, rivals = truth, [name for name in truth.usable if name != pick]
    assert getattr(finding, "pick", pick) == pick
    assert getattr(finding, "compute", bool(t.model)) == bool(t.model)
    documents = len(t.corpora)
    match finding:
        case reasons.NoneUsable():
            assert not t.usable
        case reasons.OnlyUsable():
            assert t.usable == [pick] != t.names
        case reasons.Encodes(score):
            assert t.tokens[pick] == {score.corpus: score.rank.tokens}
        case reasons.CompressionRange(lowest, highest):
            assert t.tokens[pick][lowest.corpus] == max(t.tokens[pick].values())
            assert t.tokens[pick][highest.corpus] == min(t.tokens[pick].values())
        case reasons.Lead(ours, theirs, ratio):
            assert ours[0].tokenizer == pick and t.is_cheapest(theirs[0].tokenizer, rivals)
            assert ratio == near(t.cost(pick) / t.cost(theirs[0].tokenizer))
        case reasons.LeadInterval(low, high):
            ratio = t.cost(pick) / min(map(t.cost, rivals))
            assert (1 - low, 1 - high) == (near(ratio * 1.015), near(ratio / 1.015))
        case reasons.Tie():
            assert min(map(t.cost, rivals)) < 1.005 * t.cost(pick)
        case reasons.BeatsExisting(_, existing, ratio):
            assert t.is_cheapest(existing, [n for n in t.usable if t.origins[n] == "loaded"])
            assert ratio == near(t.cost(pick) / t.cost(existing))
        case reasons.BetterInPlaces(savings):
            won = {corpus: name for name, own in savings.items() for corpus in own}
            assert set(won) == {corpus for name in rivals for corpus in t.wins(name, pick)}
            for corpus, name in won.items():
                assert t.is_cheapest(name, rivals, corpus)
                assert 1 - savings[name][corpus] == near(
                    t.cost(name, corpus) / t.cost(pick, corpus)
                )
        case reasons.BestEverywhere():
            assert not any(t.wins(name, pick) for name in t.names), "another does better"
        case reasons.FewerTokensMoreCompute(other, _, tokens, compute):
            assert other in rivals and t.sizes[other] > t.sizes[pick]
            assert tokens == near(t.mean_tokens(other) / t.mean_tokens(pick)) and tokens < 1
            assert compute == near(t.cost(other) / t.cost(pick)) and compute >= 1
        case reasons.SmallerOption(other, rows, pick_rows, ratio):
            assert other in rivals and t.sizes[other] == rows < pick_rows == t.sizes[pick]
            assert ratio == near(t.cost(other) / t.cost(pick)) and 1 <= ratio <= 1.03
        case reasons.LastStep(step):
            assert step.start.name in rivals
            assert step.rows == t.sizes[pick] - t.sizes[step.start.name] > 0
            assert 1 - step.saved == near(t.cost(pick) / t.cost(step.start.name))
        case reasons.WorstLanguage(score, reference):
            own = t.tokens[pick]
            assert own[score.corpus] == max(own.values()) > own[reference]
        case reasons.Fairest(name, gini, some_ruled_out):
            assert name in t.usable and gini == t.gini(name) == min(map(t.gini, t.usable))
            assert some_ruled_out == (t.usable != t.names)
        case reasons.KeepsIds(corpora, baseline):
            assert (corpora, baseline) == (t.corpora, t.baseline)
            assert not t.figures["changed_documents"][pick]
        case reasons.ChangesIdsForGain(corpora):
            assert corpora == t.corpora and t.figures["changed_documents"][pick]
            assert all(t.tokens[pick][c] <= 0.75 * t.tokens[t.baseline][c] for c in corpora)
        case reasons.Normalizes(_, count, total):
            assert count == documents * t.figures["round_trip_normalized"][pick] > 0
            assert total == 10 * documents
        case cautions.RuledOut(name, breaches, forgone):
            assert set(map(facts, breaches)) == t.failures(name) != set()
            could_win = pick in t.usable and not t.loses_text(name) and t.wins(name, pick)
            assert (forgone.wins if forgone else []) == (could_win or [])
            if forgone:
                assert forgone.ratio == near(t.cost(name) / t.cost(pick))
                whole = [other for other in t.names if not t.loses_text(other)]
                assert t.is_cheapest(name, whole) or not forgone.is_best
        case cautions.MoreRuledOut(names):
            assert all(map(t.failures, names))
        case cautions.BeyondAnothersLimit(_, breach):
            assert facts(breach) in t.breaches(pick, of_failed=False)
        case cautions.LosesText(names, metric, worst):
            assert set(names) == set(filter(t.loses_text, t.names))
            assert worst == max(t.figures[metric].values())
        case cautions.SeenText(names, corpora, False):
            assert {t.origins[name] for name in names} == set(corpora) and len(corpora) == 1
        case cautions.NoBaseline():
            assert t.origins[pick] == "extended" and not t.baseline
        case cautions.ChangesIds(_, shares, ratios, baseline):
            assert ratios == {c: near(t.tokens[pick][c] / t.tokens[baseline][c]) for c in shares}
            assert set(shares.values()) == {t.figures["changed_documents"][pick]} != {0}
            assert all(t.tokens[pick][c] > 0.75 * t.tokens[baseline][c] for c in shares)
        case cautions.Corrupts(_, count, _, alternative):
            assert count == documents * t.figures["round_trip_corrupted"][pick] > 0
            exact = [name for name in rivals if not t.figures["round_trip_corrupted"][name]]
            assert t.is_cheapest(alternative[0], exact) if exact else not alternative
        case _:
            pytest.fail(f"nothing holds {finding} against the metrics")


def hold_table(table, truth, pick):
    assert {row[0].text for row in table.rows} == set(truth.names)
    first = table.rows[0][0].text
    assert pick in (None, first)
    for label, size, bar, compute, _ in table.rows:
        name = label.text
        assert size.text == f"{truth.sizes[name]:,}"
        assert bar.bar.value == near(truth.cost(name))
        assert ("ruled out by a check" in label.detail) == bool(truth.failures(name))
        assert ("loses text" in label.detail) == truth.loses_text(name)
        if truth.model:
            ratio = truth.cost(name) / truth.cost(first)
            assert float(compute.text.rstrip("×")) == pytest.approx(ratio, abs=6e-4)


def hold_all(truth):
    run = truth.run()
    [answer] = recommendation.recommendations(run, comparisons(run))
    pick = answer.pick and answer.pick.tokenizer
    if truth.usable:
        assert truth.is_cheapest(pick, truth.usable)
    else:
        assert pick is None or truth.names == [pick]
    hold_table(scores.ranking(run, answer.comparison), truth, pick)
    for finding in answer.findings:
        hold(finding, truth, pick)
    # What must be said: everyone who is ruled out by a check, and that the best one is.
    ruled_out = [f for f in answer.findings if isinstance(f, cautions.RuledOut)]
    more = [
        n for f in answer.findings if isinstance(f, cautions.MoreRuledOut) for n in f.tokenizers
    ]
    assert {f.tokenizer for f in ruled_out} | set(more) == set(filter(truth.failures, truth.names))
    whole = [name for name in truth.names if not truth.loses_text(name)]
    if truth.usable and not truth.is_cheapest(pick, whole):
        assert "It would be the best choice" in ruled_out[0].sentence()
    for text in (*answer.reasons, *answer.cautions):
        assert text.count("`") % 2 == 0 and not text.startswith("`")
        assert not re.search(r"\btrain\b", re.sub("`[^`]+`", "", text))
    return answer.findings


def explore():
    """Return the types of the findings that were held. A failure's locals show its `truth`."""
    return {
        type(finding) for seed in range(1000) for finding in hold_all(generate(random.Random(seed)))
    }


def test_every_finding_agrees_with_the_metrics_and_the_ranking():
    kinds = {
        kind
        for module in (reasons, cautions)
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Finding) and not kind.__abstractmethods__
    }
    assert explore() == kinds


def test_the_property_fails_if_those_that_are_ruled_out_are_overlooked(monkeypatch):
    whole = recommendation._other_winners

    def among_the_usable(pick, others):
        return whole(pick, [other for other in others if other.rank.usable])

    monkeypatch.setattr(recommendation, "_other_winners", among_the_usable)
    with pytest.raises(AssertionError, match="another does better"):
        explore()
