"""Counting tokens. The `count` stage, the `count` command and `evaluate` all use `TokenCounts`."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.token_files.formats.id_types import BareType, TokenFormat
from corpus_pipeline.token_files.mapping import invalid_ids
from corpus_pipeline.token_files.reader import open_tokens
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.tokenizer.lost_text import LostText
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

MAX_IDS = 1 << 24  # the limit when no tokenizer sets one; so many counts take 128 MiB
_FILE = "token_counts.bin"


@dataclass(frozen=True)
class TokenCounts:
    """How often each id occurs in some text, and the size of that text. Counts add up with `+`."""

    by_id: NDArray[np.int64]
    documents: int = 0
    bytes: int = 0
    dropped_bytes: int = 0  # those that the tokenizer has no token for

    @classmethod
    def empty(cls, vocab_size: int = 0) -> Self:
        return cls(np.zeros(vocab_size, np.int64))

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        texts: Texts,
        place: Callable[[int], str] | None = None,
        ids: NDArray[np.uint32] | None = None,
    ) -> Self:
        """Count a batch of documents. A caller that has already encoded them passes their `ids`."""
        if ids is None:
            by_id = encoder.count(texts, place)
        else:
            by_id = np.bincount(ids, minlength=encoder.vocabulary.size)
        return cls(
            by_id, len(texts), int(texts.sizes.sum()), int(encoder.dropped_bytes(texts).sum())
        )

    @property
    def tokens(self) -> int:
        return int(self.by_id.sum())

    @property
    def bytes_per_token(self) -> float | None:
        return self.bytes / self.tokens if self.bytes and self.tokens else None

    def lost(self, vocabulary: Vocabulary) -> LostText:
        """Return what the tokenizer lost of the text, for its metrics and warnings."""
        unknown = 0 if vocabulary.unknown_id is None else int(self.by_id[vocabulary.unknown_id])
        return LostText(self.dropped_bytes, self.bytes, unknown, self.tokens)

    @property
    def _totals(self) -> tuple[int, int, int]:
        return self.documents, self.bytes, self.dropped_bytes

    def __add__(self, other: "TokenCounts") -> "TokenCounts":
        shorter, longer = sorted((self.by_id, other.by_id), key=len)
        by_id = longer.copy()
        by_id[: len(shorter)] += shorter
        return TokenCounts(by_id, *map(add, self._totals, other._totals))

    def save(self, folder: Path) -> None:
        """Store a task's counts. Only ids that occur are written, since a shard uses few."""
        ids = np.flatnonzero(self.by_id)
        (folder / _FILE).write_bytes(np.concatenate([self._totals, ids, self.by_id[ids]]).data)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote. `by_id` ends at the highest id, so add it to `empty(size)`."""
        totals, rest = np.split(np.fromfile(folder / _FILE, np.int64), [len(cls.empty()._totals)])
        ids, counts = np.split(rest, 2)
        by_id = np.zeros(ids.max(initial=-1) + 1, np.int64)
        by_id[ids] = counts
        return cls(by_id, *totals.tolist())


def count_ids(
    task: tuple[Path, TokenFormat | None, BareType, range, int | None], folder: Path
) -> None:
    """Count part of a token file into `folder`. Raises InputError at a value that is no id."""
    file, format, dtype, positions, vocab_size = task
    counts = TokenCounts.empty()
    for first, ids in open_tokens(file, format, dtype).blocks(positions):
        if len(wrong := invalid_ids(ids, vocab_size or MAX_IDS)):
            remedy = (
                f"The tokenizer's ids end at {vocab_size - 1}. Use the one that made the file."
                if vocab_size
                else f"Without a tokenizer, ids from 0 to {MAX_IDS - 1:,} can be counted."
            )
            raise InputError(f"{file}: token {first + wrong[0]:,} is id {ids[wrong[0]]}. {remedy}")
        counts += TokenCounts(np.bincount(ids.astype(np.intp)))
    counts.save(folder)
