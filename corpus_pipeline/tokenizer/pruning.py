"""Shrink a BPE by removing the tokens that a corpus needs least.

The method is leaf-based pruning (arXiv 2512.03989). A leaf is a token that no other is built from,
so removing one leaves every other token reachable. Remove the least used leaf, add its count to the
tokens that replace it, and repeat. With `ab` used twice and `abc` once, `abc` goes first,
and `ab` then counts 3. A character that can fall back to bytes is a leaf like any other.
"""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.tokenizer.common import IdMap
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.merge_paths import merge_paths
from corpus_pipeline.tokenizer.post_processor import renumbered
from corpus_pipeline.tokenizer.special_tokens import with_size_known


def prune(bpe: Bpe, counts: Sequence[int], vocab_size: int) -> tuple[Bpe, IdMap]:
    """Return the smaller tokenizer and each kept token's new id. `counts[id]` is a token's use.

    Unused ids, and tokens that no text encodes to, always go. Of two leaves with equal counts, the
    one with the higher id goes first.
    """
    ids = bpe.ordinary_ids()
    fixed = {*bpe.added_ids.values(), *bpe.essential_ids()}
    renumbered(bpe.post_processor, fixed.add)  # the tokens that go around a document stay too
    halves: dict[int, Sequence[int]] = {}  # of each token that merging makes
    whole: dict[int, Sequence[int]] = {}  # what merging leaves of one that is only found whole
    paths = merge_paths(bpe)
    for token, i in ids.items():
        if token not in paths:  # a single symbol, whose bytes are fixed
            whole[i] = []
        elif len(paths[token].parts) == 1:
            halves[i] = bpe.merges[paths[token].last_merge]
        elif bpe.ignore_merges:
            whole[i] = [ids[part] for part in paths[token].parts if part in ids]
    kept, parts, uses = fixed | halves.keys() | whole.keys(), halves | whole, list(counts)
    built_from = Counter(half for pair in halves.values() for half in pair)
    leaves = [(uses[i], -i) for i in kept - fixed if not built_from[i]]
    heapq.heapify(leaves)
    while len(kept) > vocab_size:
        if not leaves:
            raise ConfigError(
                f"vocab_size: {vocab_size:,} is too small. The bytes and the added tokens, which "
                f"always stay, need {len(kept):,}."
            )
        count, i = heapq.heappop(leaves)
        if (i := -i) not in kept or count != uses[i]:  # a later entry has its present count
            continue
        kept.remove(i)
        built_from.subtract(halves.get(i, ()))
        heirs = list(parts[i])
        while heirs:
            if (heir := heirs.pop()) not in kept:
                heirs += parts[heir]
                continue
            uses[heir] += count
            if not built_from[heir] and heir not in fixed:
                heapq.heappush(leaves, (uses[heir], -heir))
    id_map = {old: new for new, old in enumerate(sorted(kept))}
    return with_size_known(_keeping(bpe, id_map), True), id_map


def _keeping(bpe: Bpe, id_map: IdMap) -> Bpe:
    """Keep the mapped tokens, and every merge among them."""
    ids = bpe.ordinary_ids()
    merges = [
        (id_map[left], id_map[right])
        for left, right in bpe.merges
        if left in id_map and right in id_map
        if ids.get(bpe.tokens[left] + bpe.tokens[right]) in id_map
    ]
    return replace(
        bpe,
        tokens=[bpe.tokens[old] for old in id_map],
        merges=merges,
        special_tokens={name: id_map[i] for name, i in bpe.special_tokens.items()},
        added_tokens=[{**entry, "id": id_map[entry["id"]]} for entry in bpe.added_tokens],
        post_processor=renumbered(bpe.post_processor, id_map.__getitem__),
    )
