"""What the report's tables say, once for both the HTML and the Markdown.

`scores` tabulates a comparison of tokenizers. `tokenizers` describes how they were made, `text`
follows documents from files to token files, and `distributions` holds what token counts reveal.
`curation` shows near duplicates, repeated lines and test leaks, and `profile` a corpus's fields.
"""

from collections.abc import Sequence

from corpus_pipeline.report.blocks import Section
from corpus_pipeline.report.comparison import Comparison
from corpus_pipeline.report.sections import curation, distributions, profile, text, tokenizers
from corpus_pipeline.report.summary import Summary


def sections(summary: Summary, found: Sequence[Comparison]) -> list[Section]:
    """Return the sections that follow the comparisons, other than those with nothing to show."""
    every = (
        distributions.inferred_mixtures(summary),
        distributions.differences(summary),
        tokenizers.origins(summary),
        text.token_files(summary),
        tokenizers.vocabulary_size(summary, found),
        tokenizers.balancing(summary),
        tokenizers.boilerplate(summary),
        text.corpora(summary),
        profile.profiles(summary),
        curation.near_duplicates(summary),
        curation.repeated_lines(summary),
        curation.leaks(summary),
        text.skipped_files(summary),
    )
    return [section for section in every if section.blocks]
