"""The `sample` stage."""

from typing import Literal

from pydantic import Field

from corpus_pipeline.stages.base import Estimate, Identity, Job, Stage
from corpus_pipeline.stages.corpus.budgets import WhenShort, budget_estimate, fill_budget
from corpus_pipeline.stages.fields import ByteCount, CorpusRef
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics


class Sample(Stage):
    """Draw documents at random until a byte budget is met.

    The last one drawn is cut between characters, so the sample ends at most 3 bytes under the
    budget. With one seed, a larger budget contains a smaller one. Documents keep their order.
    """

    output_type = CorpusOutput
    headline = ("documents", "bytes")

    kind: Literal["sample"]
    input: CorpusRef
    bytes: ByteCount = Field(description="UTF-8 bytes of text to keep, such as 500MB.")
    when_short: WhenShort = "warn"

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return budget_estimate(text_bytes, self.bytes, self.when_short)

    def run(self, job: Job) -> CorpusOutput:
        corpus = job.corpus(self.input)
        kept = fill_budget(
            job, "the input", corpus, self.bytes, self.when_short, self.seed, job.data
        )
        metrics: Metrics = {
            "wanted_bytes": self.bytes,
            "input_documents": corpus.documents,
            "input_bytes": corpus.bytes,
        }
        return CorpusOutput.of(kept, metrics)
