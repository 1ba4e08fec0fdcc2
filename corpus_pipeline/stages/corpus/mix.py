"""The `mix` stage."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, Stage
from corpus_pipeline.stages.corpus.budgets import WhenShort, budget_estimate, fill_budget
from corpus_pipeline.stages.fields import ByteCount, Ref
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics


class Mix(Stage):
    """Join corpora so that each has its share of the bytes.

    Each source is sampled as `sample` would, and they follow one another in the order of
    `weights`; `shuffle` in `tokenize` interleaves them. Each source has the metrics
    `wanted_bytes`, `bytes` and `repeats`, the passes made over it.
    """

    output_type = CorpusOutput
    headline = ("documents", "bytes")

    kind: Literal["mix"]
    weights: Annotated[dict[str, Annotated[float, Field(ge=0)]], Ref(CorpusOutput)] = Field(
        min_length=1, description="Each corpus's weight. They need not add up to 1."
    )
    bytes: ByteCount | None = Field(
        None, description="The mixture's size. By default, the largest that needs no repeat."
    )
    when_short: WhenShort = "error"

    def model_post_init(self, context: Any) -> None:
        if not any(self.weights.values()):
            raise ValueError("every weight is 0. Give at least one corpus a weight above 0.")

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return budget_estimate(text_bytes, self.bytes, self.when_short)

    def keyed_settings(self) -> dict[str, Any]:
        # Shards carry their source's name into later stages, so the names are part of the content.
        settings = super().keyed_settings() | {"sources": list(self.weights)}
        settings["shares"] = list(map(str, self._shares()))
        return settings if self.bytes else settings | {"when_short": None}

    def _shares(self) -> list[Fraction]:
        weights = [Fraction(str(weight)) for weight in self.weights.values()]
        return [weight / sum(weights) for weight in weights]

    def run(self, job: Job) -> CorpusOutput:
        from corpus_pipeline.corpus.shards import Corpus

        sources = {name: job.corpus(name) for name in self.weights}
        shares = dict(zip(sources, self._shares(), strict=True))
        if empty := [name for name in sources if shares[name] and not sources[name].bytes]:
            raise InputError(f"{empty[0]!r} holds no text. Remove it from weights.")
        total = self.bytes or int(min(sources[n].bytes / s for n, s in shares.items() if s))
        wanted = dict(zip(sources, apportion(total, self._shares()), strict=True))
        shards, metrics = [], Metrics()
        for index, (name, corpus) in enumerate(sources.items()):
            folder = job.data / str(index)
            kept = fill_budget(
                job, repr(name), corpus, wanted[name], self.when_short, self.seed, folder
            )
            shards += [replace(shard, source=name) for shard in kept.shards]
            metrics |= {
                f"{name}.wanted_bytes": wanted[name],
                f"{name}.bytes": kept.bytes,
                f"{name}.documents": kept.documents,
                f"{name}.repeats": kept.bytes / corpus.bytes if corpus.bytes else 0,
            }
        return CorpusOutput.of(Corpus(shards), metrics)


def apportion(total: int, shares: Sequence[Fraction]) -> list[int]:
    """Whole numbers that add up to `total`; spare units go to the largest remainders."""
    exact = [total * share for share in shares]
    counts = [int(value) for value in exact]
    by_remainder = sorted(range(len(exact)), key=lambda index: counts[index] - exact[index])
    for index in by_remainder[: total - sum(counts)]:
        counts[index] += 1
    return counts
