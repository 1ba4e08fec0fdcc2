"""Rewriting and filtering the documents of one shard, and finding duplicates across shards."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.normalize import normalize_texts
from corpus_pipeline.corpus.shards import Corpus, Origins, Shard, write_shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.corpus.user_regex import compile_regex, finditer_limited
from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_text
from corpus_pipeline.progress import advance

DOCUMENTS_PER_PASS = 20_000_000  # about 1.3 GB while their fingerprints are sorted


@dataclass(frozen=True)
class Rewriting:
    normalize: str | None
    strip_lines: bool
    keep_matches: str | None


def rewrite_shard(steps: Rewriting, shard: Shard, folder: Path) -> dict[str, Any]:
    texts, origins = normalize_texts(shard.texts(), steps.normalize), shard.origins()
    losses = {}
    if steps.strip_lines:
        before, texts = texts.sizes.sum(), Texts.of(map(_strip_lines, texts.strings()))
        losses["stripped_bytes"] = int(before - texts.sizes.sum())
    if steps.keep_matches:
        before, texts = texts.sizes.sum(), _matches(steps.keep_matches, texts, origins)
        losses["unmatched_bytes"] = int(before - texts.sizes.sum())
    return {"bytes": write_shard(folder / "text", texts, origins).bytes, "losses": losses}


def _strip_lines(text: str) -> str:
    return "\n".join([line.strip() for line in text.split("\n")])


def _matches(source: str, texts: Texts, origins: Origins) -> Texts:
    compiled, kept = compile_regex(source), []
    for index, view in enumerate(texts.views()):
        try:
            kept.append("".join([m[0] for m in finditer_limited(compiled, str(view, "utf-8"))]))
        except InputError as error:
            raise InputError(f"{origins.place(index)}: {error}") from None
        advance(len(view))
    return Texts.of(kept)


def fingerprint_shard(shard: Shard, folder: Path) -> None:
    """128 bits of each document's SHA-256: too many for two texts to share by chance."""
    heads = b"".join([hashlib.sha256(view).digest()[:16] for view in shard.texts().views()])
    np.save(folder / "fingerprints.npy", np.frombuffer(heads, "<u8").reshape(-1, 2))


def find_duplicates(folders: Sequence[Path], corpus: Corpus) -> list[NDArray[np.int64]]:
    """For each shard, the documents that repeat an earlier one.

    A large corpus takes several passes, each over a share of the fingerprints.
    """
    firsts = np.cumsum([0, *(shard.documents for shard in corpus.shards)])
    passes = -(-corpus.documents // DOCUMENTS_PER_PASS)
    repeats = [np.empty(0, np.int64)]
    for this_pass in range(passes):
        rows, places = [], []
        for folder, first in zip(folders, firsts, strict=False):
            fingerprints = np.load(folder / "fingerprints.npy")
            chosen = np.flatnonzero(fingerprints[:, 0] % passes == this_pass)
            rows.append(fingerprints[chosen])
            places.append(first + chosen)
        table = np.concatenate(rows)
        order = np.lexsort(table.T)  # stable, so the first of equals stays first
        table = table[order]
        repeats.append(np.concatenate(places)[order[1:][(table[1:] == table[:-1]).all(axis=1)]])
    positions = np.sort(np.concatenate(repeats))
    by_shard = np.split(positions, np.searchsorted(positions, firsts[1:-1]))
    return [found - first for found, first in zip(by_shard, firsts[:-1], strict=False)]


def filter_shard(min_bytes: int, task: tuple[Shard, Sequence[int]], folder: Path) -> dict[str, Any]:
    shard, duplicates = task
    sizes, origins = shard.sizes(), shard.origins()
    gone = sizes < min_bytes
    gone[np.asarray(duplicates, np.int64)] = True
    rows = [
        {
            "file": origins.names[origins.files[index]],
            "line": int(origins.lines[index]),
            "reason": "too_short" if sizes[index] < min_bytes else "duplicate",
        }
        for index in np.flatnonzero(gone)
    ]
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    write_text(folder / "dropped.jsonl", "".join(lines))
    shard.write_selection(folder / "kept.npy", np.flatnonzero(~gone), sizes[~gone])
    return {
        "kept": {"documents": len(sizes) - len(rows), "bytes": int(sizes[~gone].sum())},
        "dropped": Counter(row["reason"] for row in rows),
    }
