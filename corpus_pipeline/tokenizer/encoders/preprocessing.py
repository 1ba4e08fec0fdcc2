"""The steps before pre-tokenization, on whole batches at a time: added tokens and normalization."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.normalize import normalize_with
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.spans import Spans, replaced
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.encoders.find_spans import StringFinder
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.metaspace import Prefix
from corpus_pipeline.tokenizer.spec import Spec

Normalize = Callable[[Texts], Texts]


@dataclass(frozen=True)
class Segments:
    """Documents split at added tokens. Each segment is followed by one's id, or by NO_ID."""

    texts: Texts
    trailing_ids: NDArray[np.uint32]
    documents: NDArray[np.int64]  # the one that each segment is part of

    @classmethod
    def of(cls, texts: Texts) -> "Segments":
        return cls(texts, np.full(len(texts), NO_ID, np.uint32), np.arange(len(texts)))

    def take(self, which: NDArray[np.bool_]) -> "Segments":
        return Segments(self.texts.take(which), self.trailing_ids[which], self.documents[which])

    def split(self, spans: Spans, ids: NDArray[np.uint32]) -> "Segments":
        """Take the spans out of the text, and put the ids in their places."""
        segment, start, end = spans[:, :3].T
        starts = np.insert(self.texts.starts, segment + 1, end)
        texts = Texts(self.texts.data, starts, np.insert(self.texts.ends, segment, start))
        documents = np.insert(self.documents, segment, self.documents[segment])
        return Segments(texts, np.insert(self.trailing_ids, segment, ids), documents)

    def with_prefix_space(self, scheme: Prefix) -> "Segments":
        texts, which = self.texts, np.flatnonzero(self.texts.sizes)
        if scheme == "first":
            which = which[np.diff(self.documents, prepend=-1)[which] != 0]
        if scheme != "prepend":
            which = which[texts.data[texts.starts[which]] != ord(" ")]
        spans = np.c_[which, texts.starts[which], texts.starts[which]]
        spaces = Texts.of([" "]).take(np.zeros(len(which), np.int64))
        return replace(self, texts=replaced(texts, spans, spaces))


class AddedTokens:
    """Added tokens that are looked for in one pass over the text, as `written` spells them."""

    def __init__(
        self,
        tokens: Sequence[Spec],
        match_special: bool,
        written: Callable[[list[str]], Texts] = Texts.of,
    ) -> None:
        contents = list(map(bytes, written([token["content"] for token in tokens]).views()))
        if len(set(contents)) < len(tokens):
            raise NotByteBpe("two of its added tokens have the same normal form")
        self._ids = np.array([token["id"] for token in tokens], np.uint32)
        # A special token that counts as plain text still hides any token that overlaps it.
        self._active = np.array([match_special or not t["special"] for t in tokens], bool)
        self._needs_context = np.array(
            [t["lstrip"] or t["rstrip"] or t["single_word"] for t in tokens]
        )
        self._finder = StringFinder(contents) if self._active.any() else None

    def extract(self, segments: Segments, for_reference: NDArray[np.bool_]) -> Segments:
        """Split at the tokens. One that depends on its context flags its document instead."""
        if self._finder is None:
            return segments
        spans = self._finder.find(segments.texts)
        spans = spans[self._active[spans[:, 3]]]
        for_reference[segments.documents[spans[self._needs_context[spans[:, 3]], 0]]] = True
        return segments.split(spans, self._ids[spans[:, 3]])


def reference_normalizer(component: Spec) -> Normalize:
    """Return a function that runs a normalizer in `tokenizers`, by encoding to single bytes."""
    singles = ByteBpe([bytes([byte]) for byte in range(256)], [], {}, Pattern.named("none"))
    reference = HuggingFaceEncoder(singles.to_spec() | {"normalizer": component})

    def normalize(texts: Texts) -> Texts:
        ids, sizes = reference.encode(texts)
        return Texts.from_sizes(ids.astype(np.uint8), sizes)

    return normalize


def normalizer(form: str | None) -> Normalize:
    """Return a function that applies a normal form as the installed `tokenizers` does."""
    if form is None:
        return lambda texts: texts
    return partial(normalize_with, reference_normalizer({"type": form.upper()}), form)
