"""The `split` stage."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, ShardStage, require_field
from corpus_pipeline.stages.corpus.draws import TextDraw
from corpus_pipeline.stages.fields import Text
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

    from corpus_pipeline.corpus.edits import Edit, Editor
    from corpus_pipeline.corpus.shards import Corpus, Shard


class Split(TextDraw, ShardStage):
    """Hold out a share of the documents. Later stages read `NAME.train` and `NAME.holdout`.

    A seeded hash of the text decides, so equal documents never land on both sides, and a document
    keeps its side when the corpus grows. A copy that a budget cut short follows its original. A
    split of a split draws anew.
    """

    drops = False
    parts = ("train", "holdout")
    headline = ("train.documents", "holdout.documents")
    metric_globs = f"{SIZE_METRICS} *.documents *.bytes *.dropped"
    output_revision = 3

    kind: Literal["split"]
    holdout: float = Field(gt=0, lt=1, description="The share to hold out, such as 0.05.")
    by: Text | None = Field(
        None,
        description="A kept field that decides the side in place of the text, so that a site or a "
        "book stays together. `holdout` is then a share of its values. No document may lack it.",
    )

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        held = text_bytes * self.holdout
        return Estimate(text={"train": text_bytes - held, "holdout": held})

    def editor_for(self, corpus: Corpus) -> Editor:
        if not self.by:
            return self.edit
        require_field("by", self.by, corpus)
        return partial(self._edit_by_field, corpus.field_schema([self.by]))

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        from corpus_pipeline.corpus.cut_copies import cuts_in, likeliest, originals_in

        if self.by or not any(shard.cut for shard in corpus.shards):
            return super().process(job, corpus)
        cuts = list(job.each(cuts_in, corpus.shards, corpus.shard_bytes))
        every = [cut for own in cuts for cut in own]
        found = job.each(partial(originals_in, every), corpus.shards, corpus.shard_bytes)
        texts = [cut.text for cut in every]
        for others in found:
            texts = list(map(likeliest, every, list(zip(texts, others, strict=True))))
        held = iter(self._held(texts).tolist())
        sides = [{cut.document: next(held) for cut in own} for own in cuts]
        edits = [partial(self.edit, cut_copies=own) if own else self.edit for own in sides]
        return self.apply(job, corpus, edits)

    def _held(self, values: Iterable[bytes | memoryview]) -> NDArray[np.bool_]:
        from corpus_pipeline.corpus.hashing import hash_texts

        return hash_texts(self.draw_seed(self.input), values) < int(self.holdout * 2**64)

    def edit(self, shard: Shard, cut_copies: dict[int, bool] | None = None) -> Edit:
        held = self._held(shard.texts().views())
        for document, side in (cut_copies or {}).items():
            held[document] = side
        return _sides(held)

    def _edit_by_field(self, schema: pa.Schema, shard: Shard) -> Edit:
        column = shard.fields(schema)[0]
        if (missing := column.is_null(nan_is_null=True).index(True).as_py()) >= 0:
            raise InputError(
                f"{shard.origins().place(missing)}: the field {self.by!r} is missing or null, so "
                "the document has no side. Give it a value, or drop such documents with a filter."
            )
        encoded = column.combine_chunks().dictionary_encode()
        held = self._held(map(_as_text, encoded.dictionary.to_pylist()))
        return _sides(held[encoded.indices.to_numpy()])

    def review(self, job: Job, corpus: Corpus, output: CorpusOutput) -> None:
        finer = "load more and smaller documents (document_per: paragraph or line)"
        if self.by:
            finer = f"split by a field with more values than {self.by!r}"
        for side, remedy in (("train", "Lower"), ("holdout", "Raise")):
            if not output.metrics.get(f"{side}.documents"):
                raise InputError(
                    f"with holdout {self.holdout:g}, none of the {corpus.documents:,} documents "
                    f"falls in '{side}'. {remedy} holdout, or {finer}."
                )
        share = output.parts["holdout"].documents / corpus.documents
        if self.by and not self.holdout / 2 <= share <= self.holdout * 2:
            job.warn(
                f"the holdout has {share:.2%} of the documents and not {self.holdout:.2%}, since a "
                f"value's documents stay together. Try another seed, or {finer}."
            )


def _sides(held: NDArray[np.bool_]) -> Edit:
    from corpus_pipeline.corpus.edits import Edit

    return Edit(parts={"train": ~held, "holdout": held})


def _as_text(value: str | float) -> bytes:
    """7, 7.0 and "7" are one value, which keeps its side if a new file widens the field's type."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (value if isinstance(value, str) else json.dumps(value)).encode()
