"""The encoders that run kernels, and do the work for each distinct word once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.bpe.encode.word_cache import WordCache
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.encoders.eligibility import plan_encoding, template_ids
from corpus_pipeline.tokenizer.encoders.find_spans import StringFinder
from corpus_pipeline.tokenizer.encoders.huggingface import (
    Count,
    Encoded,
    HuggingFaceEncoder,
    Place,
    name_of,
)
from corpus_pipeline.tokenizer.encoders.preprocessing import AddedTokens, Segments, normalizer
from corpus_pipeline.tokenizer.spec import Spec

# It is a function because the reference may still be loading.
Reference = Callable[[], HuggingFaceEncoder]


class CachingEncoder(ABC):
    """Splits documents into words, takes their ids from a cache, and adds the template's ids.

    A subclass may defer some documents to the reference. Threads may share an encoder: each borrows
    a cache of its own. The constructor raises NotByteBpe for a tokenizer that it cannot run.
    """

    _count_bytes = 4_000_000  # are prepared at a time

    def __init__(self, spec: Spec, reference: Reference, add_special_tokens: bool) -> None:
        self._reference: Reference = lambda: reference().without_template()
        self._template = template_ids(spec["post_processor"] if add_special_tokens else None)
        self._idle: list[WordCache] = []

    @abstractmethod
    def _prepare(self, texts: Texts, deferred: NDArray[np.bool_]) -> Segments:
        """Return the segments to split, and flag the documents that are deferred."""

    @abstractmethod
    def _new_cache(self) -> WordCache: ...

    def encode(self, texts: Texts, place: Place = None) -> Encoded:
        """Return all the documents' ids end to end, and how many each has."""
        segments, deferred = self._sort_out(texts)
        if len(deferred) == len(texts):
            return self._with_template(*self._reference().encode(texts, place))
        with self._borrow_cache() as cache, self._locating_failure(texts, place):
            ids, offsets = cache.encode(segments.texts, segments.trailing_ids)
        offsets = offsets[np.searchsorted(segments.documents, np.arange(len(texts) + 1))]
        lengths = np.diff(offsets)
        if len(deferred):
            more, lengths[deferred] = self._reference().encode(*_select(texts, place, deferred))
            ids = np.insert(ids, np.repeat(offsets[deferred], lengths[deferred]), more)
        return self._with_template(ids, lengths)

    @contextmanager
    def counting(self, counts: NDArray[np.int64]) -> Iterator[Count]:
        """Yield a function that counts a batch's ids. They are all in `counts` after the block."""

        def count(texts: Texts, place: Place) -> None:
            np.add.at(counts, [*self._template[0], *self._template[1]], len(texts))
            for batch, batch_place in in_parts(texts, place, self._count_bytes):
                segments, deferred = self._sort_out(batch)
                with self._locating_failure(batch, batch_place):
                    cache.count(segments.texts, counts)
                np.add.at(counts, segments.trailing_ids[segments.trailing_ids != NO_ID], 1)
                if len(deferred):
                    self._reference().count(counts, *_select(batch, batch_place, deferred))

        with self._borrow_cache() as cache:
            yield count
            cache.move_counts(counts)

    def _sort_out(self, texts: Texts) -> tuple[Segments, NDArray[np.int64]]:
        """Return the segments of the documents that we encode, and the numbers of the others."""
        deferred = np.zeros(len(texts), np.bool_)
        segments = self._prepare(texts, deferred)
        kept = segments.take(~deferred[segments.documents]) if deferred.any() else segments
        return kept, np.flatnonzero(deferred)

    @contextmanager
    def _borrow_cache(self) -> Iterator[WordCache]:
        """Lend a cache with the words that it has learned. One that fails is not kept."""
        try:
            cache = self._idle.pop()
        except IndexError:
            cache = self._new_cache()
        yield cache
        self._idle.append(cache)

    @contextmanager
    def _locating_failure(self, texts: Texts, place: Place) -> Iterator[None]:
        """If the reference fails on a word, let it fail on the document, which it then names."""
        try:
            yield
        except InputError:
            self._reference().encode(texts, place)
            raise

    def _with_template(self, ids: NDArray[np.uint32], lengths: NDArray[np.int64]) -> Encoded:
        first, last = self._template
        if not first and not last:
            return ids, lengths
        ends = lengths.cumsum()
        places = np.repeat(np.c_[ends - lengths, ends], [len(first), len(last)], axis=1)
        ids = np.insert(ids, places.ravel(), np.tile(first + last, len(lengths)))
        return ids, lengths + len(first) + len(last)


def in_parts(texts: Texts, place: Place, size: int) -> Iterator[tuple[Texts, Place]]:
    for part in texts.batches(size):
        yield _select(texts, place, np.arange(part.start, part.stop))


def _select(texts: Texts, place: Place, which: NDArray[np.int64]) -> tuple[Texts, Place]:
    return texts.take(which), lambda index: name_of(int(which[index]), place)


class CompiledEncoder(CachingEncoder):
    """Byte-level BPE in kernels alone, by the steps of Hugging Face `tokenizers` in their order."""

    def __init__(
        self, spec: Spec, reference: Reference, match_special_tokens: bool, add_special_tokens: bool
    ) -> None:
        self._plan = plan = plan_encoding(spec)
        super().__init__(spec, reference, add_special_tokens)
        self._normalize = normalizer(plan.form)
        self._raw_tokens = AddedTokens(spec, match_special_tokens)
        self._normal_tokens = AddedTokens(spec, match_special_tokens, self._normalize)
        self._exceptions = StringFinder(plan.exceptions) if plan.exceptions else None

    def _prepare(self, texts: Texts, deferred: NDArray[np.bool_]) -> Segments:
        segments = self._raw_tokens.extract(Segments.of(texts), deferred)
        segments = replace(segments, texts=self._normalize(segments.texts))
        segments = self._normal_tokens.extract(segments, deferred)
        if self._plan.prefix_space:
            segments = segments.with_prefix_space()
        if self._exceptions:
            deferred[segments.documents[self._exceptions.find(segments.texts)[:, 0]]] = True
        return segments

    def _new_cache(self) -> WordCache:
        return self._plan.word_encoder()
