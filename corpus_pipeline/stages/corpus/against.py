"""What `near_dedup` and `decontaminate` share: other corpora to compare with, and named matches."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from corpus_pipeline.stages.base import Job, SettingError
from corpus_pipeline.stages.corpus.base import WORD_LIBRARIES, CorpusStage
from corpus_pipeline.stages.fields import Count, Ref, TextList
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus

NGramSize = Annotated[Count, Field(le=100)]


class AgainstStage(CorpusStage):
    random = False
    prints_names = True  # a match names its corpus

    against: Annotated[TextList | None, Ref(CorpusOutput)] = None

    def model_post_init(self, context: Any) -> None:
        if self.input in (self.against or ()):
            raise SettingError(
                "against",
                f"{self.input!r} is also the input, so every document would match itself. "
                "List only other corpora.",
            )

    def libraries(self) -> tuple[str, ...]:
        return WORD_LIBRARIES

    def others(self, job: Job) -> dict[str, Corpus]:
        return {name: job.corpus(name) for name in self.against or ()}
