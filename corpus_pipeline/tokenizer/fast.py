"""The compiled encoder, for the tokenizers whose ids it gives exactly."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts


class FastEncoder(Protocol):
    def encode(self, texts: Texts) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...

    def count(self, texts: Texts) -> NDArray[np.int64]: ...


def open_fast(
    spec: dict[str, Any], *, match_special_tokens: bool, add_special_tokens: bool
) -> FastEncoder | str:
    """An encoder for the content of a tokenizer.json, or the reason why there is none."""
    return "the compiled encoder does not know this kind of tokenizer"
