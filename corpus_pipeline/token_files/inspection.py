"""What `inspect` says about token datasets, as JSON values.

Several files count as one dataset, end to end. Only their indexes and the chosen sequences are
read, unless ids are checked against a vocabulary's size.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline import progress
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.token_files.document_index import DocumentIndex, open_index
from corpus_pipeline.token_files.mapping import blocks, invalid_ids
from corpus_pipeline.token_files.reader import TokenDataset

LISTED_POSITIONS = 1000
_UNFINISHED_CHARS = 16  # a decoder may change the end of a text once more ids follow


class View(NamedTuple):
    """Which sequences to show, and how much of each."""

    start_index: int
    num_samples: int
    max_token_ids: int
    max_text_chars: int
    eod_token_id: int | None
    decode: Callable[[NDArray[Any]], str] | None
    unknown_id: int | None


def describe(datasets: Iterable[TokenDataset], view: View) -> dict[str, Any]:
    """Return the files' totals, and the sequences that `view` selects."""
    formats, dtypes, documents, extremes, samples = set(), set(), [], [], []
    sequences, tokens, multimodal = 0, 0, False
    for dataset in datasets:
        dataset.check()
        start = view.start_index - sequences
        shown = range(max(start, 0), min(start + view.num_samples, len(dataset)))
        index = open_index(dataset.path, dataset.tokens) if shown else None
        samples += [{"index": sequences + n, **_sample(dataset, index, n, view)} for n in shown]
        formats.add(dataset.format)
        dtypes.add(dataset.dtype.name)
        documents.append(dataset.documents)
        extremes += dataset.extreme_lengths()
        multimodal |= dataset.modes is not None
        sequences += len(dataset)
        tokens += dataset.tokens
    if view.start_index and view.start_index >= sequences:
        known = f"they are numbered 0 to {sequences - 1}" if sequences else "there are none"
        raise ConfigError(f"--start-index {view.start_index} is past the sequences: {known}.")
    return {
        "format": ", ".join(sorted(formats)),
        "files": len(documents),
        "dtype": ", ".join(sorted(dtypes)),
        "multimodal": multimodal,
        "sequences": sequences,
        "documents": None if None in documents else sum(filter(None, documents)),
        "tokens": tokens,
        "min_length": min(extremes, default=None),
        "max_length": max(extremes, default=None),
        "mean_length": tokens / sequences if sequences else None,
        "samples": samples,
    }


def _sample(
    dataset: TokenDataset, index: DocumentIndex | None, number: int, view: View
) -> dict[str, Any]:
    start, ids = dataset.sequence(number)
    shown = [_json_number(value) for value in ids[: view.max_token_ids].tolist()]
    sample: dict[str, Any] = {"length": len(ids), "ids": shown}
    if dataset.modes is not None:
        sample["mode"] = int(dataset.modes[number])
    if view.eod_token_id is not None:
        sample["eod_count"], sample["eod_positions"] = _positions(ids, view.eod_token_id)
    if view.unknown_id is not None:
        sample["unknown_count"] = _positions(ids, view.unknown_id)[0]
    if index:
        found = index.find(start, len(ids), LISTED_POSITIONS)
        sample["document_count"], sample["documents"] = found
    if view.decode:
        try:
            text = _decode_head(ids, view.decode, view.max_text_chars)
        except InputError as error:
            raise InputError(f"{dataset.path}: sequence {number}: {error}") from None
        sample["text"] = text[: view.max_text_chars]
        sample["text_is_cut"] = len(text) > view.max_text_chars
    return sample


def _json_number(value: float) -> float | None:
    """Replace NaN and infinity, which Megatron's float files can hold and JSON cannot."""
    return value if math.isfinite(value) else None


def _positions(ids: NDArray[Any], token_id: int) -> tuple[int, list[int]]:
    """Return how often an id occurs, and its first positions."""
    count = 0
    listed: list[int] = []
    for first, block in blocks(ids):
        found = np.flatnonzero(block == token_id)
        count += len(found)
        listed += (first + found[: LISTED_POSITIONS - len(listed)]).tolist()
    return count, listed


def _decode_head(ids: NDArray[Any], decode: Callable[[NDArray[Any]], str], chars: int) -> str:
    """Decode only a little over `chars` characters, since a sequence can be many GB long."""
    if ids.dtype.kind == "f":
        raise InputError(f"it holds {ids.dtype} values, not ids. Leave out --tokenizer.")
    taken = chars + _UNFINISHED_CHARS
    while len(text := decode(ids[:taken])) <= chars + _UNFINISHED_CHARS and taken < len(ids):
        taken *= 2
    return text


def check_ids(datasets: Iterable[TokenDataset], vocab_size: int) -> dict[str, Any]:
    """Read every id, and count those that lie outside a vocabulary of this size."""
    outside, first_outside, highest = 0, None, []
    for dataset, (first, ids) in ((d, block) for d in datasets for block in d.blocks()):
        highest.append(ids.max().item())
        outside += len(wrong := invalid_ids(ids, vocab_size))
        if len(wrong) and first_outside is None:
            sequence, position = dataset.locate(first + int(wrong[0]))
            place = {"file": dataset.path.name, "sequence": sequence, "position": position}
            first_outside = place | {"id": _json_number(ids[wrong[0]].item())}
        progress.advance(ids.nbytes)
    return {
        "vocab_size": vocab_size,
        "max_id": max(filter(math.isfinite, highest), default=None),
        "ids_fit": not outside,
        "ids_outside": outside,
        "first_outside": first_outside,
    }
