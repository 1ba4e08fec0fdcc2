"""One task of counting a corpus's words: it reduces shards, or earlier tasks' files, to one file.

Tasks pass only paths between them, so the words never go through the process that schedules them.
"""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.pretokenize.pattern_advice import advise
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.text_stats import text_stats
from corpus_pipeline.pretokenize.word_counts import WordCounts, merge_counts
from corpus_pipeline.progress import advance

WORDS_FILE = "words.bin"


@dataclass(frozen=True)
class Counting:
    pattern: Pattern
    count: Callable[..., WordCounts]  # takes texts and `place`, and must pickle

    def step(self, sources: Sequence[Shard | Path], folder: Path) -> int:
        """Write the counts into `folder`, and return the size of the file."""
        self._counts(sources).save(folder / WORDS_FILE)
        return (folder / WORDS_FILE).stat().st_size

    def last_step(self, sources: Sequence[Shard | Path], folder: Path) -> dict[str, Any]:
        """Like `step`, but return the stage's metrics. Two workers may safely run it at once."""
        counts = self._counts(sources)
        temporary = folder / uuid.uuid4().hex
        try:
            counts.save(temporary)
            temporary.replace(folder / WORDS_FILE)
        finally:
            temporary.unlink(missing_ok=True)
        return {
            "words": int(counts.counts.sum()),
            "distinct_words": len(counts.counts),
            "distinct_bytes": counts.distinct_bytes,
            "advice": advise(counts, self.pattern),
        }

    def _counts(self, sources: Sequence[Shard | Path]) -> WordCounts:
        parts = map(self._counts_of, sources)
        return next(parts) if len(sources) == 1 else merge_counts(parts)

    def _counts_of(self, source: Shard | Path) -> WordCounts:
        if isinstance(source, Path):
            counts, size = WordCounts.load(source), source.stat().st_size
        else:
            counts = self.count(source.texts(), place=lambda index: source.origins().place(index))
            size = source.bytes
        advance(size)
        return counts


def spaced_words(shard: Shard) -> int:
    return int(text_stats(shard.texts())[1].sum())
