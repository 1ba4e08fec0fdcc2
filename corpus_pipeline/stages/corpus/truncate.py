"""The `truncate` stage."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, ShardStage
from corpus_pipeline.stages.fields import ByteCount, Count
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Edit
    from corpus_pipeline.corpus.shards import Corpus, Shard


class Truncate(ShardStage):
    """Keep the beginning of each document, and then the beginning of the corpus.

    Cuts fall between characters. It warns when the caps on documents remove over a tenth of the
    text.
    """

    drops = False
    random = False
    headline = ("documents", "bytes", "cut_documents")
    metric_globs = f"{SIZE_METRICS} cut_documents cut_bytes left_out left_out.past_limit"
    output_revision = 2

    kind: Literal["truncate"]
    max_documents: Count | None = Field(None, description="Keep the first so many documents.")
    max_bytes: ByteCount | None = Field(None, description="Keep the first so many bytes.")
    max_document_bytes: ByteCount | None = Field(None, description="Cut each document here.")
    max_document_lines: Count | None = Field(
        None, description="Keep so many lines of each document, with their line ends."
    )

    def model_post_init(self, context: Any) -> None:
        if not any(self.keyed_settings().values()):
            raise ValueError(f"nothing is cut. Set one of {', '.join(self.keyed_settings())}.")

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(text={"": min(text_bytes, self.max_bytes or text_bytes)})

    def edit(self, shard: Shard) -> Edit:
        import numpy as np

        from corpus_pipeline.corpus.edits import Edit

        texts = shard.texts()
        kept = texts.head_sizes(self.max_document_bytes or shard.bytes)
        if lines := self.max_document_lines:
            line_ends = np.append(np.flatnonzero(texts.data == ord("\n")) + 1, len(texts.data))
            first = np.searchsorted(line_ends, texts.starts, side="right")
            last = np.minimum(first + min(lines, len(line_ends)) - 1, len(line_ends) - 1)
            kept = np.minimum(kept, line_ends[last] - texts.starts)
        return Edit(sizes=kept)

    def goes_shard_by_shard(self) -> bool:
        return not (self.max_documents or self.max_bytes)

    def enough(self, documents: int, size: int) -> bool:
        return documents >= (self.max_documents or 2**63) or size >= (self.max_bytes or 2**63)

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        from corpus_pipeline.corpus.selections import select_head

        caps = self.max_document_bytes or self.max_document_lines
        capped = super().process(job, corpus).parts[""] if caps else corpus
        seen = sum(corpus.shard_bytes[: len(capped.shards)])
        if (share := (seen - capped.bytes) / max(seen, 1)) > 0.1:
            job.warn(
                f"the cap on each document removes {share:.0%} of the text. Raise it, or load "
                "smaller documents (document_per: paragraph or line)."
            )
        documents, room = self.max_documents or corpus.documents, self.max_bytes or corpus.bytes + 1
        kept, cut_documents, cut_bytes = [], 0, 0
        for number, (whole, shard) in enumerate(zip(corpus.shards, capped.shards, strict=False)):
            if documents > 0 and room > 0:
                kept.append(select_head(shard, job.data / f"{number}.npy", room, documents))
                lost = whole.sizes()[: kept[-1].documents] - kept[-1].sizes()
                cut_documents += int((lost > 0).sum())
                cut_bytes += int(lost.sum())
            documents, room = documents - shard.documents, room - shard.bytes
        metrics: Metrics = {"cut_documents": cut_documents, "cut_bytes": cut_bytes}
        reached_limit = not self.goes_shard_by_shard() and (documents <= 0 or room <= 0)
        left_out = corpus.documents - sum(s.documents for s in kept) if reached_limit else 0
        metrics |= {"left_out": left_out, "left_out.past_limit": left_out}
        return CorpusOutput.of(replace(corpus, shards=kept), metrics)
