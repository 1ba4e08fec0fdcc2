"""How a tokenizer's merges put each of its tokens together.

Until a merge crosses its edges, a stretch of text is merged just as it would be alone. So of all
the ways to join two tokens into a third, only one ever happens: the last step in encoding that
token's own bytes. That is what lets a list of merges and a table of ranks stand for each other.
"""

from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.merge_word import MergePath, merge_word
from corpus_pipeline.tokenizer.vocabulary import show_token


def merge_paths(bpe: Bpe) -> dict[bytes, MergePath]:
    """Encode each ordinary token of more than one symbol, and return how that went."""
    tokens = bpe.tokens
    ranks = {(tokens[left], tokens[right]): rank for rank, (left, right) in enumerate(bpe.merges)}
    starts = ((token, bpe.symbol_starts(token)) for token in bpe.ordinary_ids())
    return {token: merge_word(token, at, ranks) for token, at in starts if len(at) > 1}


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
