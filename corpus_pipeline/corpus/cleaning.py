"""Rewriting and filtering the documents of one shard, and finding duplicates across shards."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from corpus_pipeline.corpus.edits import Edit
from corpus_pipeline.corpus.normalize import normalize_texts
from corpus_pipeline.corpus.sampling import Sizes
from corpus_pipeline.corpus.shards import Corpus, Shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.corpus.user_regex import compile_regex, finditer_limited
from corpus_pipeline.errors import InputError
from corpus_pipeline.progress import advance

DOCUMENTS_PER_PASS = 20_000_000  # about 1.3 GB while their fingerprints are sorted


def rewrite(shard: Shard, form: str | None, strip_lines: bool, keep_matches: str | None) -> Edit:
    texts, counts = normalize_texts(shard.texts(), form), {}
    if strip_lines:
        stripped = ("\n".join(map(str.strip, text.split("\n"))) for text in texts.strings())
        before, texts = texts.sizes.sum(), Texts.of(stripped)
        counts["stripped_bytes"] = int(before - texts.sizes.sum())
    if keep_matches:
        before, texts = texts.sizes.sum(), _matches(keep_matches, texts, shard)
        counts["unmatched_bytes"] = int(before - texts.sizes.sum())
    return Edit(texts=texts, counts=counts)


def _matches(source: str, texts: Texts, shard: Shard) -> Texts:
    compiled, kept = compile_regex(source), []
    for index, view in enumerate(texts.views()):
        try:
            kept.append("".join([m[0] for m in finditer_limited(compiled, str(view, "utf-8"))]))
        except InputError as error:
            raise InputError(f"{shard.origins().place(index)}: {error}") from None
        advance(len(view))
    return Texts.of(kept)


def fingerprint(shard: Shard, folder: Path) -> None:
    """128 bits of each document's SHA-256: too many for two texts to share by chance."""
    heads = b"".join([hashlib.sha256(view).digest()[:16] for view in shard.texts().views()])
    np.save(folder / "fingerprints.npy", np.frombuffer(heads, "<u8").reshape(-1, 2))


def find_duplicates(folders: Sequence[Path], corpus: Corpus) -> list[Sizes]:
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


def drop_documents(min_bytes: int | None, duplicates: Sizes | None, shard: Shard) -> Edit:
    drop = {"too_short": shard.sizes() < min_bytes} if min_bytes else {}
    if duplicates is not None:
        drop["duplicate"] = np.bincount(duplicates, minlength=shard.documents) > 0
    return Edit(drop)
