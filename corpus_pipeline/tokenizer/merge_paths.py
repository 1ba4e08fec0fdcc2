"""How a tokenizer's merges put each of its tokens together.

Until a merge crosses its edges, a stretch of text is merged just as it would be alone. So of all
the ways to join two tokens into a third, only one ever happens: the last step in encoding that
token's own bytes. That is what lets a list of merges and a table of ranks stand for each other.
"""

import heapq
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.vocabulary import show_token


class MergePath(NamedTuple):
    parts: list[bytes]  # what the merges leave of its bytes: only itself, if they make it
    last_merge: int  # the position in `merges` of the last one applied, or -1


def merge_paths(bpe: Bpe) -> dict[bytes, MergePath]:
    """Encode each ordinary token of more than one symbol, and return how that went."""
    tokens = bpe.tokens
    ranks = {(tokens[left], tokens[right]): rank for rank, (left, right) in enumerate(bpe.merges)}
    starts = ((token, bpe.symbol_starts(token)) for token in bpe.ordinary_ids())
    return {token: _follow(token, at, ranks) for token, at in starts if len(at) > 1}


def plain_merges(bpe: ByteBpe) -> list[tuple[int, int]]:
    """Return merges that produce the same ids without `ignore_merges`, or raise NotByteBpe."""
    if not bpe.ignore_merges:
        return list(bpe.merges)
    paths = merge_paths(bpe)
    if whole := [token for token, path in paths.items() if len(path.parts) > 1]:
        raise NotByteBpe(
            f"{len(whole):,} of its tokens, such as '{show_token(whole[0])}', are found as "
            "whole pre-tokens and not by merging"
        )
    return [bpe.merges[rank] for rank in sorted(path.last_merge for path in paths.values())]


def _follow(
    word: bytes, starts: Sequence[int], ranks: Mapping[tuple[bytes, bytes], int]
) -> MergePath:
    """Apply the earliest merge, leftmost first, until none applies."""
    size = len(word)
    end_of = dict(pairwise([*starts, size]))  # of the part that starts at an offset
    start_of = {end: start for start, end in end_of.items()}
    heap: list[tuple[int, int, int, int]] = []

    def offer(offset: int) -> None:
        if 0 < offset < size:
            start, end = start_of[offset], end_of[offset]
            if (rank := ranks.get((word[start:offset], word[offset:end]))) is not None:
                heapq.heappush(heap, (rank, start, offset, end))

    for offset in starts:
        offer(offset)
    last = -1
    while heap:
        rank, start, offset, end = heapq.heappop(heap)
        if end_of.get(start) == offset and end_of.get(offset) == end:
            del end_of[offset]
            end_of[start], start_of[end], last = end, start, rank
            offer(start)
            offer(end)
    return MergePath([word[start:end] for start, end in end_of.items()], last)
