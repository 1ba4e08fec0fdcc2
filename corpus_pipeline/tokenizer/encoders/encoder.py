"""Encoding with any tokenizer: by the compiled encoder where possible, else by the reference."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, HuggingFaceEncoder, Place
from corpus_pipeline.tokenizer.formats.files import sentencepiece_beside
from corpus_pipeline.tokenizer.spec import Spec, read_spec
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from corpus_pipeline.tokenizer.encoders.compiled import CompiledEncoder

log = logging.getLogger(__name__)

_opening = threading.Lock()


class Encoder:
    """Produces the ids of the installed Hugging Face `tokenizers`, without truncation or padding.

    `place(i)` names document `i` of a batch in messages. Threads may share an encoder.
    """

    def __init__(self, file: Path, **options: bool) -> None:
        self._options = options
        spec, model = read_spec(file), sentencepiece_beside(file)
        # The reference loads without the GIL, so that can go on while the kernels load.
        loader = ThreadPoolExecutor(1)
        self._loading = loader.submit(_open_reference, file, model, spec, options)
        loader.shutdown(wait=False)
        with self._prefer_reference_error():
            self.vocabulary = Vocabulary(spec)
        self.batch_numbers = count(1)
        self._choosing = threading.Lock()
        self._compiled: CompiledEncoder | None = None
        self._undecided = None if model else spec
        if options["add_special_tokens"]:
            self._check_post_processor(file)

    @property
    def reference(self) -> HuggingFaceEncoder:
        """The authority on ids. It loads no kernel, which suits a short text."""
        return self._loading.result()

    library = reference

    def encode(self, texts: Texts, place: Place = None) -> Encoded:
        """Return all the documents' ids end to end, and how many each has."""
        return self._backend(texts, place).encode(texts, place)

    def count(self, texts: Texts, place: Place = None) -> NDArray[np.int64]:
        """Return how often each id occurs."""
        counts = np.zeros(self.vocabulary.size, np.int64)
        self._backend(texts, place).count(texts, counts, place)
        return counts

    def decode(self, ids: Sequence[int] | NDArray[Any], skip_special_tokens: bool = False) -> str:
        listed = ids.astype(np.int64).tolist() if isinstance(ids, np.ndarray) else ids
        # `tokenizers` would silently skip an id that it does not know.
        for i in (min(listed, default=0), max(listed, default=0)):
            if not 0 <= i < self.vocabulary.size:
                raise InputError(
                    f"id {i} is not in this tokenizer, whose ids run from 0 to "
                    f"{self.vocabulary.size - 1}. Use the tokenizer that made these ids."
                )
        return self.reference.decode(listed, skip_special_tokens)

    @contextmanager
    def _prefer_reference_error(self) -> Iterator[None]:
        """Our code assumes a valid file. If it is invalid, the reference's message says why."""
        try:
            yield
        except Exception:
            self._loading.result()
            raise

    def _check_post_processor(self, file: Path) -> None:
        highest = self.reference.encode(Texts.of([""]))[0].max(initial=0)
        if highest >= self.vocabulary.size:
            raise InputError(
                f"{file}: its post_processor adds id {highest}, which is not in its vocabulary. "
                "Fix the file, or do not add special tokens."
            )

    def _backend(self, texts: Texts, place: Place) -> CompiledEncoder | HuggingFaceEncoder:
        """Choose who encodes. Kernels are checked against the reference on batches 1, 2, 4, 8..."""
        with self._choosing, self._prefer_reference_error():
            if self._undecided:
                self._compiled = self._open_compiled(self._undecided)
                self._undecided = None
        if self._compiled and len(texts) and next(self.batch_numbers).bit_count() == 1:
            self.reference.check(self._compiled.encode, texts, place)
        return self._compiled or self.reference

    def _open_compiled(self, spec: Spec) -> CompiledEncoder | None:
        from corpus_pipeline.tokenizer.encoders.compiled import CompiledEncoder

        try:
            return CompiledEncoder(spec, **self._options)
        except NotByteBpe as error:
            name = f"a tokenizer of {self.vocabulary.size:,} tokens"
            log.info("%s encodes with Hugging Face tokenizers, because %s", name, error.reason)
            return None


def _open_reference(
    file: Path, model: Path | None, spec: Spec, options: dict[str, bool]
) -> HuggingFaceEncoder:
    if model is None:
        return HuggingFaceEncoder(spec, str(file), **options)
    from corpus_pipeline.tokenizer.formats.sentencepiece_model import SentencePieceEncoder

    return SentencePieceEncoder(spec, model, match_special_tokens=options["match_special_tokens"])


def open_encoder(
    file: Path, *, match_special_tokens: bool = False, add_special_tokens: bool = False
) -> Encoder:
    """Return the encoder for a tokenizer.json. A process loads it once, unless the file changes.

    The checks against the reference start again with each call, so that every run makes them.
    """
    status = file.stat()
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    with _opening:
        encoder = _open(file.absolute(), stamp, match_special_tokens, add_special_tokens)
    encoder.batch_numbers = count(1)
    return encoder


@lru_cache(maxsize=8)
def _open(file: Path, stamp: object, match: bool, add: bool) -> Encoder:
    return Encoder(file, match_special_tokens=match, add_special_tokens=add)
