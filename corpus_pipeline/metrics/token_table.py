"""A vocabulary as arrays, so that metrics over all its tokens need no Python loop."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.tokenizer.vocabulary import Vocabulary


class TokenTable:
    """Token `i` is `data[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._tokens = list(map(vocabulary.token_bytes, range(vocabulary.size)))
        self.data = np.frombuffer(b"".join(self._tokens), np.uint8)
        self.offsets = np.cumsum([0, *map(len, self._tokens)])

    @cached_property
    def partial(self) -> NDArray[np.bool_]:
        """Whether each token fails to be valid UTF-8 alone."""
        return np.array([token.decode(errors="ignore").encode() != token for token in self._tokens])

    @cached_property
    def characters(self) -> NDArray[np.int64]:
        """How many characters start in each token."""
        started = np.r_[0, np.cumsum(self.data & 0xC0 != 0x80)]
        return np.asarray(np.diff(started[self.offsets]), np.int64)

    @cached_property
    def ordinary(self) -> NDArray[np.bool_]:
        """Whether each id is a token, and not a special one."""
        ordinary = np.diff(self.offsets) > 0
        ordinary[list(self.vocabulary.special_ids)] = False
        return ordinary
