"""Encoding with any tokenizer, by the fastest encoder that produces the reference's ids."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.threads import Once
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.dropped_bytes import DroppedBytes
from corpus_pipeline.tokenizer.encoders.huggingface import (
    Encoded,
    HuggingFaceEncoder,
    Place,
    merge_ids,
)
from corpus_pipeline.tokenizer.encoders.strings import id_arrays, map_batches, surrogate_error
from corpus_pipeline.tokenizer.files import sentencepiece_beside
from corpus_pipeline.tokenizer.plain_names import with_names_plain
from corpus_pipeline.tokenizer.spec import Spec, read_spec
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from corpus_pipeline.tokenizer.encoders.compiled import CachingEncoder

    Backend = CachingEncoder | HuggingFaceEncoder

log = logging.getLogger(__name__)

SHORT_CHARACTERS = 100_000


class Encoder:
    """Produces the ids of the installed Hugging Face `tokenizers`, without truncation or padding.

    `place(i)` names document `i` of a batch in messages. Threads may share an encoder.
    """

    def __init__(
        self,
        spec: Spec,
        name: str,
        sentencepiece_model: bytes | None = None,
        *,
        match_special_tokens: bool = False,
        add_special_tokens: bool = False,
    ) -> None:
        self._spec, self._sentencepiece = spec, sentencepiece_model
        self._options = match_special_tokens, add_special_tokens
        # The reference loads without the GIL, so that can go on while the kernels load.
        self._merges = Once(partial(merge_ids, spec["model"]))
        self._reference = Once(
            partial(_open_reference, spec, name, sentencepiece_model, self._merges, *self._options)
        )
        self._reference.start()
        with self._prefer_reference_error():
            self.vocabulary = Vocabulary(spec)
        self.batch_numbers = count(1)
        self._backend = Once(self._choose)
        self._dropped = DroppedBytes(
            spec,
            self.vocabulary,
            lambda probe: Encoder(probe, name, match_special_tokens=match_special_tokens).encode,
        )
        if add_special_tokens:
            self._check_post_processor(name)

    @property
    def reference(self) -> HuggingFaceEncoder:
        """The authority on ids. It loads no kernel, which suits a short text."""
        return self._reference()

    def encode(self, texts: Texts, place: Place = None) -> Encoded:
        """Return all the documents' ids end to end, and how many each has."""
        self._check(texts, place)
        return self._backend().encode(texts, place)

    def count(self, texts: Texts, place: Place = None) -> NDArray[np.int64]:
        """Return how often each id occurs."""
        self._check(texts, place)
        counts = np.zeros(self.vocabulary.size, np.int64)
        self._backend().count(counts, texts, place)
        return counts

    def dropped_bytes(self, texts: Texts) -> NDArray[np.int64]:
        """Return how many bytes of each document get no token at all, not even the unknown one."""
        return self._dropped.measure(texts)

    def encode_string(self, text: str) -> list[int]:
        """Encode one text. A short one goes to the reference, which is quicker to call."""
        if not isinstance(text, str):
            raise TypeError(f"the text must be a str, not {type(text).__name__}.")
        try:
            if len(text) < SHORT_CHARACTERS:
                return self.reference.encode_string(text)
            ids: list[int] = self.encode(Texts.of([text]), lambda _: "the text")[0].tolist()
            return ids
        except UnicodeEncodeError as error:
            raise surrogate_error("the text", error) from None

    def encode_strings(self, strings: Iterable[str]) -> list[NDArray[np.uint32]]:
        """Return each string's ids, working on all cores."""
        return id_arrays(map_batches(self.encode, strings))

    def count_strings(self, strings: Iterable[str]) -> int:
        """Return the number of tokens in all the strings, on all cores and in bounded memory."""

        def total(texts: Texts, place: Place) -> int:
            self._check(texts, place)
            return self._backend().total(texts, place)

        return sum(map_batches(total, strings))

    def decode(self, ids: Sequence[int] | NDArray[Any], skip_special_tokens: bool = False) -> str:
        listed = ids.astype(np.int64).tolist() if isinstance(ids, np.ndarray) else ids
        # `tokenizers` would silently skip an id that it does not know.
        for i in (min(listed, default=0), max(listed, default=0)):
            if not 0 <= i < self.vocabulary.size:
                raise InputError(
                    f"id {i} is not in this tokenizer, whose ids run from 0 to "
                    f"{self.vocabulary.size - 1}. Use the tokenizer that made these ids."
                )
        text = self.reference.decode(listed, skip_special_tokens)
        if "\ufffd" not in text:
            return text
        replaced = self.vocabulary.with_stray_bytes_replaced(listed, skip_special_tokens)
        return self.reference.decode(replaced, skip_special_tokens)

    @contextmanager
    def _prefer_reference_error(self) -> Iterator[None]:
        """Our code assumes a valid file. If it is invalid, the reference's message says why."""
        try:
            yield
        except Exception:
            self._reference()
            raise

    def _check_post_processor(self, name: str) -> None:
        highest = self.reference.encode(Texts.of([""]))[0].max(initial=0)
        if highest >= self.vocabulary.size:
            raise InputError(
                f"{name}: its post_processor adds id {highest}, which is not in its vocabulary. "
                "Fix the file, or do not add special tokens."
            )

    def _check(self, texts: Texts, place: Place) -> None:
        """Compare our encoder with the reference on the first batch, and then now and again."""
        backend = self._backend()
        if backend is not self.reference and len(texts) and next(self.batch_numbers) % 64 == 1:
            self.reference.check(backend.encode, texts, place)

    def _choose(self) -> Backend:
        name = f"a tokenizer of {self.vocabulary.size:,} tokens"
        try:
            with self._prefer_reference_error():
                backend = self._caching_encoder()
        except NotByteBpe as error:
            authority = "sentencepiece" if self._sentencepiece else "Hugging Face tokenizers"
            log.info(
                "%s encodes whole documents with %s, because %s", name, authority, error.reason
            )
            return self.reference
        log.debug("%s encodes with the %s encoder", name, backend.kind)
        return backend

    def _caching_encoder(self) -> CachingEncoder:
        from corpus_pipeline.tokenizer.encoders.compiled import CompiledEncoder

        spec = self._spec
        if self._sentencepiece:
            from corpus_pipeline.tokenizer.encoders.sentencepiece import spec_for_compiling

            spec = spec_for_compiling(spec, self._sentencepiece, self._options[0])
        elif spec["model"]["type"] in ("WordPiece", "Unigram"):
            from corpus_pipeline.tokenizer.encoders.word_by_word import WordByWordEncoder

            return WordByWordEncoder(spec, self._reference, *self._options)
        else:
            spec = spec | {"model": spec["model"] | {"find_merges": self._merges}}
        return CompiledEncoder(spec, self._reference, *self._options)


def _open_reference(
    spec: Spec, name: str, model: bytes | None, merges: Callable[[], object], match: bool, add: bool
) -> HuggingFaceEncoder:
    options = {"match_special_tokens": match, "add_special_tokens": add}
    if model is not None:
        from corpus_pipeline.tokenizer.encoders.sentencepiece import SentencePieceEncoder

        return SentencePieceEncoder(spec, name, model, **options)
    return HuggingFaceEncoder(with_names_plain(spec), name, find_merges=merges, **options)


def open_encoder(
    file: Path, *, match_special_tokens: bool = False, add_special_tokens: bool = False
) -> Encoder:
    """Return the encoder for a tokenizer.json. A process loads it once, unless the file changes.

    The checks against the reference start again with each call, so that every run makes them.
    """
    beside, match, add = sentencepiece_beside(file), match_special_tokens, add_special_tokens

    def load() -> Encoder:
        source = read_spec(file), str(beside or file), beside.read_bytes() if beside else None
        return Encoder(*source, match_special_tokens=match, add_special_tokens=add)

    encoder = _shared(file, (match, add), load)
    encoder.batch_numbers = count(1)
    return encoder


def keep_open(encoder: Encoder, file: Path) -> None:
    """Let `open_encoder` return this encoder for the file to which its spec was just written."""
    _shared(file, (False, False), lambda: encoder)


def _shared(file: Path, options: tuple[bool, bool], load: Callable[[], Encoder]) -> Encoder:
    """A file is known by its inode and content, since a stage's folder moves when it is done."""
    files = filter(None, (file, sentencepiece_beside(file)))
    digests = (_digest(path.absolute(), _stamp(path)) for path in files)
    slot = _slot(file.stat().st_ino, *digests, options)
    return slot.setdefault(None, Once(load))()


@lru_cache(maxsize=8)
def _slot(*key: object) -> dict[None, Once[Encoder]]:
    return {}


def _stamp(file: Path) -> object:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=64)
def _digest(file: Path, stamp: object) -> bytes:
    return xxh3_128_digest(file.read_bytes())
