"""Documents with parts cut out, stored as the ranges that remain and not as a copy of the text."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.files import load_array

# Three rows: a document, and the start and end of a range within it. Documents are in order.
Ranges = NDArray[np.uint32]


def joined(texts: Texts, ranges: Ranges, which: NDArray[np.int64]) -> Texts:
    """Return documents `which`, each as its ranges end to end. No other text is read."""
    from corpus_pipeline.corpus.packing import packed

    documents, starts, ends = ranges
    firsts = documents.searchsorted(which.astype(np.uint32))
    counts = documents.searchsorted(which.astype(np.uint32), "right") - firsts
    offsets = np.r_[0, counts.cumsum()]
    wanted = np.arange(offsets[-1]) + np.repeat(firsts - offsets[:-1], counts)
    bases = texts.starts[documents[wanted]]
    parts = packed(Texts(texts.data, bases + starts[wanted], bases + ends[wanted]))
    return Texts.from_sizes(parts.data, np.diff(np.r_[0, parts.ends][offsets]))


@dataclass(frozen=True)
class Excerpts:
    """The `TextStore` of the shard at `stem`, whose documents are ranges of those of `source`."""

    stem: Path
    source: Shard

    @property
    def file(self) -> Path:
        return self.stem.with_suffix(".ranges.npy")

    def read(self, which: NDArray[np.int64]) -> Texts:
        return joined(self.source.texts(), load_array(self.file, mapped=True), which)

    def to_json(self) -> str:
        return self.source.text_digest
