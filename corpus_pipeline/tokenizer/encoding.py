"""Encoding with any tokenizer.json: by the compiled encoder where it can, else by the library."""

import logging
import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.fast import open_fast
from corpus_pipeline.tokenizer.library import VERSION, Encoded, LibraryEncoder, Place
from corpus_pipeline.tokenizer.spec import read_spec
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

log = logging.getLogger(__name__)

EXCERPTS = 4
EXCERPT_BYTES = 400

_opening = threading.Lock()


class Encoder:
    """Gives the ids of the installed library, without stored truncation or padding.

    `place(i)` names document `i` of a batch in messages. Safe to share between threads.
    """

    def __init__(self, file: Path, *, match_special_tokens: bool, add_special_tokens: bool) -> None:
        options = {
            "match_special_tokens": match_special_tokens,
            "add_special_tokens": add_special_tokens,
        }
        spec = read_spec(file)
        self._library = LibraryEncoder(spec, str(file), **options)
        self.vocabulary = Vocabulary(spec)
        self._calls = count(1)
        fast = open_fast(spec, **options)
        if isinstance(fast, str):
            log.info("encoding with tokenizers %s, because %s", VERSION, fast)
        else:
            log.debug("encoding with the compiled encoder: a byte-level BPE with a known pattern")
        self._fast = None if isinstance(fast, str) else fast

    def encode(self, texts: Texts, place: Place | None = None) -> Encoded:
        """All the documents' ids end to end, and how many each has."""
        if self._fast is None:
            return self._library.encode(texts, place)
        self._cross_check(texts, place)
        return self._fast.encode(texts)

    def count(self, texts: Texts, place: Place | None = None) -> NDArray[np.int64]:
        """How often each id occurs."""
        counts = np.zeros(self.vocabulary.size, np.int64)
        if self._fast is None:
            for ids, _ in self._library.batches(texts, place):
                counts += np.bincount(ids, minlength=len(counts))
        else:
            self._cross_check(texts, place)
            counts += self._fast.count(texts)
        return counts

    def decode(self, ids: Sequence[int] | NDArray[Any], skip_special_tokens: bool = False) -> str:
        return decode(self._library, self.vocabulary, ids, skip_special_tokens)

    def _cross_check(self, texts: Texts, place: Place | None) -> None:
        """Hold the compiled encoder to the library on batches 1, 2, 4, 8 and so on."""
        if self._fast is None or not len(texts) or next(self._calls).bit_count() > 1:
            return
        chosen = np.unique(np.linspace(0, len(texts) - 1, EXCERPTS).astype(np.int64))
        for index in chosen.tolist():
            name = place(index) if place else f"document {index + 1}"
            whole = texts.take(slice(index, index + 1))
            head = Texts(whole.data, whole.starts, whole.starts + whole.head_sizes(EXCERPT_BYTES))
            expected, _ = self._library.encode(head, [name].__getitem__)
            if not np.array_equal(self._fast.encode(head)[0], expected):
                raise InputError(
                    f"{name}: the compiled encoder and tokenizers {VERSION} give different ids for "
                    f"{head.strings()[0]!r}. This is a fault in corpus-pipeline; please report it."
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


def decode(
    library: LibraryEncoder,
    vocabulary: Vocabulary,
    ids: Sequence[int] | NDArray[Any],
    skip_special_tokens: bool,
) -> str:
    """The library would pass over an id that it does not know in silence."""
    listed = ids.astype(np.int64).tolist() if isinstance(ids, np.ndarray) else ids
    for i in (min(listed, default=0), max(listed, default=0)):
        if not 0 <= i < vocabulary.size:
            raise InputError(
                f"id {i} is not in this tokenizer, whose ids run from 0 to {vocabulary.size - 1}. "
                "Use the tokenizer that made these ids."
            )
    return library.decode(listed, skip_special_tokens)
