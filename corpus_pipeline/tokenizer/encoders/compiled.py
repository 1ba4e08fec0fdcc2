"""The compiled encoder, for the byte-level BPE tokenizers whose ids it produces exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.bpe.encode.word_encoder import WordEncoder
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.scanner import PADDING, PreTokens, scan
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.encoders.eligibility import plan_encoding
from corpus_pipeline.tokenizer.encoders.find_spans import StringFinder
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, HuggingFaceEncoder, Place
from corpus_pipeline.tokenizer.encoders.preprocessing import AddedTokens, Segments, normalizer
from corpus_pipeline.tokenizer.spec import Spec


class CompiledEncoder:
    """Takes the steps of Hugging Face `tokenizers` in the same order. Threads may share it.

    The rare document that needs more than these steps is deferred to `tokenizers` itself.
    Raises NotByteBpe for a tokenizer that it cannot run.
    """

    def __init__(self, spec: Spec, match_special_tokens: bool, add_special_tokens: bool) -> None:
        match = match_special_tokens
        self._reference = cache(partial(HuggingFaceEncoder, spec, match_special_tokens=match))
        self._plan = plan = plan_encoding(spec, add_special_tokens)
        self._normalize = normalizer(plan.form)
        self._raw_tokens = AddedTokens(spec, match)
        self._normal_tokens = AddedTokens(spec, match, self._normalize)
        self._exceptions = StringFinder(plan.exceptions) if plan.exceptions else None
        self._idle: list[WordEncoder] = []

    def encode(self, texts: Texts, place: Place = None) -> Encoded:
        """Return all the documents' ids end to end, and how many each has."""
        segments, deferred = self._prepare(texts)
        # No segment has more ids than bytes. The pages that stay unwritten cost nothing.
        ids = np.empty(int(segments.texts.sizes.sum()) + len(segments.texts) + PADDING, np.uint32)
        with self._word_encoder() as encoder:
            segment_offsets = encoder.encode(self._windows(segments), segments.trailing_ids, ids)
        ids = ids[: segment_offsets[-1]]
        segment_counts = np.bincount(segments.documents, minlength=len(texts))
        offsets = segment_offsets[np.r_[0, segment_counts.cumsum()]]
        lengths = np.diff(offsets)
        if len(deferred):
            more, lengths[deferred] = self._by_reference(texts, deferred, place)
            ids = np.insert(ids, np.repeat(offsets[deferred], lengths[deferred]), more)
        return self._post_processed(ids, lengths)

    def count(self, texts: Texts, counts: NDArray[np.int64], place: Place = None) -> None:
        """Add the occurrences of each id to `counts`, which has an item for every id."""
        segments, deferred = self._prepare(texts)
        with self._word_encoder() as encoder:
            encoder.count(self._windows(segments), counts)
        np.add.at(counts, segments.trailing_ids[segments.trailing_ids != NO_ID], 1)
        np.add.at(counts, self._plan.prefix_ids + self._plan.suffix_ids, len(texts))
        if len(deferred):
            np.add.at(counts, self._by_reference(texts, deferred, place)[0], 1)

    def _prepare(self, texts: Texts) -> tuple[Segments, NDArray[np.int64]]:
        """Return the segments to pre-tokenize, and the documents that are deferred."""
        deferred = np.zeros(len(texts), np.bool_)
        segments = self._raw_tokens.extract(Segments.of(texts), deferred)
        segments = replace(segments, texts=self._normalize(segments.texts))
        segments = self._normal_tokens.extract(segments, deferred)
        if self._plan.prefix_space:
            segments = segments.with_prefix_space()
        if self._exceptions:
            deferred[segments.documents[self._exceptions.find(segments.texts)[:, 0]]] = True
        kept = segments.take(~deferred[segments.documents]) if deferred.any() else segments
        return kept, np.flatnonzero(deferred)

    def _windows(self, segments: Segments) -> Iterator[PreTokens]:
        for words in scan(segments.texts, self._plan.pattern, self._plan.rules):
            yield words
            advance(0)  # lets an interrupt stop the work

    @contextmanager
    def _word_encoder(self) -> Iterator[WordEncoder]:
        """Lend an encoder with the words that it has learned. One that fails is not kept."""
        try:
            encoder = self._idle.pop()
        except IndexError:
            encoder = self._plan.word_encoder()
        yield encoder
        self._idle.append(encoder)

    def _by_reference(self, texts: Texts, which: NDArray[np.int64], place: Place) -> Encoded:
        name = place or (lambda index: f"document {index + 1}")
        return self._reference().encode(texts.take(which), lambda index: name(int(which[index])))

    def _post_processed(self, ids: NDArray[np.uint32], lengths: NDArray[np.int64]) -> Encoded:
        first, last = self._plan.prefix_ids, self._plan.suffix_ids
        if not first and not last:
            return ids, lengths
        ends = lengths.cumsum()
        places = np.repeat(np.c_[ends - lengths, ends], [len(first), len(last)], axis=1)
        ids = np.insert(ids, places.ravel(), np.tile(first + last, len(lengths)))
        return ids, lengths + len(first) + len(last)
