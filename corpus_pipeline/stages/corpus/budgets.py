"""What `sample` and `mix` do about a corpus that is smaller than its budget."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Job
from corpus_pipeline.units import show_bytes

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus

MAX_REPEATS = 10_000

WhenShort = Annotated[
    Literal["warn", "keep", "error", "repeat"],
    Field(
        description="With too little text: `warn` keeps all there is and warns, `keep` does so "
        "quietly, `error` stops, and `repeat` makes further passes over it."
    ),
]


def fill_budget(
    job: Job, label: str, corpus: Corpus, budget: int, when_short: str, seed: int, folder: Path
) -> Corpus:
    """A sample, after as many whole passes as `repeat` needs. `label` is for messages."""
    from corpus_pipeline.corpus.selections import sampled

    if corpus.bytes < budget:
        facts = f"{label} has {_exactly(corpus.bytes)}, less than the {_exactly(budget)} wanted"
        if when_short == "error":
            raise InputError(f"{facts}. Lower bytes, or set when_short to keep or repeat.")
        if when_short == "repeat" and corpus.bytes * MAX_REPEATS < budget:
            raise InputError(f"{facts}, and the limit is {MAX_REPEATS:,} repeats. Lower bytes.")
        if when_short == "warn":
            job.warn(f"{facts}, so all of it is kept. Set when_short: keep to accept that.")
    passes, rest = divmod(budget, corpus.bytes or 1) if when_short == "repeat" else (0, budget)
    whole = list(sampled(corpus, corpus.bytes, seed, folder / "all")) if passes else []
    drawn = list(sampled(corpus, rest, seed, folder / "rest")) if rest else []
    return replace(corpus, shards=whole * passes + drawn)


def budget_estimate(text_bytes: float, budget: int | None, when_short: str) -> Estimate:
    wanted = budget or text_bytes
    return Estimate(text={"": wanted if when_short == "repeat" else min(text_bytes, wanted)})


def _exactly(size: int) -> str:
    return f"{size:,} bytes" + (f" ({show_bytes(size)})" if size >= 1e6 else "")
