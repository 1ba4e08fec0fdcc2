"""The base class of the built-in stages that add fields to a corpus."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Job, ShardTask, Stage, Upstream
from corpus_pipeline.stages.corpus.base import ShardStage
from corpus_pipeline.stages.corpus.load import Load
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Editor
    from corpus_pipeline.corpus.shards import Corpus, Shard


class MeasuringStage(ShardStage):
    """Its `edit` returns fields that depend on the text alone, so other fields may change."""

    drops = False
    random = False

    @abstractmethod
    def new_fields(self) -> Collection[str]:
        """The names of the fields that it adds."""

    @abstractmethod
    def name_remedy(self) -> tuple[str, str]:
        """The setting to point at when one of those names is taken, and what to do about it."""

    def upstream_conflicts(self, upstream: Upstream) -> Iterator[tuple[str, str]]:
        setting, remedy = self.name_remedy()
        for reference, stage in upstream(self.input).items():
            if taken := [name for name in self.new_fields() if name in _fields_from(stage)]:
                yield setting, f"the field {taken[0]!r} already comes from {reference!r}. {remedy}"
                return

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        """A plug-in's fields are known only now."""
        present = corpus.field_names
        if taken := [name for name in self.new_fields() if name in present]:
            remedy = self.name_remedy()[1]
            raise InputError(f"the input already has the field {taken[0]!r}. {remedy}")
        return super().process(job, corpus)

    def _task(self, editor: Editor, shard: Shard) -> ShardTask:
        from corpus_pipeline.corpus.edits import edit_task

        return edit_task(editor, shard, text_only=True)


def _fields_from(stage: Stage) -> Collection[str]:
    if isinstance(stage, Load):
        return stage.keep_fields
    return stage.new_fields() if isinstance(stage, MeasuringStage) else ()
