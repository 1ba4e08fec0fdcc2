"""The `count_words` stage."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.stages.base import Estimate, Identity, Job, Part, Stage
from corpus_pipeline.stages.fields import CorpusRef, NormalForm
from corpus_pipeline.stages.outputs import WordCountsOutput
from corpus_pipeline.stages.tokenizer.pattern_setting import (
    PATTERN_HELP,
    PatternSetting,
    to_pattern,
)
from corpus_pipeline.tokenizer.training.memory import TO_COUNT, likely_distinct_bytes

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus, Shard
    from corpus_pipeline.pretokenize.pattern_advice import Advice

Item = TypeVar("Item")

FAN_IN = 16  # files that one task merges
# More shards to a task mean fewer files to merge, but a corpus must still fill every worker.
_MAX_SHARDS_PER_TASK, _MIN_TASKS = 8, 16


class CountWords(Stage):
    """Pre-tokenize a corpus, and count each distinct pre-token ("word").

    `train_bpe` needs nothing more of a corpus, so trainings of any size can share one count.
    Warns when the pattern splits the corpus's words at their vowel signs.
    """

    output_type = WordCountsOutput
    random = False
    output_revision = 2
    metric_globs = "documents bytes words distinct_words distinct_bytes"
    headline = ("words", "distinct_words")

    kind: Literal["count_words"]
    input: CorpusRef
    pattern: PatternSetting = Field("o200k", description=PATTERN_HELP)
    normalize: NormalForm | None = Field(
        None, description="A Unicode normal form to put the text into first."
    )

    @property
    def for_base(self) -> bool:
        """Whether the pattern is a base's own, which changes the advice."""
        return False

    def pre_tokenizer(self) -> Pattern:
        return to_pattern(self.pattern)

    def libraries(self) -> tuple[str, ...]:
        by_reference = not self.pre_tokenizer().scannable
        return ("tokenizers",) * by_reference + ("unicodedata",) * bool(self.normalize)

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        memory = TO_COUNT * likely_distinct_bytes(text_bytes, self.pattern != "none")
        return Estimate(disk=min(text_bytes / 5, 10**9), memory=memory)

    def run(self, job: Job) -> WordCountsOutput:
        corpus = self._corpus(job)
        try:
            found = self._count(job, corpus)
        except MemoryError:
            raise InputError(
                "out of memory while counting words: the distinct ones must fit. Put a sample "
                "stage before this one to use less text, or run with fewer --workers."
            ) from None
        if advice := found.pop("advice"):
            job.warn(self._warning(job, corpus, advice, found["words"]))
        metrics = {"documents": corpus.documents, "bytes": corpus.bytes, **found}
        return WordCountsOutput(metrics, job.data)

    def _corpus(self, job: Job) -> Corpus:
        return job.corpus(self.input)

    def _watched(self, parts: Iterable[Part], text_bytes: Sequence[int]) -> Iterable[Part]:
        """A chance to stop the count as its first files arrive."""
        return parts

    def _count(self, job: Job, corpus: Corpus) -> dict[str, Any]:
        """Reduce as a tree whose shape depends on the number of shards alone."""
        from corpus_pipeline.pretokenize.shard_words import WORDS_FILE, Counting
        from corpus_pipeline.tokenizer.training.counting import count_texts

        pattern = self.pre_tokenizer()
        counting = Counting(
            pattern, partial(count_texts, pattern=pattern, normalize=self.normalize)
        )
        sources: Sequence[Shard | Path] = corpus.shards
        sizes = corpus.shard_bytes
        width, most_left = min(len(sources) // _MIN_TASKS + 1, _MAX_SHARDS_PER_TASK), 1
        while len(sources) > most_left:
            task_sizes = [sum(group) for group in _groups(sizes, width)]
            done = job.map(counting.step, _groups(sources, width), task_sizes)
            parts = list(self._watched(done, task_sizes) if sources is corpus.shards else done)
            sources = [part.folder / WORDS_FILE for part in parts]
            sizes = [part.value for part in parts]
            width = most_left = FAN_IN
        (found,) = job.each(partial(counting.last_step, folder=job.data), [sources], [sum(sizes)])
        return found

    def _warning(self, job: Job, corpus: Corpus, advice: Advice, pre_tokens: int) -> str:
        from corpus_pipeline.pretokenize.shard_words import spaced_words

        words = sum(job.each(spaced_words, corpus.shards, corpus.shard_bytes))
        return advice.warning(self.pre_tokenizer(), self.for_base, pre_tokens / words)


def _groups(items: Sequence[Item], width: int) -> list[Sequence[Item]]:
    return [items[first : first + width] for first in range(0, len(items), width)]
