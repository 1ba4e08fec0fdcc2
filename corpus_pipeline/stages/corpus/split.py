"""The `split` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, ShardStage
from corpus_pipeline.stages.corpus.draws import TextDraw
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Edit
    from corpus_pipeline.corpus.shards import Corpus, Shard


class Split(TextDraw, ShardStage):
    """Hold out a share of the documents. Later stages read `NAME.train` and `NAME.holdout`.

    A seeded hash of the text decides, so equal documents never land on both sides, and a document
    keeps its side when the corpus grows. A split of a split draws anew.
    """

    drops = False
    parts = ("train", "holdout")
    headline = ("train.documents", "holdout.documents")
    metric_globs = f"{SIZE_METRICS} *.documents *.bytes *.dropped"
    output_revision = 2

    kind: Literal["split"]
    holdout: float = Field(gt=0, lt=1, description="The share to hold out, such as 0.05.")

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        held = text_bytes * self.holdout
        return Estimate(text={"train": text_bytes - held, "holdout": held})

    def edit(self, shard: Shard) -> Edit:
        from corpus_pipeline.corpus.edits import Edit
        from corpus_pipeline.corpus.hashing import hash_texts

        held = hash_texts(self.draw_seed, shard.texts().views()) < int(self.holdout * 2**64)
        return Edit(parts={"train": ~held, "holdout": held})

    def review(self, job: Job, corpus: Corpus, output: CorpusOutput) -> None:
        for side, remedy in (("train", "Lower"), ("holdout", "Raise")):
            if not output.metrics.get(f"{side}.documents"):
                raise InputError(
                    f"with holdout {self.holdout:g}, none of the {corpus.documents:,} documents "
                    f"falls in '{side}'. {remedy} holdout, or load more and smaller documents "
                    "(document_per: paragraph or line)."
                )
