from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_pipeline.corpus.shards import Origins, write_shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.mixture.merge_counts import Merges, Task, tally_shard
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.formats.tiktoken_ranks import every_split
from corpus_pipeline.tokenizer.training.plan import untrained

DOCUMENTS = st.lists(st.text("aab é", max_size=30), min_size=1, max_size=6)


def merged(word, pair):
    result = []
    for token in word:
        if result and (result[-1], token) == pair:
            result[-1] += token
        else:
            result.append(token)
    return result


def as_bytes(documents):
    return [[bytes([byte]) for byte in document.encode()] for document in documents]


def learn(documents):
    """Return a tokenizer that is trained naively, and its merges as pairs of bytes."""
    words, bpe, pairs = as_bytes(documents), untrained([], Pattern.named("none"), None), []
    while counts := Counter(pair for word in words for pair in pairwise(word)):
        pairs.append(counts.most_common(1)[0][0])
        words = [merged(word, pairs[-1]) for word in words]
    tokens = list(dict.fromkeys([*bpe.tokens, *map(b"".join, pairs)]))
    merges = [tuple(map(tokens.index, pair)) for pair in pairs]
    return replace(bpe, tokens=tokens, merges=merges), pairs


def replay(pairs, documents):
    words, fired = as_bytes(documents), Counter()
    for pair in pairs:
        before, words = sum(map(len, words)), [merged(word, pair) for word in words]
        fired[b"".join(pair)] += before - sum(map(len, words))
    return +fired


def tally(bpe, documents, folder):
    bpe.write(folder)
    zeros = np.zeros(len(documents), np.int64)
    shard = write_shard(folder / "shard", Texts.of(documents), Origins(["text"], zeros, zeros))
    merges = Merges.of(bpe.to_spec())
    return merges, tally_shard(Task(folder / "tokenizer.json", merges.edges(), shard, 0))


@settings(max_examples=40)
@given(DOCUMENTS, DOCUMENTS, st.booleans())
def test_merge_counts_equal_a_naive_replay(tmp_path_factory, training, documents, as_rank_file):
    bpe, pairs = learn(training)
    if as_rank_file:
        bpe = replace(bpe, merges=every_split(bpe.tokens, bpe.ordinary_ids()), ignore_merges=True)
    merges, found = tally(bpe, documents, tmp_path_factory.mktemp("bpe"))
    made = [merges.tokens[i] for i in merges.ids[:, 2]]
    for document, counts in zip(documents, (found.tokens @ merges.trees).toarray(), strict=False):
        assert +Counter(dict(zip(made, counts, strict=True))) == replay(pairs, [document])


def test_only_pairs_that_training_could_have_merged_are_counted(tmp_path):
    bpe = untrained([], Pattern.named("o200k"), None)
    _, found = tally(bpe, ["ab ab, 12 aB é", "x", "y"], tmp_path)
    pairs = {bpe.tokens[a] + bpe.tokens[b]: n for (a, b), n in found.pairs.todok().items()}
    assert pairs == {b"ab": 2, "é".encode(): 1}
