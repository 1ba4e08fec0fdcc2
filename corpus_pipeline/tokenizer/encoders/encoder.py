"""Encoding with any tokenizer.json: by the compiled encoder where it can, else by the library."""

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
from corpus_pipeline.tokenizer.encoders.huggingface import VERSION, Encoded, LibraryEncoder, Place
from corpus_pipeline.tokenizer.formats.files import sentencepiece_beside
from corpus_pipeline.tokenizer.spec import Spec, read_spec
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from corpus_pipeline.tokenizer.encoders.compiled import FastEncoder

log = logging.getLogger(__name__)

EXCERPTS = 4
EXCERPT_BYTES = 400

_opening = threading.Lock()


class Encoder:
    """Gives the ids of the installed library, without stored truncation or padding.

    `place(i)` names document `i` of a batch in messages. Safe to share between threads.
    """

    def __init__(self, file: Path, *, match_special_tokens: bool, add_special_tokens: bool) -> None:
        self._options = {
            "match_special_tokens": match_special_tokens,
            "add_special_tokens": add_special_tokens,
        }
        spec, model = read_spec(file), sentencepiece_beside(file)
        # The library loads without the GIL, so that can go on while the kernels load.
        loader = ThreadPoolExecutor(1)
        self._loading = loader.submit(_open_library, file, model, spec, self._options)
        loader.shutdown(wait=False)
        with self._library_judges_first():
            self.vocabulary = Vocabulary(spec)
        self._batches = count(1)
        self._choosing = threading.Lock()
        self._fast: FastEncoder | None = None
        self._undecided = None if model else spec
        if model:
            log.debug(
                "a SentencePiece model encodes with sentencepiece, because only that is exact"
            )
        if add_special_tokens:
            self._check_frame(file)

    @property
    def library(self) -> LibraryEncoder:
        """Encodes without loading any kernel, which suits a short text."""
        return self._loading.result()

    def encode(self, texts: Texts, place: Place | None = None) -> Encoded:
        """All the documents' ids end to end, and how many each has."""
        if fast := self._checked_fast(texts, place):
            return fast.encode(texts, place)
        return self.library.encode(texts, place)

    def count(self, texts: Texts, place: Place | None = None) -> NDArray[np.int64]:
        """How often each id occurs."""
        if fast := self._checked_fast(texts, place):
            return fast.count(texts, place)
        counts = np.zeros(self.vocabulary.size, np.int64)
        for ids, _ in self.library.batches(texts, place):
            counts += np.bincount(ids, minlength=len(counts))
        return counts

    def decode(self, ids: Sequence[int] | NDArray[Any], skip_special_tokens: bool = False) -> str:
        listed = ids.astype(np.int64).tolist() if isinstance(ids, np.ndarray) else ids
        # The library would pass over an id that it does not know in silence.
        for i in (min(listed, default=0), max(listed, default=0)):
            if not 0 <= i < self.vocabulary.size:
                raise InputError(
                    f"id {i} is not in this tokenizer, whose ids run from 0 to "
                    f"{self.vocabulary.size - 1}. Use the tokenizer that made these ids."
                )
        return self.library.decode(listed, skip_special_tokens)

    @contextmanager
    def _library_judges_first(self) -> Iterator[None]:
        """Our code takes the file to be sound. If it is not, the library's message says why."""
        try:
            yield
        except Exception:
            self._loading.result()
            raise

    def _check_frame(self, file: Path) -> None:
        highest = self.library.encode(Texts.of([""]))[0].max(initial=0)
        if highest >= self.vocabulary.size:
            raise InputError(
                f"{file}: its post_processor adds id {highest}, which is not in its vocabulary. "
                "Mend the file, or do not add special tokens."
            )

    def _checked_fast(self, texts: Texts, place: Place | None) -> FastEncoder | None:
        """The compiled encoder, if there is one, held to the library on batches 1, 2, 4, 8..."""
        with self._choosing, self._library_judges_first():
            if self._undecided:
                self._fast = _open_fast(self._undecided, self.vocabulary.size, self._options)
                self._undecided = None
        if self._fast and len(texts) and next(self._batches).bit_count() == 1:
            _cross_check(self._fast, self.library, texts, place)
        return self._fast


def _open_library(
    file: Path, model: Path | None, spec: Spec, options: dict[str, bool]
) -> LibraryEncoder:
    if model is None:
        return LibraryEncoder(spec, str(file), **options)
    from corpus_pipeline.tokenizer.formats.sentencepiece_model import SentencePieceEncoder

    return SentencePieceEncoder(spec, model, match_special_tokens=options["match_special_tokens"])


def _open_fast(spec: Spec, size: int, options: dict[str, bool]) -> FastEncoder | None:
    from corpus_pipeline.tokenizer.encoders.compiled import open_fast

    fast = open_fast(spec, **options)
    name = f"a tokenizer of {size:,} tokens"
    if isinstance(fast, str):
        log.info("%s encodes with the tokenizers library %s, because %s", name, VERSION, fast)
        return None
    log.debug("%s encodes with the compiled encoder, because it is a known byte-level BPE", name)
    return fast


def _cross_check(
    fast: FastEncoder, library: LibraryEncoder, texts: Texts, place: Place | None
) -> None:
    for index in sorted({step * (len(texts) - 1) // (EXCERPTS - 1) for step in range(EXCERPTS)}):
        whole = texts.take(slice(index, index + 1))
        head = Texts(whole.data, whole.starts, whole.starts + whole.head_sizes(EXCERPT_BYTES))
        if not np.array_equal(fast.encode(head)[0], library.encode(head)[0]):
            raise InputError(
                f"{place(index) if place else f'document {index + 1}'}: the compiled encoder and "
                f"tokenizers {VERSION} give different ids for {head.strings()[0]!r}. "
                "This is a fault in corpus-pipeline; please report it."
            )


def open_encoder(
    file: Path, *, match_special_tokens: bool = False, add_special_tokens: bool = False
) -> Encoder:
    """The encoder for a tokenizer.json. A process loads it once, unless the file changes."""
    status = file.stat()
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    with _opening:
        return _open(file.absolute(), stamp, match_special_tokens, add_special_tokens)


@lru_cache(maxsize=8)
def _open(file: Path, stamp: object, match: bool, add: bool) -> Encoder:
    return Encoder(file, match_special_tokens=match, add_special_tokens=add)
