"""The `truncate` stage."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from corpus_pipeline.stages.base import Estimate, Identity, Job, Stage
from corpus_pipeline.stages.fields import ByteCount, CorpusRef, Count
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus, Shard


class Truncate(Stage):
    """Keep the head of each document, and then the head of the corpus.

    Cuts fall between characters. It warns when the caps on documents remove over a tenth of the
    text.
    """

    output_type = CorpusOutput
    random = False
    headline = ("documents", "bytes", "cut_documents")

    kind: Literal["truncate"]
    input: CorpusRef
    max_documents: Count | None = Field(None, description="Keep the first so many documents.")
    max_bytes: ByteCount | None = Field(None, description="Keep the first so many bytes.")
    max_document_bytes: ByteCount | None = Field(None, description="Cut each document here.")
    max_document_lines: Count | None = Field(
        None, description="Keep so many lines of each document, with their line ends."
    )

    def model_post_init(self, context: Any) -> None:
        if not (self.max_documents or self.max_bytes or self._caps_documents):
            raise ValueError(
                "nothing is cut. Set max_documents, max_bytes, max_document_bytes or "
                "max_document_lines."
            )

    @property
    def _caps_documents(self) -> bool:
        return bool(self.max_document_bytes or self.max_document_lines)

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(text={"": min(text_bytes, self.max_bytes or text_bytes)})

    def run(self, job: Job) -> CorpusOutput:
        from corpus_pipeline.corpus.selections import head
        from corpus_pipeline.corpus.shards import Corpus

        corpus = job.corpus(self.input)
        capped = self._capped(job, corpus) if self._caps_documents else corpus
        kept = Corpus(head(capped, self.max_documents, self.max_bytes, job.data))
        cut_documents = cut_bytes = 0
        for before, after in zip(corpus.shards, kept.shards, strict=False):
            lost = before.sizes()[: after.documents] - after.sizes()
            cut_documents += int((lost > 0).sum())
            cut_bytes += int(lost.sum())
        seen = sum(shard.bytes for shard in corpus.shards[: len(capped.shards)])
        if (share := (seen - capped.bytes) / max(seen, 1)) > 0.1:
            job.warn(
                f"the cap on each document removes {share:.0%} of the text. Raise it, or load "
                "smaller documents (document_per: paragraph or line)."
            )
        metrics: Metrics = {
            "cut_documents": cut_documents,
            "cut_bytes": cut_bytes,
            "input_documents": corpus.documents,
            "input_bytes": corpus.bytes,
        }
        return CorpusOutput.of(kept, metrics)

    def _capped(self, job: Job, corpus: Corpus) -> Corpus:
        """The shards that the corpus's head needs, with each document capped."""
        from corpus_pipeline.corpus.shards import Corpus

        work = partial(_cap_shard, self.max_document_bytes, self.max_document_lines)
        parts = job.map(work, corpus.shards, corpus.shard_bytes)
        shards, documents, size = [], 0, 0
        for part, shard in zip(parts, corpus.shards, strict=True):
            shards.append(replace(shard, selection=part.folder / "kept.npy", bytes=part.value))
            documents, size = documents + shard.documents, size + part.value
            if documents >= (self.max_documents or 2**63) or size >= (self.max_bytes or 2**63):
                break
        return Corpus(shards)


def _cap_shard(max_bytes: int | None, max_lines: int | None, shard: Shard, folder: Path) -> int:
    import numpy as np

    texts = shard.texts()
    kept = texts.head_sizes(max_bytes) if max_bytes else texts.sizes
    if max_lines:
        line_ends = np.append(np.flatnonzero(texts.data == ord("\n")) + 1, len(texts.data))
        first = np.searchsorted(line_ends, texts.starts, side="right")
        last = np.minimum(first + min(max_lines, len(line_ends)) - 1, len(line_ends) - 1)
        kept = np.minimum(kept, line_ends[last] - texts.starts)
    shard.write_selection(folder / "kept.npy", np.arange(len(texts)), kept)
    return int(kept.sum())
