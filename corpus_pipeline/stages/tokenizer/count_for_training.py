"""The word count that `train_bpe` derives from a corpus. No config names it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from corpus_pipeline.pretokenize.patterns import NAMED, Pattern
from corpus_pipeline.pretokenize.shard_words import WORDS_FILE
from corpus_pipeline.pretokenize.word_counts import RunningCounts, WordCounts
from corpus_pipeline.stages.base import Job, Part
from corpus_pipeline.stages.tokenizer.count_words import CountWords
from corpus_pipeline.tokenizer.training.memory import MemoryBudget

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus


class CountForTraining(CountWords):
    """With none of its extra settings, it has the cache key of an ordinary `count_words`."""

    earlier_steps: tuple[str, ...] = ()
    prefix_space: bool = False
    source: str | None = None  # count only this source of a mix
    base_pattern: bool = False
    budget: Annotated[MemoryBudget, Field(exclude=True)]

    @classmethod
    def of(cls, pattern: Pattern, **settings: Any) -> Self:
        """Skip validation, since a base's regex needs to suit only Hugging Face `tokenizers`."""
        by_regex = {"regex": pattern.regex} if pattern.regex else "none"
        settings["pattern"] = pattern.name if pattern.name in NAMED else by_regex
        settings |= {"earlier_steps": pattern.earlier_steps, "prefix_space": pattern.prefix_space}
        return cls.model_construct(kind="count_words", **settings)

    @property
    def for_base(self) -> bool:
        return self.base_pattern

    def pre_tokenizer(self) -> Pattern:
        pattern = super().pre_tokenizer().after(map(json.loads, self.earlier_steps))
        return replace(pattern, prefix_space=self.prefix_space)

    def keyed_settings(self) -> dict[str, Any]:
        settings = super().keyed_settings().items()
        return {name: value for name, value in settings if value or name in CountWords.model_fields}

    def _corpus(self, job: Job) -> Corpus:
        corpus = job.corpus(self.input)
        return corpus.sources[self.source] if self.source else corpus

    def _watched(self, parts: Iterable[Part], text_bytes: Sequence[int]) -> Iterator[Part]:
        """Stop as soon as the distinct words so far are too many to train on.

        The files' sizes add up to an upper bound, so they are merged here only once that is too
        large. Files far smaller than their text hold words that repeat, and are not worth watching.
        """
        running, pending, bound = RunningCounts(), [], 0
        for part, size in zip(parts, text_bytes, strict=True):
            if part.value > size / 4:
                pending.append(part.folder / WORDS_FILE)
                bound += part.value
            if not self.budget.fits(bound):
                while pending:
                    running.add(WordCounts.load(pending.pop()))
                    self.budget.check(running.distinct_bytes, running.text_bytes)
                bound = running.distinct_bytes
            yield part
