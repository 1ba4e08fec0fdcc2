"""The `count_words` stage."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.stages.base import Estimate, Identity, Inputs, Job, Part, ShardWork, Stage
from corpus_pipeline.stages.fields import CorpusRef, NormalForm
from corpus_pipeline.stages.outputs import WordCountsOutput
from corpus_pipeline.stages.tokenizer.pattern_setting import (
    PATTERN_HELP,
    PatternSetting,
    to_pattern,
)
from corpus_pipeline.tokenizer.training.memory import TO_COUNT, likely_distinct_bytes

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus
    from corpus_pipeline.pretokenize.pattern_advice import Advice
    from corpus_pipeline.pretokenize.shard_words import Counting

Item = TypeVar("Item")

FAN_IN = 16  # files that one task merges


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

    def goes_shard_by_shard(self) -> bool:
        return True

    def shard_work(self, inputs: Inputs) -> ShardWork:
        return ShardWork.on_text(self._counting().count_shard)

    def _counting(self) -> Counting:
        from corpus_pipeline.pretokenize.shard_words import Counting
        from corpus_pipeline.tokenizer.training.counting import count_texts

        pattern = self.pre_tokenizer()
        return Counting(pattern, partial(count_texts, pattern=pattern, normalize=self.normalize))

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
        """Count each shard, which later runs reuse, and add the counts up as a tree."""
        from corpus_pipeline.pretokenize.shard_words import WORDS_FILE

        counting, counted = self._counting(), self.shard_work(job).run(job, corpus)
        parts = list(self._watched(counted, corpus.shard_bytes))
        while True:
            files, sizes = [part.folder / WORDS_FILE for part in parts], [p.value for p in parts]
            if len(parts) <= FAN_IN:
                break
            group_sizes = [sum(group) for group in _groups(sizes, FAN_IN)]
            parts = list(job.map(counting.merge, _groups(files, FAN_IN), group_sizes))
        (found,) = job.each(partial(counting.last_step, folder=job.data), [files], [sum(sizes)])
        return found

    def _warning(self, job: Job, corpus: Corpus, advice: Advice, pre_tokens: int) -> str:
        from corpus_pipeline.pretokenize.shard_words import spaced_words

        words = sum(job.each(spaced_words, corpus.shards, corpus.shard_bytes))
        return advice.warning(self.pre_tokenizer(), self.for_base, pre_tokens / words)


def _groups(items: Sequence[Item], width: int) -> list[Sequence[Item]]:
    return [items[first : first + width] for first in range(0, len(items), width)]
