"""The tasks of counting a corpus's words: each reduces a shard, or earlier tasks' files, to a file.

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

    def count_shard(self, shard: Shard, folder: Path) -> int:
        """Write the counts into `folder`, and return the size of the file."""
        counts = self.count(shard.texts(), place=lambda index: shard.origins().place(index))
        return _saved(counts, folder)

    def merge(self, files: Sequence[Path], folder: Path) -> int:
        return _saved(_merged(files), folder)

    def last_step(self, files: Sequence[Path], folder: Path) -> dict[str, Any]:
        """Like `merge`, but return the stage's metrics. Two workers may safely run it at once."""
        counts = _merged(files)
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


def _saved(counts: WordCounts, folder: Path) -> int:
    counts.save(folder / WORDS_FILE)
    return (folder / WORDS_FILE).stat().st_size


def _merged(files: Sequence[Path]) -> WordCounts:
    def load(file: Path) -> WordCounts:
        advance(file.stat().st_size)
        return WordCounts.load(file)

    return load(files[0]) if len(files) == 1 else merge_counts(map(load, files))


def spaced_words(shard: Shard) -> int:
    return int(text_stats(shard.texts())[1].sum())
