"""The encoder that runs BPE in kernels alone, and what it shares with the word-by-word one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, put
from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.encoders.bpe_tables import word_encoder
from corpus_pipeline.tokenizer.encoders.eligibility import text_steps
from corpus_pipeline.tokenizer.encoders.find_spans import StringFinder
from corpus_pipeline.tokenizer.encoders.huggingface import (
    Encoded,
    HuggingFaceEncoder,
    Place,
    name_of,
)
from corpus_pipeline.tokenizer.encoders.preprocessing import AddedTokens, Segments, normalizer
from corpus_pipeline.tokenizer.encoders.template import Template
from corpus_pipeline.tokenizer.metaspace import SPACE
from corpus_pipeline.tokenizer.spec import Spec, added_token

# It is a function because the reference may still be loading.
Reference = Callable[[], HuggingFaceEncoder]

_COUNTED_BYTES = 4_000_000  # at a time


class CachingEncoder(ABC):
    """Does the work for each distinct word once. Threads may share an encoder.

    The constructor raises NotByteBpe for a tokenizer that it cannot run.
    """

    kind: str  # for the log

    def __init__(self, spec: Spec, reference: Reference, add_special_tokens: bool) -> None:
        self._reference: Reference = lambda: reference().without_template()
        self._template = Template.of(spec["post_processor"] if add_special_tokens else None)

    @abstractmethod
    def _encode(self, texts: Texts, place: Place, with_ids: bool) -> Encoded:
        """Encode without the template. Only the lengths matter unless `with_ids`."""

    def encode(self, texts: Texts, place: Place = None) -> Encoded:
        """Return all the documents' ids end to end, and how many each has."""
        return self._template.around(self._encode(texts, place, True))

    def total(self, texts: Texts, place: Place = None) -> int:
        """Return the number of tokens in all the documents."""
        return int(self._encode(texts, place, False)[1].sum()) + self._template.size * len(texts)

    def count(self, counts: NDArray[np.int64], texts: Texts, place: Place) -> None:
        """Add to each id's count."""
        for part in texts.batches(_COUNTED_BYTES):
            _tally(self.encode(*select(texts, place, np.arange(part.start, part.stop)))[0], counts)


def select(texts: Texts, place: Place, which: NDArray[np.int64]) -> tuple[Texts, Place]:
    return texts.take(which), lambda index: name_of(int(which[index]), place)


@lean_kernel
def _tally(ids: NDArray[np.uint32], counts: NDArray[np.int64]) -> None:
    for i in range(len(ids)):
        put(counts, get(ids, i), get(counts, get(ids, i)) + 1)


class CompiledEncoder(CachingEncoder):
    """Takes the steps of Hugging Face `tokenizers` in their order, but leaves `▁` as a space.

    It defers to the reference the rare documents that hold one of some exceptional strings.
    """

    kind = "compiled"

    def __init__(
        self, spec: Spec, reference: Reference, match_special_tokens: bool, add_special_tokens: bool
    ) -> None:
        self._steps = steps = text_steps(spec)
        super().__init__(spec, reference, add_special_tokens)
        self._words, exceptions = word_encoder(spec, steps)
        self._exceptions = StringFinder(exceptions) if exceptions else None
        self._normal_form = normalizer(steps.form)

        def normal_names(names: list[str]) -> Texts:
            spaced = (name.replace(SPACE, " ") if steps.replaces_early else name for name in names)
            return self._normalize(Segments.of(Texts.of(spaced))).texts

        added, vocab = spec["added_tokens"], spec["model"]["vocab"]
        raw, normal = ([t for t in added if t["normalized"] == flag] for flag in (False, True))
        whole = [
            added_token(piece.replace(SPACE, " "), vocab[piece], special=False)
            for piece in steps.whole_pieces
        ]
        self._raw_tokens = AddedTokens(raw, match_special_tokens)
        self._normal_tokens = AddedTokens(normal, match_special_tokens, normal_names)
        self._whole_pieces = AddedTokens(whole, match_special_tokens)

    def _encode(self, texts: Texts, place: Place, with_ids: bool) -> Encoded:
        is_deferred = np.zeros(len(texts), np.bool_)
        segments, deferred = self._prepare(texts, is_deferred), np.flatnonzero(is_deferred)
        if len(deferred):
            segments = segments.take(~is_deferred[segments.documents])
        ids, offsets = self._words.encode(segments.texts, segments.trailing_ids, with_ids)
        offsets = offsets[np.searchsorted(segments.documents, np.arange(len(texts) + 1))]
        lengths = np.diff(offsets)
        if len(deferred):
            more, lengths[deferred] = self._reference().encode(*select(texts, place, deferred))
            if with_ids:
                ids = np.insert(ids, np.repeat(offsets[deferred], lengths[deferred]), more)
        return ids, lengths

    def _prepare(self, texts: Texts, deferred: NDArray[np.bool_]) -> Segments:
        """Return the segments to encode, and flag the documents that are deferred."""
        segments = self._raw_tokens.extract(Segments.of(texts), deferred)
        segments = self._normal_tokens.extract(self._normalize(segments), deferred)
        if self._steps.prefix in ("always", "first"):
            segments = segments.with_prefix_space(self._steps.prefix)
        segments = self._whole_pieces.extract(segments, deferred)
        if self._exceptions:
            deferred[segments.documents[self._exceptions.find(segments.texts)[:, 0]]] = True
        return segments

    def _normalize(self, segments: Segments) -> Segments:
        segments = replace(segments, texts=self._normal_form(segments.texts))
        return (
            segments.with_prefix_space("prepend") if self._steps.prefix == "prepend" else segments
        )
