"""What a report opens with."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from corpus_pipeline.report.comparison import Comparison
from corpus_pipeline.report.findings import results
from corpus_pipeline.report.findings.recommendation import Recommendation, recommendations
from corpus_pipeline.report.summary import Summary

_SENTENCES = 3  # for one question; the sections below have every stage


class Answer(NamedTuple):
    question: str
    sentences: Sequence[str]


def opening(summary: Summary, found: Sequence[Comparison]) -> list[Answer | Recommendation]:
    """Return the results ahead of the recommendations, but curation after a choice of tokenizer.

    Nearly every comparison cleans its text, and is still read for its choice.
    """
    picks = recommendations(summary, found)
    ranking = [name for pick in picks for name in pick.comparison.ranking]

    def best_first(result: results.Balanced | results.Extended) -> int:
        return ranking.index(result.tokenizer) if result.tokenizer in ranking else len(ranking)

    first = [
        *_answer(results.mixtures(summary)),
        *_answer(sorted(results.balanced(summary), key=best_first)),
        *_answer(sorted(results.extended(summary, found), key=best_first)),
    ]
    curation = _answer(sorted(results.curated(summary), key=lambda chain: -chain.documents_in))
    if any(pick.is_choice for pick in picks):
        return [*first, *picks, *curation]
    return [*first, *curation, *picks, *_answer(results.unranked(summary, found))]


def _answer(found: Iterable[results.Result]) -> list[Answer]:
    if not (every := list(found)):
        return []
    sentences = [result.sentence() for result in every[:_SENTENCES]]
    if len(every) > _SENTENCES:
        sentences.append(f"The sections below have {len(every) - _SENTENCES:,} more.")
    return [Answer(every[0].question, sentences)]
