"""What a report draws, cut down to a few kilobytes however large the vocabulary or corpus."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Corpus
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.token_table import TokenTable
from corpus_pipeline.tokenizer.encoders.encoder import Encoder

LONGEST_LENGTH = 16  # characters; longer tokens are counted with these
_LISTED = 24
_SHOWN_CHARACTERS = 48
_SAMPLE_CHARACTERS = 200
_SAMPLE_AMONG = 100
_SIZED_SHARDS = 32
_RANKS = np.unique([round(1.3**step) for step in range(70)])


def usage_profile(counts: NDArray[np.int64], table: TokenTable | None) -> dict[str, Any]:
    """Counts at log-spaced ranks, and by length in characters, with 0 for partial characters."""
    ordered = np.sort(counts[counts > 0])[::-1]
    ranks = np.r_[_RANKS[len(ordered) > _RANKS], len(ordered)][: len(ordered)]
    profile = {"ranks": ranks.tolist(), "rank_counts": ordered[ranks - 1].tolist()}
    if table:
        lengths = np.where(table.partial, 0, np.minimum(table.characters, LONGEST_LENGTH))
        by_length = np.zeros(LONGEST_LENGTH + 1, np.int64)
        np.add.at(by_length, lengths, counts * table.ordinary)  # `<unk>` is not five letters
        profile["length_counts"] = by_length.tolist()
    return profile


def vocabulary_profile(table: TokenTable, counts: NDArray[np.int64] | None) -> dict[str, Any]:
    """The longest tokens and, given counts, the rarest in use: of equals, the highest ids."""
    ids = np.flatnonzero(table.ordinary)
    longest = ids[np.argsort(-table.characters[ids], kind="stable")]
    profile = {"size": table.vocabulary.size, "longest": _listed(table, longest, table.characters)}
    if counts is not None:
        used = ids[counts[ids] > 0][::-1]
        rarest = used[np.argsort(counts[used], kind="stable")]
        profile |= {"rarest": _listed(table, rarest, counts), "unused": len(ids) - len(used)}
    return profile


def _listed(
    table: TokenTable, ids: NDArray[np.int64], figures: NDArray[np.int64]
) -> list[tuple[str, int]]:
    shown = {i: table.vocabulary.show(i) for i in ids[:_LISTED].tolist()}
    return [
        (text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS), int(figures[i]))
        for i, text in shown.items()
    ]


def choose_sample(corpus: Corpus) -> int:
    """The position of a fairly long document near the start: likely prose, and not a heading."""
    first = next((shard for shard in corpus.shards if shard.documents), None)
    if first is None:
        return 0
    sizes = first.sizes()[:_SAMPLE_AMONG]
    return int(np.argsort(sizes, kind="stable")[len(sizes) * 3 // 4])


def locate_document(corpus: Corpus, position: int) -> tuple[int | None, int]:
    """The number of the shard that holds a document, if any does, and its index there."""
    for number, shard in enumerate(corpus.shards):
        if position < shard.documents:
            return number, position
        position -= shard.documents
    return None, 0


def sample_corpus(encoder: Encoder, corpus: Corpus) -> dict[str, Any] | None:
    shard, index = locate_document(corpus, choose_sample(corpus))
    return None if shard is None else sample_tokens(encoder, corpus.shards[shard].texts(), index)


def sample_tokens(encoder: Encoder, texts: Texts, index: int) -> dict[str, Any]:
    """A document's head as its tokens spell it, and where in its UTF-8 each token ends."""
    whole = texts.take(slice(index, index + 1))
    head = Texts(whole.data, whole.starts, whole.starts + whole.head_sizes(4 * _SAMPLE_CHARACTERS))
    [text] = head.strings()
    if len(text) > _SAMPLE_CHARACTERS:
        space = text.rfind(" ", _SAMPLE_CHARACTERS // 2, _SAMPLE_CHARACTERS)
        text = text[: space if space > 0 else _SAMPLE_CHARACTERS]
    ids = encoder.library.encode(Texts.of([text]))[0].tolist()
    tokens = [encoder.vocabulary.token_bytes(i) for i in ids]
    spelled = b"".join(tokens)
    if " " in text and b" " not in spelled:
        return _decoded_sample(encoder, ids)
    return {"text": spelled.decode(errors="replace"), "ends": list(accumulate(map(len, tokens)))}


def _decoded_sample(encoder: Encoder, ids: Sequence[int]) -> dict[str, Any]:
    """WordPiece's tokens hold no spaces; only its decoder knows where they go."""
    sizes = (len(encoder.decode(ids[: n + 1]).encode()) for n in range(len(ids)))
    return {"text": encoder.decode(ids), "ends": list(accumulate(sizes, max))}


def length_profile(corpus: Corpus) -> dict[str, Any]:
    """Documents by the bit length of their size, from a few evenly spaced shards at most."""
    step = -(-len(corpus.shards) // _SIZED_SHARDS) or 1
    counts = np.zeros(64, np.int64)
    for shard in corpus.shards[::step]:
        counts += np.bincount(np.frexp(shard.sizes())[1], minlength=len(counts))
    return {"size_counts": np.trim_zeros(counts, "b").tolist(), "sampled": step > 1}
