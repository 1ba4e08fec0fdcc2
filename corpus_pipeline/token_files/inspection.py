"""What `inspect` says about token datasets, as JSON values.

Several files count as one dataset, end to end. Only their indexes and the chosen sequences are
read, unless ids are checked against a vocabulary's size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline import progress
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.token_files.formats.id_types import TokenFormat
from corpus_pipeline.token_files.reader import TokenDataset, open_tokens
from corpus_pipeline.token_files.scanning import blocks, invalid_ids, locate

LISTED_POSITIONS = 1000
_UNFINISHED_CHARS = 16  # a decoder may spell the end of a text otherwise once more ids follow


@dataclass(frozen=True)
class View:
    """Which sequences to show, and how much of each."""

    start_index: int
    num_samples: int
    max_token_ids: int
    max_text_chars: int
    eod_token_id: int | None
    decode: Callable[[NDArray[Any]], str] | None


def describe(files: Sequence[Path], format: TokenFormat | None, view: View) -> dict[str, Any]:
    facts, samples, first = [], [], 0
    for file in files:
        dataset = open_tokens(file, format)
        dataset.check()
        facts.append(_facts(dataset))
        start = view.start_index - first
        for number in range(max(start, 0), min(start + view.num_samples, len(dataset))):
            samples.append({"index": first + number, **_sample(dataset, number, view)})
        first += len(dataset)
    if view.start_index and view.start_index >= first:
        known = (
            f"the sequences are numbered 0 to {first - 1}" if first else "there are no sequences"
        )
        raise ConfigError(f"--start-index is {view.start_index}, but {known}.")
    return {**_summed(facts), "samples": samples}


def _facts(dataset: TokenDataset) -> dict[str, Any]:
    return {
        "format": dataset.format,
        "dtype": dataset.ids.dtype.name,
        "multimodal": dataset.modes is not None,
        "sequences": len(dataset),
        "documents": dataset.documents,
        "tokens": len(dataset.ids),
        "extremes": [int(dataset.lengths.min()), int(dataset.lengths.max())] if dataset else [],
    }


def _summed(facts: list[dict[str, Any]]) -> dict[str, Any]:
    column = {key: [each[key] for each in facts] for key in facts[0]}
    sequences, tokens = sum(column["sequences"]), sum(column["tokens"])
    extremes = [length for pair in column["extremes"] for length in pair]
    return {
        "format": ", ".join(sorted(set(column["format"]))),
        "files": len(facts),
        "dtype": ", ".join(sorted(set(column["dtype"]))),
        "multimodal": any(column["multimodal"]),
        "sequences": sequences,
        "documents": None if None in column["documents"] else sum(column["documents"]),
        "tokens": tokens,
        "min_length": min(extremes, default=None),
        "max_length": max(extremes, default=None),
        "mean_length": tokens / sequences if sequences else None,
    }


def _sample(dataset: TokenDataset, number: int, view: View) -> dict[str, Any]:
    ids = dataset[number]
    shown = [_json_number(value) for value in ids[: view.max_token_ids].tolist()]
    sample: dict[str, Any] = {"length": len(ids), "ids": shown}
    if dataset.modes is not None:
        sample["mode"] = int(dataset.modes[number])
    if view.eod_token_id is not None:
        sample["eod_count"], sample["eod_positions"] = _positions(ids, view.eod_token_id)
    if view.decode:
        try:
            text = _decode_head(ids, view.decode, view.max_text_chars)
        except InputError as error:
            raise InputError(f"{dataset.path}: sequence {number}: {error}") from None
        sample["text"] = text[: view.max_text_chars]
        sample["text_is_cut"] = len(text) > view.max_text_chars
    return sample


def _json_number(value: float) -> float | None:
    """Megatron can store floats, and JSON has no NaN."""
    return value if math.isfinite(value) else None


def _positions(ids: NDArray[Any], token_id: int) -> tuple[int, list[int]]:
    """How often an id occurs, and the first places where it does."""
    count = 0
    listed: list[int] = []
    for first, block in blocks(ids):
        found = np.flatnonzero(block == token_id)
        count += len(found)
        listed += (first + found[: LISTED_POSITIONS - len(listed)]).tolist()
    return count, listed


def _decode_head(ids: NDArray[Any], decode: Callable[[NDArray[Any]], str], chars: int) -> str:
    """All the text, or more than `chars` of it: a sequence can be a whole file of many GB."""
    if ids.dtype.kind == "f":
        raise InputError(f"it holds {ids.dtype} values, not ids. Leave out --tokenizer.")
    taken = chars + _UNFINISHED_CHARS
    while len(text := decode(ids[:taken])) <= chars + _UNFINISHED_CHARS and taken < len(ids):
        taken *= 2
    return text


def check_ids(files: Sequence[Path], format: TokenFormat | None, vocab_size: int) -> dict[str, Any]:
    """Read every id, and count those that such a vocabulary lacks."""
    outside, first_outside, highest = 0, None, []
    for dataset, first, ids in _all_blocks(files, format):
        highest.append(ids.max().item())
        if ids.dtype.kind == "f" or ids.min() < 0 or highest[-1] >= vocab_size:
            wrong = invalid_ids(ids, vocab_size)
            outside += len(wrong)
            if len(wrong) and first_outside is None:
                sequence, position = locate(dataset.lengths, first + int(wrong[0]))
                first_outside = {
                    "file": dataset.path.name,
                    "sequence": sequence,
                    "position": position,
                    "id": _json_number(ids[wrong[0]].item()),
                }
        progress.advance(ids.nbytes)
    return {
        "vocab_size": vocab_size,
        "max_id": max(filter(math.isfinite, highest), default=None),
        "ids_fit": not outside,
        "ids_outside": outside,
        "first_outside": first_outside,
    }


def _all_blocks(
    files: Sequence[Path], format: TokenFormat | None
) -> Iterator[tuple[TokenDataset, int, NDArray[Any]]]:
    for file in files:
        dataset = open_tokens(file, format)
        for first, ids in blocks(dataset.ids):
            yield dataset, first, ids
