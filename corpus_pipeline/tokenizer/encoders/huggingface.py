"""The adapter to Hugging Face `tokenizers`, whose versions 0.23 and 1.0 share almost no calls."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import add
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray
from pydantic_core import to_json

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.progress import advance
from corpus_pipeline.threads import Once
from corpus_pipeline.tokenizer.byte_alphabet import to_byte_level
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, SPACE
from corpus_pipeline.tokenizer.spec import Spec
from corpus_pipeline.units import show_bytes

VERSION: str = tokenizers.__version__
_OLD = VERSION.startswith("0.")
# Larger batches are no faster, and 0.23 holds over a hundred bytes for each token of one.
BATCH_BYTES = 1_000_000
BATCH_DOCUMENTS = 2_000
EXCERPTS, EXCERPT_BYTES = 4, 400  # of a batch, for checking another encoder

Place = Callable[[int], str] | None  # names a document of a batch in messages
Encoded = tuple[NDArray[np.uint32], NDArray[np.int64]]  # all ids, and how many each document has


def name_of(index: int, place: Place) -> str:
    return place(index) if place else f"document {index + 1}"


class _Failure(Exception):
    """`tokenizers` raised an error or panicked."""


def _guarded(call: Callable[..., Any], *arguments: Any, **options: bool) -> Any:
    try:
        return call(*arguments, **options)
    except (MemoryError, InputError):
        raise
    except BaseException as error:
        # A Rust panic is no Exception, and its class cannot be imported.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise _Failure(" ".join(str(error).split())[:300].rstrip(".")) from None
        raise


def _loading(name: str, load: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return _guarded(load, *arguments)
    except _Failure as failure:
        # Its position counts in our copy of the text, so it would mislead.
        problem = str(failure).split(" at line ")[0]
        raise InputError(f"{name}: tokenizers {VERSION} cannot load it: {problem}.") from None


def _parsed(spec: Spec) -> Any:
    text = to_json(spec | {"truncation": None, "padding": None})  # five times as fast as `json`
    return tokenizers.Tokenizer.from_str(text.decode())


def _would_compile(spec: Spec, find_merges: Callable[[], object]) -> bool:
    """Whether a BPE model's merges are valid, and 1.0 compiles the steps around its alphabet."""
    model, vocab = spec["model"], spec["model"]["vocab"]
    if model.get("type") != "BPE":
        return False
    names = [*to_byte_level(bytes(range(256))), *BYTE_NAMES, SPACE, model.get("unk_token")]
    alphabet = dict.fromkeys(name for name in names if name in vocab)
    small = model | {"vocab": {name: i for i, name in enumerate(alphabet)}, "merges": []}

    try:
        _guarded(lambda: _parsed(spec | {"added_tokens": [], "model": small}).compile())
        _guarded(find_merges)
    except _Failure:
        return False
    return True


def merge_ids(model: Spec) -> NDArray[np.int64]:
    """Return a row (left id, right id, merged id) for each merge, running no Python for each."""
    merges, id_of = model["merges"], model["vocab"].__getitem__
    as_text = bool(merges) and isinstance(merges[0], str)
    halves = " ".join(merges).split(" ") if as_text else list(chain.from_iterable(merges))
    if len(halves) != 2 * len(merges):
        raise ValueError("a merge is not a pair")
    columns = halves[::2], halves[1::2], map(add, halves[::2], halves[1::2])
    return np.column_stack([np.fromiter(map(id_of, names), np.int64) for names in columns])


class HuggingFaceEncoder:
    """Encodes in batches on the threads of `tokenizers`. Messages call the file `name`."""

    def __init__(
        self,
        spec: Spec,
        name: str = "the tokenizer",
        *,
        match_special_tokens: bool = False,
        add_special_tokens: bool = False,
        find_merges: Callable[[], object] | None = None,
    ) -> None:
        """`find_merges` is `merge_ids` on the spec's model, for a caller that keeps the result."""
        self._options = {"add_special_tokens": add_special_tokens}
        parsed = Once(partial(_loading, name, _parsed, spec))
        if _OLD:
            parsed().encode_special_tokens = not match_special_tokens
            self._tokenizer = parsed
            return
        self._options["encode_special_tokens"] = not match_special_tokens
        # Compiling takes most of the time, and needs no GIL. So it is waited for only if it may
        # refuse the file.
        self._tokenizer = Once(lambda: _loading(name, parsed().compile))
        self._tokenizer.start()
        if _would_compile(spec, find_merges or partial(merge_ids, spec["model"])):
            parsed()
        else:
            self._tokenizer()

    def batches(self, texts: Texts, place: Place = None) -> Iterator[Encoded]:
        """Yield the ids and lengths of about a megabyte of documents at a time, in order."""
        ends, first = np.cumsum(texts.sizes), 0
        while first < len(texts):
            fitting = int(np.searchsorted(ends, ends[first] + BATCH_BYTES))
            last = min(fitting, first + BATCH_DOCUMENTS)
            documents = texts.take(slice(first, last)).strings()
            try:
                encoded = _guarded(self._encode, documents)
            except _Failure as failure:
                self._locate_failure(documents, first, place)
                raise InputError(f"tokenizers {VERSION} fails on a batch: {failure}.") from None
            yield encoded
            advance(0)  # lets an interrupt stop the work
            first = last

    def encode(self, texts: Texts, place: Place = None) -> Encoded:
        nothing = np.empty(0, np.uint32), np.empty(0, np.int64)
        ids, lengths = zip(nothing, *self.batches(texts, place), strict=True)
        return np.concatenate(ids), np.concatenate(lengths)

    def encode_string(self, text: str) -> list[int]:
        try:
            ids: list[int] = _guarded(self._tokenizer().encode, text, **self._options).ids
        except _Failure:  # this says why
            ids = self.encode(Texts.of([text]), lambda _: "the text")[0].tolist()
        return ids

    def count(self, counts: NDArray[np.int64], texts: Texts, place: Place) -> None:
        for ids, _ in self.batches(texts, place):
            counts += np.bincount(ids, minlength=len(counts))

    def total(self, texts: Texts, place: Place = None) -> int:
        return sum(len(ids) for ids, _ in self.batches(texts, place))

    def without_template(self) -> "HuggingFaceEncoder":
        """Return an encoder that shares the loaded tokenizer, and adds no special tokens."""
        plain = copy.copy(self)
        plain._options = self._options | {"add_special_tokens": False}
        return plain

    def check(self, encode: Callable[[Texts], Encoded], texts: Texts, place: Place) -> None:
        """Compare another encoder's ids on a few documents' beginnings, from first to last."""
        which = np.linspace(0, len(texts) - 1, min(EXCERPTS, len(texts))).astype(np.int64)
        heads = texts.take(which).heads(EXCERPT_BYTES)
        expected = self.encode(heads, lambda index: name_of(int(which[index]), place))
        ours, theirs = (np.split(i, n.cumsum()[:-1]) for i, n in (encode(heads), expected))
        for index, head, one, other in zip(
            which.tolist(), heads.strings(), ours, theirs, strict=True
        ):
            if not np.array_equal(one, other):
                raise InputError(
                    f"{name_of(index, place)}: the compiled encoder and tokenizers {VERSION} "
                    f"produce different ids for {head!r}. "
                    "This is a bug in corpus-pipeline; please report it."
                )

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = False) -> str:
        try:
            text: str = _guarded(self._tokenizer().decode, ids, skip_special_tokens)
        except _Failure as failure:
            raise InputError(f"tokenizers {VERSION} cannot decode these ids: {failure}.") from None
        return text

    def _encode(self, documents: list[str]) -> Encoded:
        tokenizer = self._tokenizer()
        encode = tokenizer.encode_batch_fast if _OLD else tokenizer.encode_batch
        encodings = encode(documents, **self._options)
        lengths = np.fromiter(map(len, encodings), np.int64, len(encodings))
        total = int(lengths.sum())
        # An array for each document costs as much as a list of about a dozen ids.
        if _OLD or total < 12 * len(encodings):
            return np.fromiter(chain(*(e.ids for e in encodings)), np.uint32, total), lengths
        arrays = [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
        return np.concatenate(arrays, dtype=np.uint32, casting="unsafe"), lengths

    def _locate_failure(self, documents: list[str], first: int, place: Place) -> None:
        """A batch fails as a whole, so try its documents one at a time."""
        for index, document in enumerate(documents, first):
            try:
                _guarded(self._encode, [document])
            except _Failure as own:
                size = len(document.encode())
                remedy = (
                    "Shorten long documents with a truncate stage's max_document_bytes."
                    if size > 100_000
                    else "Remove the document, or use another tokenizer."
                )
                raise InputError(
                    f"{name_of(index, place)}: tokenizers {VERSION} "
                    f"fails on this document of {show_bytes(size)}, which begins "
                    f"{document[:30]!r}: {own}. {remedy}"
                ) from None
