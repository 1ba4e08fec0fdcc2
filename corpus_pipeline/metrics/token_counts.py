"""How often each id occurs, in shards of text or in token files: tasks, and the sum of them."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.text_stats import text_stats
from corpus_pipeline.token_files.formats.id_types import TokenFormat
from corpus_pipeline.token_files.reader import open_tokens
from corpus_pipeline.token_files.scanning import blocks, misfits
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

MAX_IDS = 1 << 24  # with no tokenizer to say how many there are; a count for each takes 128 MiB
_TASK_TOKENS = 1 << 25
_COUNTS = "counts.npy"


class TextTask(NamedTuple):
    shard: Shard
    tokenizer: Path
    match_special_tokens: bool
    add_special_tokens: bool


class IdsTask(NamedTuple):
    file: Path
    format: TokenFormat | None
    tokens: range
    vocab_size: int | None


def count_text(task: TextTask, folder: Path) -> dict[str, int]:
    encoder = open_encoder(
        task.tokenizer,
        match_special_tokens=task.match_special_tokens,
        add_special_tokens=task.add_special_tokens,
    )
    texts = task.shard.texts()
    _save(folder, encoder.count(texts, lambda document: task.shard.origins().place(document)))
    characters, words = text_stats(texts)
    return {"characters": int(characters.sum()), "words": int(words.sum())}


def task_ranges(tokens: int) -> list[range]:
    return [range(tokens)[at : at + _TASK_TOKENS] for at in range(0, tokens, _TASK_TOKENS)]


def count_ids(task: IdsTask, folder: Path) -> None:
    dataset = open_tokens(task.file, task.format)
    counts = np.zeros(task.vocab_size or 0, np.int64)
    for first, ids in blocks(dataset.ids, task.tokens):
        if len(wrong := misfits(ids, task.vocab_size or MAX_IDS)):
            raise InputError(_misfit_message(task, first + wrong[0], ids[wrong[0]]))
        counts = _added(counts, np.bincount(ids.astype(np.intp)))
    _save(folder, counts)


def _misfit_message(task: IdsTask, position: int, value: float) -> str:
    if task.vocab_size is None:
        remedy = f"Without a tokenizer, ids from 0 to {MAX_IDS - 1:,} can be counted."
    else:
        remedy = (
            f"The tokenizer's ids end at {task.vocab_size - 1}. Use the one that made the file."
        )
    return f"{task.file}: token {position:,} is id {value}. {remedy}"


def _save(folder: Path, counts: NDArray[np.int64]) -> None:
    seen = np.flatnonzero(counts)
    np.save(folder / _COUNTS, np.stack([seen, counts[seen]]))


def _added(counts: NDArray[np.int64], more: NDArray[np.int64]) -> NDArray[np.int64]:
    shorter, longer = sorted((counts, more), key=len)
    longer[: len(shorter)] += shorter
    return longer


def sum_counts(folders: Iterable[Path], vocab_size: int | None) -> NDArray[np.int64]:
    """Add up tasks' counts. With no size given, the result ends at the highest id seen."""
    total = np.zeros(vocab_size or 0, np.int64)
    for folder in folders:
        seen, counts = np.load(folder / _COUNTS)
        if len(seen) and seen[-1] >= len(total):
            total = np.pad(total, (0, seen[-1] + 1 - len(total)))
        total[seen] += counts
    return total
