"""The public base classes of plug-ins: stages that look at one document at a time, in Python."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from corpus_pipeline.errors import InputError, PipelineError
from corpus_pipeline.processes import WorkerDied, call_in_process
from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import ShardStage
from corpus_pipeline.stages.outputs import CorpusOutput
from corpus_pipeline.stages.plugins import PluginStage, describe

if TYPE_CHECKING:
    import pyarrow as pa

    from corpus_pipeline.corpus.edits import Edit
    from corpus_pipeline.corpus.shards import Corpus, Shard

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Document:
    """A document's text, and the fields that `keep_fields` kept beside it (None where missing)."""

    text: str
    fields: Mapping[str, Any] = field(default_factory=dict)


class _DocumentStage(PluginStage, ShardStage):
    divisible = True  # Python is slow enough that even a small corpus needs every core

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        # A mix's sources may have different fields, and each document gets all of them.
        schema = corpus.field_schema() if corpus.has_fields else None
        return self.apply_to_all(job, corpus, partial(self.edit, schema=schema))

    def edit(self, shard: Shard, schema: pa.Schema | None = None) -> Edit:
        try:
            return call_in_process(partial(self._edit_here, shard, schema))
        except WorkerDied as error:
            origins = shard.origins()
            raise PipelineError(
                f"the process that ran {self.kind} ended with {error}, on a document from "
                f"{origins.place(0)} to {origins.place(shard.documents - 1)}. If it ran out of "
                "memory, use fewer --workers."
            ) from None

    @abstractmethod
    def _edit_here(self, shard: Shard, schema: pa.Schema | None) -> Edit: ...

    def _each_document(
        self, shard: Shard, schema: pa.Schema | None, method: Callable[[Document], Value]
    ) -> list[Value]:
        values: list[Value] = []
        rows = shard.fields(schema).to_pylist() if schema else [{} for _ in range(shard.documents)]
        for text, fields in zip(shard.texts().strings(), rows, strict=True):
            try:
                values.append(method(Document(text, fields)))
            except (Exception, SystemExit) as error:
                place, cause = (
                    shard.origins().place(len(values)),
                    describe(error, self.loaded_from.file),
                )
                raise PipelineError(f"{place}: {self.kind} failed with {cause}") from None
        return values


class DocumentFilter(_DocumentStage):
    """Subclass this with a `kind`, any settings, and `keep`. It brings the setting `input`."""

    @abstractmethod
    def keep(self, document: Document) -> bool:
        """Return whether the document stays. Each one that does not is listed in dropped.jsonl."""

    def review(self, job: Job, corpus: Corpus, output: CorpusOutput) -> None:
        if corpus.documents and not output.metrics["documents"]:
            raise InputError(
                f"{self.kind} dropped all {corpus.documents:,} documents. Check its settings, and "
                "that keep returns True for a document that stays."
            )

    def _edit_here(self, shard: Shard, schema: pa.Schema | None) -> Edit:
        import numpy as np

        from corpus_pipeline.corpus.edits import Edit

        dropped = self._each_document(shard, schema, lambda document: not self.keep(document))
        return Edit(drop={self.kind: np.array(dropped, bool)})


class DocumentRewriter(_DocumentStage):
    """Subclass this with a `kind`, any settings, and `rewrite`. It brings the setting `input`."""

    @abstractmethod
    def rewrite(self, document: Document) -> str:
        """Return the document's new text. Its fields, file and line stay with it."""

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(disk=text_bytes, text={"": text_bytes})

    def _edit_here(self, shard: Shard, schema: pa.Schema | None) -> Edit:
        from corpus_pipeline.corpus.edits import Edit
        from corpus_pipeline.corpus.texts import Texts

        return Edit(texts=Texts.of(self._each_document(shard, schema, self._checked_rewrite)))

    def _checked_rewrite(self, document: Document) -> str:
        text = self.rewrite(document)
        if not isinstance(text, str):
            raise TypeError(
                f"rewrite must return a str, not {type(text).__name__}. "
                "To drop a document, use a DocumentFilter."
            )
        text.encode()  # a lone surrogate should fail here, where the document is known
        return text
