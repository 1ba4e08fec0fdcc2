"""The `infer_mixture` stage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import reduce
from itertools import islice
from operator import add
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.metrics.mixture import MIN_EXPLAINED
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.fields import Ref, TextList
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics, Output, TokenizerOutput
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.spec import read_spec
from corpus_pipeline.units import listed

if TYPE_CHECKING:
    from corpus_pipeline.metrics.mixture.inference import Inference


class InferMixture(Stage):
    """Estimate each candidate corpus's share of the bytes that a tokenizer was trained on.

    The metrics are `NAME.share` with its 95% interval, and `explained_merges`. Writes
    `unexplained_merges.json`, the merges that are too rare in every candidate.
    """

    output_type = Output
    output_revision = 3
    prints_names = True
    metric_globs = """*.share *.share_low *.share_high explained_merges fitted_merges
        extended_after_merge"""
    headline = ("*.share", "explained_merges")
    reported_files = ("unexplained_merges.json",)

    kind: Literal["infer_mixture"]
    tokenizer: Annotated[str, Ref(TokenizerOutput)] = Field(
        description="A BPE tokenizer, byte-level or in SentencePiece's style."
    )
    inputs: Annotated[TextList, Ref(CorpusOutput)] = Field(
        description="The candidates: a megabyte or more of each language or kind of text."
    )

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers", "scipy")

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        if len(set(self.inputs)) < 2:
            yield "inputs", "shares need two candidates or more. Add another corpus."

    def run(self, job: Job) -> Output:
        from corpus_pipeline.metrics.mixture.inference import MIN_MERGES, infer
        from corpus_pipeline.metrics.mixture.merge_counts import Merges, Task, tally_shard

        file = job.open(self.tokenizer, TokenizerOutput).file
        try:
            merges = Merges.of(read_spec(file))
        except NotByteBpe as error:
            raise InputError(
                f"tokenizer: its mixture cannot be inferred, since {error.reason}. "
                "Use a BPE tokenizer, such as GPT-2's, Llama's, Mistral's or Gemma's."
            ) from None
        corpora = {name: job.corpus(name) for name in self.inputs}
        if len(merges) < (needed := max(MIN_MERGES, 10 * len(corpora))):
            raise InputError(
                f"tokenizer: it has {len(merges):,} merges, and {len(corpora)} candidates need "
                f"at least {needed:,}. Use a larger tokenizer."
            )
        if empty := [f"'{name}'" for name, corpus in corpora.items() if not corpus.bytes]:
            raise InputError(f"inputs: there is no text in {listed(empty)}. Leave it out.")
        edges = merges.edges()
        tasks = [
            Task(file, edges, shard, first)
            for corpus in corpora.values()
            for shard, first in zip(corpus.shards, corpus.first_positions, strict=True)
        ]
        with closing(job.each(tally_shard, tasks, [task.shard.bytes for task in tasks])) as parts:
            tallies = [reduce(add, islice(parts, len(c.shards))) for c in corpora.values()]
        found = infer(merges, dict(zip(corpora, tallies, strict=True)), self.seed)
        for warning in _warnings(found):
            job.warn(warning)
        write_json(job.folder / "unexplained_merges.json", found.unexplained)
        metrics: Metrics = {}
        for name, share in found.shares.items():
            low, high = found.intervals.get(name, (None, None))
            metrics |= {
                f"{name}.share": share,
                f"{name}.share_low": low,
                f"{name}.share_high": high,
            }
        metrics |= {"explained_merges": found.explained, "fitted_merges": found.fitted_merges}
        return Output(metrics | {"extended_after_merge": found.extended_at})


def _warnings(found: Inference) -> Iterator[str]:
    from corpus_pipeline.metrics.bootstrap import MIN_DOCUMENTS

    if found.explained < MIN_EXPLAINED:
        yield (
            f"a large source seems to be missing: no candidate explains {1 - found.explained:.0%} "
            f"of the first {found.fitted_merges:,} merges, which unexplained_merges.json lists. "
            "Its share is credited to the others. Unless those merges were added by hand, add "
            "text like them to inputs."
        )
    if found.extended_at:
        yield (
            f"the vocabulary seems to have been extended after merge {found.extended_at:,}. "
            "The shares are those of the first training, and leave the extension's text out."
        )
    if not found.intervals:
        yield (
            f"a candidate has fewer than {MIN_DOCUMENTS} documents, so there are no intervals. "
            "Load plain text with `document_per: line` or `paragraph`, or give more text."
        )
