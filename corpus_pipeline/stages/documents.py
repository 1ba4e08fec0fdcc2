"""The public base classes of plug-ins: stages that look at one document at a time, in Python."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from math import isnan
from typing import TYPE_CHECKING, Any, NoReturn

from corpus_pipeline.errors import InputError, PipelineError
from corpus_pipeline.processes import WorkerDied, map_in_processes
from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import ShardStage, batches_for_processes
from corpus_pipeline.stages.outputs import CorpusOutput
from corpus_pipeline.stages.plugins import PluginStage, describe

if TYPE_CHECKING:
    import pyarrow as pa

    from corpus_pipeline.corpus.edits import Edit, Editor
    from corpus_pipeline.corpus.shards import Corpus, Shard


@dataclass(frozen=True, slots=True)
class Document:
    """A document's text, and the fields that were kept or added beside it (None where missing)."""

    text: str
    fields: Mapping[str, Any] = field(default_factory=dict)


class _Fields(dict[str, Any]):
    """A document's fields. A change would reach no later stage, so it is refused."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("document.fields cannot be changed. For a copy, use dict(document.fields).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Failed(Exception):
    """The plug-in raised. Its arguments are the document's place in its batch, and the cause."""


class _DocumentStage(PluginStage, ShardStage):
    @abstractmethod
    def _answer(self, document: Document) -> Any:
        """Call the user's method, and check what it returns."""

    @abstractmethod
    def _edit_of(self, answers: list[Any], shard: Shard) -> Edit: ...

    def editor_for(self, corpus: Corpus) -> Editor:
        # A mix's sources may have different fields, and each document gets all of them.
        return partial(self.edit, schema=corpus.field_schema() if corpus.has_fields else None)

    def edit(self, shard: Shard, schema: pa.Schema | None = None) -> Edit:
        """Read the shard here, once, and hand its documents to worker processes in batches."""
        texts, table = shard.texts(), shard.fields(schema) if schema else None
        batches = batches_for_processes(texts, self._cores)

        def call(rows: slice) -> partial[list[Any]]:
            fields = None if table is None else table[rows].to_pylist()
            return partial(self._answer_all, list(map(bytes, texts.take(rows).views())), fields)

        answers: list[Any] = []
        done = 0
        try:
            for values in map_in_processes(call, batches, self._cores, self._run_id):
                answers += values
                done += 1
        except _Failed as error:
            row, cause = error.args
            place = shard.origins().place(len(answers) + row)
            raise PipelineError(f"{place}: {self.kind} failed with {cause}") from None
        except WorkerDied as error:
            origins, rows = shard.origins(), batches[done]
            raise PipelineError(
                f"the process that ran {self.kind} ended with {error}, on a document from "
                f"{origins.place(rows.start)} to {origins.place(rows.stop - 1)}. If it ran out of "
                "memory, use fewer --workers."
            ) from None
        return self._edit_of(answers, shard)

    def _answer_all(self, texts: list[bytes], rows: list[dict[str, Any]] | None) -> list[Any]:
        answers: list[Any] = []
        for text, fields in zip(texts, rows or [{}] * len(texts), strict=True):
            try:
                answers.append(self._answer(Document(text.decode(), _Fields(fields))))
            except (Exception, SystemExit) as error:
                cause = self._without_secrets(describe(error, self.loaded_from.file))
                raise _Failed(len(answers), cause) from None
        return answers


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

    def _answer(self, document: Document) -> bool:
        stays = self.keep(document)
        # NumPy's has this name too. Any tuple would count as true, and None as false.
        if type(stays).__name__ != "bool":
            remedy = "Return only the first item." if isinstance(stays, tuple) else _RETURN_A_BOOL
            raise TypeError(f"keep must return True or False, not {type(stays).__name__}. {remedy}")
        return bool(stays)

    def _edit_of(self, answers: list[bool], shard: Shard) -> Edit:
        import numpy as np

        from corpus_pipeline.corpus.edits import Edit

        return Edit(drop={self.kind: ~np.array(answers, bool)})


_RETURN_A_BOOL = "Check that every branch returns, and wrap any other value in bool(...)."


class DocumentRewriter(_DocumentStage):
    """Subclass this with a `kind`, any settings, and `rewrite`. It brings the setting `input`."""

    @abstractmethod
    def rewrite(self, document: Document) -> str:
        """Return the document's new text. Its fields, file and line stay with it."""

    def rewrites_text(self) -> bool:
        return True

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(disk=text_bytes, text={"": text_bytes})

    def _answer(self, document: Document) -> bytes:
        text = self.rewrite(document)
        if not isinstance(text, str):
            raise TypeError(
                f"rewrite must return a str, not {type(text).__name__}. "
                "To drop a document, use a DocumentFilter."
            )
        return text.encode()  # a lone surrogate fails here, where the document is known

    def _edit_of(self, answers: list[bytes], shard: Shard) -> Edit:
        from corpus_pipeline.corpus.edits import Edit
        from corpus_pipeline.corpus.texts import Texts

        return Edit(texts=Texts.of_bytes(answers))


class DocumentAnnotator(_DocumentStage):
    """Subclass this with a `kind`, any settings, and `annotate`. It brings the setting `input`."""

    drops = False
    headline = ("documents", "bytes")

    @abstractmethod
    def annotate(self, document: Document) -> Mapping[str, str | float | bool | None]:
        """Return the fields to add, by name. One that is left out, or is NaN, is null."""

    def review(self, job: Job, corpus: Corpus, output: CorpusOutput) -> None:
        annotated = output.parts[""]
        if not (added := set(annotated.field_names) - set(corpus.field_names)) and corpus.documents:
            raise InputError(f"{self.kind} added no field. Check what annotate returns.")
        annotated.field_schema(added)  # raises if two shards disagree on a field's type

    def _answer(self, document: Document) -> dict[str, Any]:
        fields = self.annotate(document)
        if not isinstance(fields, Mapping):
            raise TypeError(
                f"annotate must return a dict, not {type(fields).__name__}. "
                'Name the value, as in {"score": score}.'
            )
        for name in fields:
            if not (isinstance(name, str) and name):
                raise TypeError(f"a field's name must be some text, not {name!r}.")
            if name in document.fields or name == "text":
                raise ValueError(f"the field name {name!r} is taken. Return another.")
        return {name: _field_value(name, value) for name, value in fields.items()}

    def _edit_of(self, answers: list[dict[str, Any]], shard: Shard) -> Edit:
        from corpus_pipeline.corpus.edits import Edit
        from corpus_pipeline.corpus.fields import table_of

        return Edit(fields=table_of(answers, lambda row: shard.origins().place(row)))


def _field_value(name: str, value: Any) -> str | float | bool | None:
    """Return a plain value. Models return NumPy's numbers, and tensors of no dimension."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(value, str):
        return value.encode().decode()  # a lone surrogate fails here, where the document is known
    if isinstance(value, float):
        return None if isnan(value) else float(value)
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, int):
        raise TypeError(
            f"the field {name!r} is a {type(value).__name__}. "
            "A field holds text, a number, True, False or None."
        )
    if not -(2**63) <= value < 2**63:
        raise ValueError(f"the field {name!r} needs more than 64 bits. Return it as text.")
    return int(value)
