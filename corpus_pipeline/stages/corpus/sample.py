"""The `sample` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import CorpusStage
from corpus_pipeline.stages.corpus.budgets import WhenShort, budget_estimate, fill_budget
from corpus_pipeline.stages.fields import ByteCount
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus


class Sample(CorpusStage):
    """Draw documents at random until a byte budget is met.

    The last one drawn is cut between characters, so the sample ends at most 3 bytes under the
    budget. With one seed, a larger budget contains a smaller one. Documents keep their order.
    """

    kind: Literal["sample"]
    bytes: ByteCount = Field(description="UTF-8 bytes of text to keep, such as 500MB.")
    when_short: WhenShort = "warn"

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return budget_estimate(text_bytes, self.bytes, self.when_short)

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        kept = fill_budget(
            job, "the input", corpus, self.bytes, self.when_short, self.seed, job.data
        )
        return CorpusOutput.of(kept, {"wanted_bytes": self.bytes})
