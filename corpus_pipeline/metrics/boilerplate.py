"""Tokens that were learned from boilerplate: frequent, but in very few contexts or documents."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Corpus, Shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.profiles import listed_tokens
from corpus_pipeline.metrics.token_table import TokenTable
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

_SHARDS, _SAMPLE_BYTES = 4, 2_000_000
_CONTEXT = 6  # tokens; fewer would often lie inside one word
_MIN_COUNT = 20
_USES_A_CONTEXT = 10
_FEW_DOCUMENTS, _MANY_DOCUMENTS = 2, 100
_MIN_COUNT_IN_FEW = 50  # an article can name its own subject twenty times
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Spread(NamedTuple):
    """For each id: how often it occurs, in how many distinct contexts, and in how many documents.

    A context is the `_CONTEXT` tokens before it or those after it, whichever vary less, so the
    first and last words of a repeated line have one context too.
    """

    counts: NDArray[np.int64]
    contexts: NDArray[np.int64]
    documents: NDArray[np.int64]


def spread(ids: NDArray[np.uint32], lengths: NDArray[np.int64], vocab_size: int) -> Spread:
    def distinct(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        pairs = np.sort(keys << np.uint64(32) | ids)
        is_first = np.r_[True, pairs[1:] != pairs[:-1]][: len(pairs)]
        return np.bincount(pairs[is_first].astype(np.uint32), minlength=vocab_size)

    document = np.repeat(np.arange(len(lengths)), lengths)
    # Zeros between the documents keep a context from reaching into the next one.
    places = np.arange(len(ids)) + _CONTEXT * (document + 1)
    padded = np.zeros(len(ids) + _CONTEXT * (len(lengths) + 1), np.uint64)
    padded[places] = ids + 1
    hashes = np.zeros(len(padded) - _CONTEXT + 1, np.uint64)  # of the context that starts there
    for offset in range(_CONTEXT):
        hashes = (hashes + padded[offset : offset + len(hashes)]) * _MULTIPLIER
    before, after = (distinct(hashes[places + start] >> np.uint64(32)) for start in (-_CONTEXT, 1))
    counts = np.bincount(ids, minlength=vocab_size)
    return Spread(counts, np.minimum(before, after), distinct(document.astype(np.uint64)))


def _sample_corpus(corpus: Corpus) -> Texts:
    """Return about `_SAMPLE_BYTES` of evenly spaced documents, from evenly spaced shards."""
    shards = [shard for shard in corpus.shards if shard.bytes]
    shards = shards[:: -(-len(shards) // _SHARDS) or 1]
    return Texts.of(text for s in shards for text in _sample(s, _SAMPLE_BYTES // len(shards)))


def _sample(shard: Shard, size: int) -> list[str]:
    step = -(-shard.bytes // size)
    return shard.texts().take(slice(None, None, step)).heads(size).strings()


def boilerplate_profile(task: tuple[Path, Corpus, int]) -> dict[str, Any]:
    """Return how many learned tokens are that narrow in a sample, and the longest of them.

    The task is a tokenizer's file, its training text and its first learned id.
    """
    file, corpus, first_learned = task
    encoder, texts = open_encoder(file), _sample_corpus(corpus)
    table = TokenTable(encoder.vocabulary)
    found = spread(*encoder.encode(texts), encoder.vocabulary.size)
    narrow = found.counts >= _USES_A_CONTEXT * found.contexts
    if len(texts) >= _MANY_DOCUMENTS:
        narrow |= (found.documents <= _FEW_DOCUMENTS) & (found.counts >= _MIN_COUNT_IN_FEW)
    ids = np.flatnonzero(narrow & (found.counts >= _MIN_COUNT) & table.ordinary & ~table.partial)
    ids = ids[ids >= first_learned]
    longest = ids[np.argsort(-table.characters[ids], kind="stable")]
    columns = (figures[longest].tolist() for figures in found[1:])
    shown = zip(listed_tokens(table, longest, found.counts), *columns, strict=False)
    return {
        "bytes": int(texts.sizes.sum()),
        "count": len(ids),
        "tokens": [(*token, contexts, documents) for token, contexts, documents in shown],
    }
