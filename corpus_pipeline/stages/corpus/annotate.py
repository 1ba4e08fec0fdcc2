"""The `annotate` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field

from corpus_pipeline.curation.statistic_names import NAMES, STOP_WORDS
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, WORD_LIBRARIES
from corpus_pipeline.stages.corpus.measuring import MeasuringStage
from corpus_pipeline.stages.fields import TextList

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Edit
    from corpus_pipeline.corpus.shards import Shard

_PREFIX = "stats."


def _checked_words(words: list[str]) -> list[str]:
    import regex

    for word in words:
        if not regex.search(r"[\p{L}\p{N}]", word):
            raise ValueError(f"{word!r} has no letter or digit, so it is not a word. Remove it.")
        if regex.search(r"[\s,]", word):
            raise ValueError(f"{word!r} is more than one word. Write a list, such as [the, of].")
    return words


class Annotate(MeasuringStage):
    """Add statistics of each document as the fields `stats.*`, for `filter` and `profile`.

    They count words and lines, name the script, and measure repetition, as listed in
    [Filtering by quality](quality.md#the-statistics). No text is copied.
    """

    metric_globs = SIZE_METRICS
    headline = ("documents", "bytes")

    kind: Literal["annotate"]
    stop_words: Annotated[TextList, AfterValidator(_checked_words)] = Field(
        [], description="Common words of the language. `stats.stop_words` counts how many occur."
    )

    def libraries(self) -> tuple[str, ...]:
        return WORD_LIBRARIES

    def new_fields(self) -> list[str]:
        return [_PREFIX + name for name in NAMES if self.stop_words or name != STOP_WORDS]

    def name_remedy(self) -> tuple[str, str]:
        return "input", "Annotate once, after the last stage that changes the text."

    def edit(self, shard: Shard) -> Edit:
        from corpus_pipeline.corpus.edits import Edit
        from corpus_pipeline.curation.statistics import measure

        table = measure(shard.texts(), self.stop_words)
        table = table.rename_columns([_PREFIX + name for name in table.column_names])
        return Edit(fields=table.select(self.new_fields()))
