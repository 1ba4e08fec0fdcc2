"""The `remove_repeated_lines` stage."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, WORD_LIBRARIES, CorpusStage
from corpus_pipeline.stages.fields import Count
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus
    from corpus_pipeline.curation.join import Hashed, Rows

_LINES_FILE = "repeated_lines.json"
_LISTED_LINES = 100


class RemoveRepeatedLines(CorpusStage):
    """Remove boilerplate: the lines that many documents have, from all of them.

    Lines are equal if they differ only in the white space at their ends. A line with no letter
    stays. A document that loses all its letters is dropped, and listed in `dropped.jsonl`.
    `repeated_lines.json` has the 100 commonest lines, with the number of documents that had each.
    """

    random = False
    headline = ("documents", "bytes", "removed_lines", "dropped")
    metric_globs = f"""{SIZE_METRICS} dropped.only_repeated_lines repeated_lines removed_lines
        removed_bytes changed_documents"""
    reported_files = (_LINES_FILE,)

    kind: Literal["remove_repeated_lines"]
    min_documents: Count = Field(
        ge=2, description="Remove a line that stands in at least so many documents."
    )

    def libraries(self) -> tuple[str, ...]:
        return WORD_LIBRARIES

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        from corpus_pipeline.curation.repeated_lines import LineJoin, commonest, remove_repeated
        from corpus_pipeline.stages.corpus.joins import run_join, shared_hashes, warn_of_repeats

        warn_of_repeats(job, corpus, "every copy of a line counts towards min_documents")
        hashed = shared_hashes(job, self.input, "lines")
        found = run_join(job, LineJoin(self.min_documents), hashed, corpus)
        edits = [partial(remove_repeated, *own) for own in zip(hashed, found, strict=True)]
        output = self.apply(job, corpus, edits)
        top, count = commonest(found, _LISTED_LINES)
        write_json(job.folder / _LINES_FILE, _quoted(job, corpus, hashed, top))
        return CorpusOutput(output.metrics | {"repeated_lines": count}, output.parts)

    def review(self, job: Job, corpus: Corpus, output: CorpusOutput) -> None:
        super().review(job, corpus, output)
        if (share := 1 - output.parts[""].bytes / corpus.bytes if corpus.bytes else 0) > 0.5:
            job.warn(
                f"repeated lines are {share:.0%} of the text, and no copy of them is kept. "
                "Drop duplicate documents first, or raise min_documents."
            )


def _quoted(job: Job, corpus: Corpus, hashed: list[Hashed], top: Rows) -> list[dict[str, Any]]:
    from corpus_pipeline.curation.repeated_lines import quote_lines

    numbers = sorted(set(top[:, 0].tolist()))
    tasks = [(corpus.shards[n], hashed[n], top[top[:, 0] == n, 1]) for n in numbers]
    quoted = job.each(quote_lines, tasks, [1] * len(tasks))
    lines = dict(zip(numbers, map(iter, quoted), strict=True))
    return [{"documents": documents} | next(lines[n]) for n, _, documents in top.tolist()]
