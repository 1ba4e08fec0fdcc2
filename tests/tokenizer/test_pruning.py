from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.tokenizer.formats.tiktoken_ranks import every_split
from corpus_pipeline.tokenizer.post_processor import template
from corpus_pipeline.tokenizer.pruning import prune
from tests.tokenizer.samples import END, handmade, library_ids, written


def merged(bpe, word):
    """Return what the merges leave of a word, and the last pair that they joined."""
    order = [(bpe.tokens[left], bpe.tokens[right]) for left, right in bpe.merges]
    parts, last = [bytes([byte]) for byte in word], None
    while found := [(order.index(p), at) for at, p in enumerate(pairwise(parts)) if p in order]:
        at = min(found)[1]
        last = parts[at : at + 2]
        parts[at : at + 2] = [b"".join(last)]
    return parts, last


def is_reachable(bpe, token):
    return bpe.ignore_merges or merged(bpe, token)[0] == [token]


def prune_naively(bpe, counts, size):
    """Return the kept tokens, searching all of them for the least used leaf at every step."""
    uses = {t: counts[i] for i, t in enumerate(bpe.tokens) if is_reachable(bpe, t)}
    paths = {token: merged(bpe, token) for token in uses if len(token) > 1}

    def hand_down(token, count):
        parts, last = paths[token]
        for part in last if parts == [token] else parts:
            if part in uses:
                uses[part] += count
            else:
                hand_down(part, count)

    while len(uses) > size:
        halves = [h for t in paths if t in uses and paths[t][0] == [t] for h in paths[t][1]]
        leaves = [token for token in paths if token in uses and token not in halves]
        leaf = min(leaves, key=lambda token: (uses[token], -bpe.tokens.index(token)))
        hand_down(leaf, uses.pop(leaf))
    return list(uses)


@st.composite
def tokenizers(draw):
    """Merges in any order, or a rank file's: every split, and some tokens that no merge makes."""
    tokens, merges = ["a", "b"], []
    for _ in range(draw(st.integers(1, 12))):
        left, right = draw(st.sampled_from(tokens)), draw(st.sampled_from(tokens))
        if len(left + right) < 9:
            tokens.append(left + right)
            merges.append(f"{left} {right}")
    merges = list(dict.fromkeys(merges))
    if draw(st.booleans()):
        return handmade(*draw(st.just(merges) | st.permutations(merges)))
    extra = draw(st.sets(st.text("ab", min_size=3, max_size=7), max_size=3)) - set(tokens)
    bpe = handmade(*merges, extra=sorted(map(str.encode, extra)), ignore_merges=True)
    return replace(bpe, merges=every_split(bpe.tokens, bpe.ordinary_ids()))


@settings(max_examples=150)
@given(tokenizers(), st.lists(st.integers(0, 5), min_size=15, max_size=15), st.integers(0, 12))
def test_pruning_matches_the_naive_one_and_leaves_every_token_reachable(bpe, counts, room):
    counts = [0] * 256 + counts
    pruned, id_map = prune(bpe, counts, 256 + room)
    assert pruned.tokens == prune_naively(bpe, counts, 256 + room)
    assert all(bpe.tokens[old] == pruned.tokens[new] for old, new in id_map.items())
    for token in pruned.tokens[256:]:
        assert is_reachable(pruned, token)
        assert merged(pruned, token)[0] == [token] or merged(bpe, token)[0] != [token]


def test_a_removed_tokens_count_goes_to_its_halves():
    bpe = handmade("a b", "x y", "ab c")
    assert prune(bpe, [0] * 256 + [2, 3, 2], 257)[0].tokens[256:] == [b"ab"]


@pytest.mark.library
def test_added_tokens_and_the_post_processor_follow_the_new_ids(tmp_path):
    bpe = handmade("a b", "c d", extra=[b"", END.encode()])
    bpe = replace(bpe, special_tokens={END: 259}, post_processor=template([END], [], {END: 259}))
    counts = [0] * 257 + [1, 0, 0]
    file = written(prune(bpe, counts, 258)[0], tmp_path)
    assert library_ids(file, [f"abcd{END}"], match=True, add=True) == [[257, 97, 98, 256, 257]]
    with pytest.raises(ConfigError, match="which always stay, need 257"):
        prune(bpe, counts, 256)
