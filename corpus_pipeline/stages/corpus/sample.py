"""The `sample` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.corpus.base import CorpusStage
from corpus_pipeline.stages.corpus.budgets import BudgetStage
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus


class Sample(BudgetStage, CorpusStage):
    """Draw documents at random until a budget of bytes or tokens is met.

    With `bytes`, the last one drawn is cut between characters, so the sample ends at most 3 bytes
    under the budget. With `tokens`, drawing stops before the first document that does not fit.
    With one seed, a larger budget contains a smaller one. Documents keep their order.
    """

    drops = False
    output_revision = 3

    kind: Literal["sample"]

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if not self.budget:
            raise ValueError("'bytes' is missing. Set it, such as 500MB, or tokens and tokenizer.")

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        pool, budget = self.pool(job, self.input, self.draw_seed(self.input)), self.budget or 0
        kept, amount, accounts = self.fill(job, "the input", pool, budget, job.data)
        metrics = {self.unit: amount, f"wanted_{self.unit}": budget, **accounts}
        return CorpusOutput.of(kept, metrics | {"left_out.not_drawn": metrics["left_out"]})
