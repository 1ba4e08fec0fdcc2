"""The `split` stage."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, Stage
from corpus_pipeline.stages.fields import CorpusRef
from corpus_pipeline.stages.outputs import CorpusOutput, size_metrics

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Shard


class Split(Stage):
    """Hold out a share of the documents. Later stages read `NAME.train` and `NAME.holdout`.

    A seeded hash of the text decides, so equal documents never land on both sides, and a document
    keeps its side when the corpus grows.
    """

    output_type = CorpusOutput
    parts = ("train", "holdout")
    headline = ("train.documents", "holdout.documents")

    kind: Literal["split"]
    input: CorpusRef
    holdout: float = Field(gt=0, lt=1, description="The share to hold out, such as 0.05.")

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        held = text_bytes * self.holdout
        return Estimate(text={"train": text_bytes - held, "holdout": held})

    def run(self, job: Job) -> CorpusOutput:
        from corpus_pipeline.corpus.shards import Corpus

        corpus = job.corpus(self.input)
        work = partial(_split_shard, self.seed, self.holdout)
        done = list(job.map(work, corpus.shards, corpus.shard_bytes, keep=True))
        metrics, parts = size_metrics(corpus), {}
        for side in self.parts:
            shards = [
                replace(shard, selection=part.folder / f"{side}.npy", **part.value[side])
                for shard, part in zip(corpus.shards, done, strict=True)
                if part.value[side]["documents"]
            ]
            if not shards:
                raise InputError(
                    f"with holdout {self.holdout:g}, none of the {corpus.documents:,} documents "
                    f"falls in '{side}'. {'Raise' if side == 'holdout' else 'Lower'} holdout, or "
                    "load more and smaller documents (document_per: paragraph or line)."
                )
            parts[side] = Corpus(shards)
            metrics |= {f"{side}.{key}": value for key, value in size_metrics(parts[side]).items()}
        return CorpusOutput(metrics, parts)


def _split_shard(seed: int, share: float, shard: Shard, folder: Path) -> Any:
    import numpy as np

    from corpus_pipeline.corpus.hashing import hash_texts

    texts = shard.texts()
    held = hash_texts(seed, texts.views()) < np.uint64(int(share * 2**64))
    sides = {}
    for side, chosen in (("train", ~held), ("holdout", held)):
        sizes = texts.sizes[chosen]
        shard.write_selection(folder / f"{side}.npy", np.flatnonzero(chosen), sizes)
        sides[side] = {"documents": len(sizes), "bytes": int(sizes.sum())}
    return sides
