"""What a report draws, reduced to a few kilobytes however large the vocabulary or corpus."""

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
_PASSAGE_CHARACTERS = 200
_PASSAGE_CANDIDATES = 100
_SIZED_SHARDS = 32
_RANKS = np.unique([round(1.3**step) for step in range(70)])


def usage_profile(counts: NDArray[np.int64], table: TokenTable | None) -> dict[str, Any]:
    """Return counts at log-spaced ranks, and by length in characters (0 for a partial one)."""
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
    """Return the longest tokens and, given counts, the rarest in use, highest ids first."""
    ids = np.flatnonzero(table.ordinary)
    longest = ids[np.argsort(-table.characters[ids], kind="stable")]
    profile = {
        "size": table.vocabulary.size,
        "longest": listed_tokens(table, longest, table.characters),
    }
    if counts is not None:
        used = ids[counts[ids] > 0][::-1]
        rarest = used[np.argsort(counts[used], kind="stable")]
        profile |= {"rarest": listed_tokens(table, rarest, counts), "unused": len(ids) - len(used)}
    return profile


def listed_tokens(
    table: TokenTable, ids: NDArray[np.int64], figures: NDArray[np.int64]
) -> list[tuple[str, int]]:
    shown = {i: table.vocabulary.show(i) for i in ids[:_LISTED].tolist()}
    return [
        (text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS), int(figures[i]))
        for i, text in shown.items()
    ]


def find_passage(corpora: tuple[Corpus, Corpus]) -> str | None:
    """Return the start of a document of the first corpus, up to the end of a word, if it has any.

    The second corpus, which may be the same or a translation, decides which document: a fairly long
    one near the start, since that is likely to be prose and not a heading.
    """
    corpus, guide = corpora
    sizes = next((s.sizes()[:_PASSAGE_CANDIDATES] for s in guide.shards if s.documents), [0])
    position = int(np.argsort(sizes, kind="stable")[len(sizes) * 3 // 4])
    for shard in corpus.shards:
        if position < shard.documents:
            head = next(shard.texts().take(slice(position, None)).views())
            text = str(head[: 4 * _PASSAGE_CHARACTERS], "utf-8", "ignore")
            space = text.rfind(" ", _PASSAGE_CHARACTERS // 2, _PASSAGE_CHARACTERS)
            at_space = space > 0 and len(text) > _PASSAGE_CHARACTERS
            return text[: space if at_space else _PASSAGE_CHARACTERS]
        position -= shard.documents
    return None


def passage_profile(encoder: Encoder, passage: str | None) -> dict[str, Any] | None:
    """Return the text of a passage's tokens, and the offset in its UTF-8 at which each ends."""
    if passage is None:
        return None
    ids = encoder.reference.encode(Texts.of([passage]))[0].tolist()
    tokens = [encoder.vocabulary.token_bytes(i) for i in ids]
    joined = b"".join(tokens)
    if " " in passage and b" " not in joined:  # only WordPiece's decoder knows where spaces go
        sizes = (len(encoder.decode(ids[: n + 1]).encode()) for n in range(len(ids)))
        return {"text": encoder.decode(ids), "ends": list(accumulate(sizes, max))}
    return {"text": joined.decode(errors="replace"), "ends": list(accumulate(map(len, tokens)))}


def length_profile(corpus: Corpus) -> dict[str, Any]:
    """Count documents by the bit length of their size, in a few evenly spaced shards."""
    step = -(-len(corpus.shards) // _SIZED_SHARDS) or 1
    counts = np.zeros(64, np.int64)
    for shard in corpus.shards[::step]:
        counts += np.bincount(np.frexp(shard.sizes())[1], minlength=len(counts))
    return {"size_counts": np.trim_zeros(counts, "b").tolist(), "sampled": step > 1}
