"""The `mix` stage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Context, Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PrivateAttr

from corpus_pipeline.errors import InputError
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Job, SettingError, Stage, Upstream
from corpus_pipeline.stages.corpus.budgets import BudgetStage, WhenShort
from corpus_pipeline.stages.corpus.draws import salted
from corpus_pipeline.stages.fields import ByteCount, Ref
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics

if TYPE_CHECKING:
    from corpus_pipeline.stages.corpus.pools import Pool

Weight = Annotated[float, Field(ge=0)]


class Mix(BudgetStage):
    """Join corpora so that each has its share of the bytes or, with `tokenizer`, of the tokens.

    Each source is sampled as `sample` would, and they follow one another in the order given;
    `shuffle` in `tokenize` interleaves them. Each source's metrics include `wanted_share` and
    `share`, the `bytes` or `tokens` wanted and drawn, and `repeats`, the passes made over its text.
    """

    output_revision = 4

    kind: Literal["mix"]
    bytes: ByteCount | None = Field(
        None, description="The mixture's size. By default, the largest that needs no repeat."
    )
    when_short: WhenShort = "error"
    weights: Annotated[dict[str, Weight] | None, Ref(CorpusOutput)] = Field(
        None, min_length=1, description="Each corpus's weight. They need not add up to 1."
    )
    inputs: Annotated[list[str] | None, Ref(CorpusOutput)] = Field(
        None,
        min_length=1,
        description="In place of `weights`: corpora or families, weighted by their size.",
    )
    temperature: float = Field(
        1,
        gt=0,
        description="With `inputs`, shares are proportional to size^(1/temperature), so a higher "
        "one evens them out.",
    )

    _salts: dict[str, int] = PrivateAttr({})
    _drawn_alike: list[str] = PrivateAttr([])  # two inputs that hold one and the same draw

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if bool(self.weights) == bool(self.inputs):
            raise ValueError("set either weights, like {hindi: 3, english: 1}, or inputs.")
        if self.weights and self.temperature != 1:
            raise SettingError("temperature", "this applies to inputs, and not to weights.")
        if self.weights and not any(self.weights.values()):
            raise ValueError("every weight is 0. Give at least one corpus a weight above 0.")

    @property
    def names(self) -> list[str]:
        return list(self.weights or self.inputs or ())

    def document_inputs(self) -> list[str]:
        return self.names

    def salt_draws(self, upstream: Upstream) -> None:
        """A source that also enters through another input is drawn in an order of its own.

        The salt is the number of stages between them, so it differs from that of any mix there.
        """
        super().salt_draws(upstream)
        earlier = {reference for name in self.names for reference in upstream(name)}
        for name in self.names:
            if between := {stage_of(r) for r in earlier if r != name and name in upstream(r)}:
                self._salts[name] = len(between)
        # No salt here can part two earlier draws from one corpus, so those get a warning.
        first_with: dict[Any, tuple[str, str]] = {}
        for name in self.names:
            for reference, stage in upstream(name).items():
                for order in _orders_of(stage):
                    other, drawn_by = first_with.setdefault(order, (name, reference))
                    if (
                        other != name
                        and reference not in upstream(other)
                        and drawn_by not in upstream(name)
                    ):
                        self._drawn_alike = [other, name]

    def source_seed(self, name: str) -> int:
        return salted(self.draw_seed(name), self._salts.get(name, 0))

    def metric_names(self) -> Iterator[str]:
        yield from super().metric_names()
        own = f"""documents bytes {self.unit} wanted_{self.unit} share wanted_share repeats
            input_documents left_out repeated"""
        yield from (f"{name}.{metric}" for name in self.names for metric in own.split())

    def keyed_settings(self) -> dict[str, Any]:
        # Shards carry their source's name into later stages, so the names are part of the content.
        settings = super().keyed_settings() | {"sources": self.names}
        settings["shares"] = list(map(str, self._given_shares()))
        settings |= {"salts": self._salts} if self._salts else {}
        settings |= {"drawn_alike": self._drawn_alike} if self._drawn_alike else {}
        return settings if self.budget else settings | {"when_short": None}

    def _given_shares(self) -> list[Fraction]:
        return _normalized([Fraction(str(weight)) for weight in (self.weights or {}).values()])

    def _shares(self, pools: Mapping[str, Pool]) -> list[Fraction]:
        if self.weights:
            sizes = {name: pools[name].corpus.bytes for name in pools if self.weights[name]}
        else:  # with no budget, the mixture's size needs the exact ones anyway
            sizes = {n: p.estimated_size() if self.budget else p.size() for n, p in pools.items()}
        if empty := [name for name, size in sizes.items() if not size]:
            raise InputError(f"{empty[0]!r} holds no text. Remove it from the mix.")
        return self._given_shares() or tempered(list(sizes.values()), self.temperature)

    def run(self, job: Job) -> CorpusOutput:
        from corpus_pipeline.corpus.shards import Corpus

        if self._drawn_alike:
            job.warn(
                "{!r} and {!r} each drew from one corpus with the same seed, so they hold the same "
                "documents of it. Give one of those draws another seed.".format(*self._drawn_alike)
            )
        pools = {name: self.pool(job, name, self.source_seed(name)) for name in self.names}
        shares = dict(zip(pools, self._shares(pools), strict=True))
        total = self.budget or int(min(pools[n].size() / s for n, s in shares.items() if s))
        wanted = dict(zip(pools, apportion(total, list(shares.values())), strict=True))
        drawn = {
            name: self.fill(job, repr(name), pool, wanted[name], job.data / str(number))
            for number, (name, pool) in enumerate(pools.items())
        }
        amount = sum(own.amount for own in drawn.values())
        shards, metrics, totals = [], Metrics(), Counter[str]()
        for name, (kept, size, accounts) in drawn.items():
            source = pools[name].corpus
            shards += [
                replace(shard, mixed_from=f"{name}/{shard.mixed_from or ''}".rstrip("/"))
                for shard in kept.shards
            ]
            counts = {"input_documents": source.documents, **accounts}
            totals.update(counts, input_bytes=source.bytes)
            own = {
                f"wanted_{self.unit}": wanted[name],
                "bytes": kept.bytes,
                self.unit: size,
                "documents": kept.documents,
                "repeats": kept.bytes / source.bytes if source.bytes else 0,
                "wanted_share": float(shares[name]),
                "share": size / amount if amount else 0,
            }
            metrics |= {f"{name}.{key}": value for key, value in (own | counts).items()}
        sizes: Metrics = {self.unit: amount, f"wanted_{self.unit}": total, **totals}
        sizes["left_out.not_drawn"] = totals["left_out"]
        return CorpusOutput.of(Corpus(shards), sizes | metrics)


def _orders_of(stage: Stage) -> list[tuple[str, str, int]]:
    """The corpus, the kind of order and the seed of each draw that a stage makes."""
    if not isinstance(stage, BudgetStage):
        return []
    seed_of = stage.source_seed if isinstance(stage, Mix) else stage.draw_seed
    return [(name, stage.draw_by, seed_of(name)) for name in stage.document_inputs()]


def tempered(sizes: Sequence[int], temperature: float) -> list[Fraction]:
    """Shares proportional to size^(1/temperature). Decimals round alike on every machine."""
    if temperature == 1:
        return _normalized(list(map(Fraction, sizes)))
    context = Context(prec=30, Emin=-100)
    exponent = context.divide(1, Decimal(str(temperature)))
    powers = [context.power(context.divide(size, max(sizes)), exponent) for size in sizes]
    return _normalized(list(map(Fraction, powers)))


def _normalized(weights: Sequence[Fraction]) -> list[Fraction]:
    total = sum(weights)
    return [weight / total for weight in weights]


def apportion(total: int, shares: Sequence[Fraction]) -> list[int]:
    """Whole numbers that add up to `total`; spare units go to the largest remainders."""
    exact = [total * share for share in shares]
    counts = [int(value) for value in exact]
    by_remainder = sorted(range(len(exact)), key=lambda index: counts[index] - exact[index])
    for index in by_remainder[: total - sum(counts)]:
        counts[index] += 1
    return counts
