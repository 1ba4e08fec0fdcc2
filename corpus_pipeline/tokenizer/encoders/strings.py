"""Work on an iterable of Python strings in batches, on all cores."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.machine import usable_cores
from corpus_pipeline.threads import Once, map_on_threads
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, Place

Result = TypeVar("Result")
Ids = NDArray[np.uint32]

# Batches start small, so that a short list is spread over the cores, and grow up to fourfold, so
# that a long one needs little Python.
BATCH_CHARACTERS = 500_000
_cores = cache(usable_cores)  # it reads several files
_CHARACTERS_PER_STRING = 8  # what an empty string counts as, so that a batch of them ends too


class _Batch(NamedTuple):
    strings: list[str]
    characters: int
    first: int  # the index of the first string in the whole iterable


@Once
def _converter() -> Callable[[Sequence[str], int], Texts]:
    from corpus_pipeline.tokenizer.encoders.utf8 import to_texts

    return to_texts


def map_batches(work: Callable[[Texts, Place], Result], strings: Iterable[str]) -> Iterator[Result]:
    """Yield the result for each batch, in order.

    Only the calling thread reads the iterable, and it stays two batches a core ahead at most.
    """
    to_texts = _converter()

    def run(batch: _Batch) -> Result:
        try:
            texts = to_texts(batch.strings, batch.characters)
        except UnicodeEncodeError as error:
            index = batch.first + batch.strings.index(error.object)
            raise surrogate_error(f"texts[{index}]", error) from None
        return work(texts, lambda index: f"texts[{batch.first + index}]")

    cores = _cores()
    return map_on_threads(run, _batches(strings, cores), cores)


def surrogate_error(name: str, error: UnicodeEncodeError) -> InputError:
    return InputError(
        f"{name} has the lone surrogate {error.object[error.start]!r} at index {error.start}, "
        "which is not text. Replace it, as with text.encode(errors='replace').decode()."
    )


def _batches(strings: Iterable[str], cores: int) -> Iterator[_Batch]:
    """A batch grows by steps that at most double it, so that no Python code runs for each item."""
    if isinstance(strings, str | bytes):
        raise TypeError("texts must be an iterable of strings. Put a single text in a list.")
    if isinstance(strings, Mapping):
        raise TypeError("texts must be strings, not a mapping. Pass its column, as batch['text'].")
    items, first, total = iter(strings), 0, 0
    while batch := list(islice(items, 1)):
        size = _size(batch, first)
        wanted = min(BATCH_CHARACTERS + total // (8 * cores), 4 * BATCH_CHARACTERS)
        while size < wanted:
            likely_to_fit = (wanted - size) * len(batch) // size
            if not (more := list(islice(items, min(likely_to_fit + 1, len(batch))))):
                break
            size += _size(more, first + len(batch))
            batch += more
        yield _Batch(batch, size, first)
        first, total = first + len(batch), total + size


def _size(items: list[Any], first: int) -> int:
    """Count characters. This is also the check of types that `to_texts` relies on."""
    try:
        return sum(map(str.__len__, items)) + _CHARACTERS_PER_STRING * len(items)
    except TypeError:
        index, item = next(pair for pair in enumerate(items, first) if not isinstance(pair[1], str))
        raise TypeError(f"texts[{index}] must be a str, not {type(item).__name__}.") from None


def id_arrays(batches: Iterable[Encoded]) -> list[Ids]:
    """Return each text's ids, as a view into its batch's array."""
    return [
        ids[start:end]
        for ids, lengths in batches
        for start, end in pairwise([0, *lengths.cumsum().tolist()])
    ]
