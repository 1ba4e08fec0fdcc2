"""Measure the text that a BPE model with no unknown token leaves out.

Such a model silently skips a character that is not in its vocabulary. A probe is a copy of the
tokenizer that emits extra ids in those places, so the measure covers normalization and added tokens
exactly as encoding does.
"""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.byte_alphabet import UTF8_BYTES, to_byte_level
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded
from corpus_pipeline.tokenizer.spec import Spec
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
_UNKNOWN = "<dropped byte>"


def missing_bytes(vocab: dict[str, int]) -> list[bytes]:
    """Return the bytes of valid text that a byte-level vocabulary has no token for."""
    singles = (bytes([byte]) for byte in UTF8_BYTES)
    return [single for single in singles if to_byte_level(single) not in vocab]


def has_byte_fallback(model: Spec) -> bool:
    """Whether a BPE model can write every character as byte tokens."""
    tokens = (_BYTE_TOKENS[byte] for byte in UTF8_BYTES)
    return bool(model.get("byte_fallback")) and all(token in model["vocab"] for token in tokens)


class DroppedBytes:
    """`open_probe` turns a spec into its `encode` function."""

    def __init__(
        self,
        spec: Spec,
        vocabulary: Vocabulary,
        open_probe: Callable[[Spec], Callable[[Texts], Encoded]],
    ) -> None:
        self._spec, self._model, self._open_probe = spec, spec["model"], open_probe
        self._byte_level, self._first_extra_id = vocabulary.byte_level, vocabulary.size
        prefix, suffix = (
            re.escape(self._model.get(key) or "")
            for key in ("continuing_subword_prefix", "end_of_word_suffix")
        )
        self._character = re.compile(f"(?:{prefix})?(.)(?:{suffix})?", re.DOTALL)
        self._has_affixes = bool(prefix or suffix)

    def measure(self, texts: Texts) -> NDArray[np.int64]:
        """Return how many bytes of each document, once normalized, are left out."""
        dropped = np.zeros(len(texts), np.int64)
        if len(suspects := self._find_suspects(texts)):
            ids, lengths = self._probe(texts.take(suspects))
            extra = np.flatnonzero(ids >= self._first_extra_id)
            documents = suspects[np.searchsorted(lengths.cumsum(), extra, side="right")]
            sizes = np.bincount(documents, minlength=len(texts))
            if self._byte_level:
                return sizes
            data = (ids[extra] - self._first_extra_id).astype(np.uint8)
            dropped[:] = list(map(self._size, Texts.from_sizes(data, sizes).strings()))
        return dropped

    @cached_property
    def _find_suspects(self) -> Callable[[Texts], NDArray[np.int64]]:
        """Make the function that lists the documents that can lose something."""
        model = self._model
        can_drop = model["type"] == "BPE" and model.get("unk_token") is None
        if can_drop and self._byte_level and not self._has_affixes:
            can_drop = bool(missing := missing_bytes(model["vocab"]))
            if can_drop and not self._spec["normalizer"]:
                from corpus_pipeline.tokenizer.encoders.find_spans import StringFinder

                finder = StringFinder(missing)
                return lambda texts: np.unique(finder.find(texts)[:, 0])
        elif can_drop:
            can_drop = not has_byte_fallback(model)
        return lambda texts: np.arange(len(texts) if can_drop else 0)

    @cached_property
    def _probe(self) -> Callable[[Texts], Encoded]:
        """A byte-level probe has an unknown token, and any other falls back to its own bytes."""
        if self._byte_level:
            extra, settings = [_UNKNOWN], {"unk_token": _UNKNOWN, "fuse_unk": False}
        else:
            extra, settings = _BYTE_TOKENS, {"byte_fallback": True}
        vocab = self._model["vocab"] | {t["content"]: t["id"] for t in self._spec["added_tokens"]}
        vocab |= {token: i for i, token in enumerate(extra, self._first_extra_id)}
        model = self._model | settings | {"vocab": vocab, "merges": []}
        return self._open_probe(self._spec | {"model": model})

    def _size(self, fallen_back: str) -> int:
        """The probe also writes affixes, and characters that the model itself has bytes for."""
        covered = self._model["vocab"] if self._model.get("byte_fallback") else {}
        characters = map(str.encode, self._character.findall(fallen_back))
        return sum(len(c) for c in characters if any(_BYTE_TOKENS[b] not in covered for b in c))
