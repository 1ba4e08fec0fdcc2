"""The base classes of stages that turn one corpus into another."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from corpus_pipeline.errors import InputError, did_you_mean
from corpus_pipeline.stages.base import Inputs, Job, ShardTask, ShardWork, Stage, map_shards
from corpus_pipeline.stages.fields import CorpusRef
from corpus_pipeline.stages.outputs import DROPPED, CorpusOutput, Metrics, size_metrics
from corpus_pipeline.units import listed

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Edit, Editor
    from corpus_pipeline.corpus.shards import Corpus, Shard
    from corpus_pipeline.corpus.texts import Texts

SIZE_METRICS = "documents bytes dropped input_documents input_bytes"
WORD_LIBRARIES = ("regex", "unicodedata")  # which say what a letter is
_MAX_BATCH_BYTES = 256 << 10
_BATCHES_PER_CORE = 8  # of a small shard, since slow work needs every core even then


class CorpusStage(Stage):
    """Reads the corpus `input`, and adds its size to the metrics."""

    output_type = CorpusOutput
    headline: ClassVar[tuple[str, ...]] = ("documents", "bytes", "dropped")
    drops: ClassVar[bool] = True  # whether it writes dropped.jsonl, and has the part `DROPPED`

    input: CorpusRef

    @abstractmethod
    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        """Make the output from the whole input."""

    def run(self, job: Job) -> CorpusOutput:
        corpus = job.corpus(self.input)
        output = self.process(job, corpus)
        self.review(job, corpus, output)
        sizes = {"input_documents": corpus.documents, "input_bytes": corpus.bytes}
        return replace(output, metrics=output.metrics | sizes)

    def review(self, job: Job, corpus: Corpus, output: CorpusOutput) -> None:
        """Warn about the finished output, or refuse it."""
        if (dropped := output.metrics["dropped"]) and not output.metrics["documents"]:
            reasons = [
                f"{count:,} by {metric.removeprefix('dropped.')}"
                for metric, count in output.metrics.items()
                if metric.startswith("dropped.") and count
            ]
            raise InputError(
                f"all {dropped:,} documents were dropped: {listed(reasons)}. Loosen the settings."
            )

    def enough(self, documents: int, size: int) -> bool:
        """Whether an output of this many documents and bytes makes the other shards unnecessary."""
        return False

    def apply(self, job: Job, corpus: Corpus, edits: Sequence[Editor]) -> CorpusOutput:
        """One pass over the corpus, with a function for each shard."""
        from corpus_pipeline.corpus.edits import dropped_rows, open_dropped, open_edited
        from corpus_pipeline.corpus.shards import Corpus

        tasks = [self._task(edit, shard) for edit, shard in zip(edits, corpus.shards, strict=True)]
        shards, counts, documents, size, drops = defaultdict(list), Counter[str](), 0, 0, []
        results = map_shards(job, corpus, tasks)
        for shard, (stored, folder) in zip(corpus.shards, results, strict=True):
            counts.update(stored["counts"])
            for name, edited in open_edited(shard, stored, folder):
                shards[name].append(edited)
                documents, size = documents + edited.documents, size + edited.bytes
            if stored["counts"]["dropped"]:
                drops.append((shard, stored, folder))
            if self.enough(documents, size):
                break
        parts = {name: Corpus(shards[name]) for name in self.parts or [""]}
        if self.drops:
            parts[DROPPED] = Corpus([open_dropped(*drop) for drop in drops])
            with (job.folder / "dropped.jsonl").open("wb") as file:
                file.writelines(job.each(dropped_rows, drops, [0] * len(drops)))
        metrics: Metrics = {"documents": documents, "bytes": size, "dropped": 0, **counts}
        for name in self.parts:
            metrics |= {f"{name}.{key}": value for key, value in size_metrics(parts[name]).items()}
        return CorpusOutput(metrics, parts)

    def _task(self, editor: Editor, shard: Shard) -> ShardTask:
        from corpus_pipeline.corpus.edits import edit_task

        return edit_task(editor, shard)


class ShardStage(CorpusStage):
    """A stage that is its settings and `edit`.

    This class runs `edit` in parallel on each shard that no earlier run has edited alike, stores
    the selections or the new text, writes `dropped.jsonl` and adds up the metrics.
    """

    _cores: int = 1  # that one task may use
    _run_id: str = ""  # what a process has loaded serves one run, since its file may then change

    @abstractmethod
    def edit(self, shard: Shard) -> Edit:
        """Decide what becomes of each document. It may run in another process."""

    def editor_for(self, corpus: Corpus) -> Editor:
        """Return `edit`, with whatever it must know of the whole corpus, such as its fields' types.

        In a loader's pass, it is called with each shard as a corpus of its own. That work is used
        wherever the editor comes out the same.
        """
        return self.edit

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        self._cores, self._run_id = job.cores, job.run_id
        return self.apply(job, corpus, [self.editor_for(corpus)] * len(corpus.shards))

    def goes_shard_by_shard(self) -> bool:
        return True

    def shard_work(self, inputs: Inputs) -> ShardWork:
        from corpus_pipeline.corpus.edits import open_edited

        self._cores, self._run_id = inputs.cores, inputs.run_id
        return ShardWork(self._task_for, open_edited)

    def _task_for(self, shard: Shard) -> ShardTask:
        from corpus_pipeline.corpus.shards import Corpus

        return self._task(self.editor_for(Corpus([shard])), shard)


def batches_for_processes(texts: Texts, cores: int) -> list[slice]:
    size = int(texts.sizes.sum()) // (_BATCHES_PER_CORE * cores) + 1
    return list(texts.batches(min(size, _MAX_BATCH_BYTES)))


def require_field(setting: str, name: str, corpus: Corpus) -> None:
    if name not in (kept := corpus.field_names):
        raise InputError(
            f"`{setting}` names {name!r}, which is not among the kept fields ({listed(kept, 10)})."
            f"{did_you_mean(name, kept)} List it under keep_fields in the load stage, or read "
            "a stage that adds it, such as annotate."
        )
