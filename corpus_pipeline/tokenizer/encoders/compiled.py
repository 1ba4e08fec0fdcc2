"""The compiled encoder, for the tokenizers whose ids it gives exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.find_spans import StringFinder
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.bpe.encode.word_encoder import WordEncoder
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.scanner import PADDING, PreTokens, scan
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.eligibility import shape_of
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, LibraryEncoder, Place
from corpus_pipeline.tokenizer.encoders.preprocessing import (
    AddedTokens,
    Indices,
    Pieces,
    normalizer,
)
from corpus_pipeline.tokenizer.spec import Spec


class FastEncoder:
    """Takes the library's steps in the library's order. Safe to share between threads.

    The rare document that needs more than these steps goes to the library, by itself.
    """

    def __init__(self, spec: Spec, match_special_tokens: bool, add_special_tokens: bool) -> None:
        self._spec, self._match_special_tokens = spec, match_special_tokens
        self._shape = shape = shape_of(spec, add_special_tokens)
        self._normalize = normalizer(shape.form)
        self._raw_tokens, self._normal_tokens = self._added(False), self._added(True)
        self._exceptions = StringFinder(shape.exceptions) if shape.exceptions else None
        self._idle: list[WordEncoder] = []

    def encode(self, texts: Texts, place: Place | None = None) -> Encoded:
        """All the documents' ids end to end, and how many each has."""
        pieces, left = self._prepare(texts)
        # No piece has more ids than bytes. The pages that stay unwritten cost nothing.
        ids = np.empty(int(pieces.texts.sizes.sum()) + len(pieces.texts) + PADDING, np.uint32)
        with self._word_encoder() as encoder:
            piece_borders = encoder.encode(self._windows(pieces), pieces.last_ids, ids)
        ids = ids[: piece_borders[-1]]
        piece_counts = np.bincount(pieces.documents, minlength=len(texts))
        borders = piece_borders[np.r_[0, piece_counts.cumsum()]]
        lengths = np.diff(borders)
        if len(left):
            more, lengths[left] = self._by_library(texts, left, place)
            ids = np.insert(ids, np.repeat(borders[left], lengths[left]), more)
        return self._wrapped(ids, lengths)

    def count(self, texts: Texts, place: Place | None = None) -> NDArray[np.int64]:
        """How often each id occurs."""
        pieces, left = self._prepare(texts)
        counts = np.zeros(self._shape.size, np.int64)
        with self._word_encoder() as encoder:
            encoder.count(self._windows(pieces), counts)
        np.add.at(counts, pieces.last_ids[pieces.last_ids != NO_ID], 1)
        np.add.at(counts, self._shape.first_ids + self._shape.last_ids, len(texts))
        if len(left):
            np.add.at(counts, self._by_library(texts, left, place)[0], 1)
        return counts

    def _added(self, normalized: bool) -> AddedTokens:
        tokens = [t for t in self._spec["added_tokens"] if t["normalized"] == normalized]
        strings = Texts.of(token["content"] for token in tokens)
        if normalized:
            strings = self._normalize(strings)
        if len(set(strings.strings())) < len(tokens):
            raise NotByteBpe("two of its added tokens have the same normal form")
        return AddedTokens(tokens, strings, self._match_special_tokens)

    def _prepare(self, texts: Texts) -> tuple[Pieces, Indices]:
        """The pieces to scan, and the documents that are left to the library."""
        left = np.zeros(len(texts), np.bool_)
        pieces = self._raw_tokens.extract(Pieces.of(texts), left)
        pieces = replace(pieces, texts=self._normalize(pieces.texts))
        pieces = self._normal_tokens.extract(pieces, left)
        if self._shape.prefix_space:
            pieces = pieces.with_prefix_space()
        if self._exceptions:
            left[pieces.documents[self._exceptions.find(pieces.texts)[:, 0]]] = True
        return pieces.take(~left[pieces.documents]) if left.any() else pieces, np.flatnonzero(left)

    def _windows(self, pieces: Pieces) -> Iterator[PreTokens]:
        for words in scan(pieces.texts, self._shape.pattern, self._shape.rules):
            yield words
            advance(0)  # gives an interrupt its chance

    @contextmanager
    def _word_encoder(self) -> Iterator[WordEncoder]:
        """Lend an encoder with the words that it has learned. One that fails is not kept."""
        try:
            encoder = self._idle.pop()
        except IndexError:
            encoder = self._shape.word_encoder()
        yield encoder
        self._idle.append(encoder)

    @cached_property
    def _library(self) -> LibraryEncoder:
        return LibraryEncoder(self._spec, match_special_tokens=self._match_special_tokens)

    def _by_library(self, texts: Texts, which: Indices, place: Place | None) -> Encoded:
        def name(index: int) -> str:
            document = int(which[index])
            return place(document) if place else f"document {document + 1}"

        return self._library.encode(texts.take(which), name)

    def _wrapped(self, ids: NDArray[np.uint32], lengths: NDArray[np.int64]) -> Encoded:
        first, last = self._shape.first_ids, self._shape.last_ids
        if not first and not last:
            return ids, lengths
        ends = lengths.cumsum()
        places = np.repeat(np.c_[ends - lengths, ends], [len(first), len(last)], axis=1)
        ids = np.insert(ids, places.ravel(), np.tile(first + last, len(lengths)))
        return ids, lengths + len(first) + len(last)


def open_fast(
    spec: Spec, *, match_special_tokens: bool, add_special_tokens: bool
) -> FastEncoder | str:
    """An encoder for the content of a tokenizer.json, or the reason why there is none."""
    try:
        return FastEncoder(spec, match_special_tokens, add_special_tokens)
    except NotByteBpe as error:
        return error.reason
