import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_pipeline import progress
from corpus_pipeline.bpe.train import pair_counting, trainer
from corpus_pipeline.bpe.train.symbols import TokenSequences
from corpus_pipeline.bpe.train.token_traits import MergeRules
from corpus_pipeline.bpe.train.trainer import learn_merges
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from tests.bpe.train.naive_training import learn_naively

BYTES = [bytes([byte]) for byte in range(256)]


def learn(counted, vocab_size, rules=None, tokens=BYTES):
    texts = Texts.of(word for word, _ in counted)
    counts = np.array([count for _, count in counted], np.int64)
    words = TokenSequences(texts.data, texts.starts, texts.ends, counts, np.arange(256))
    return learn_merges(words, tokens, vocab_size, rules or MergeRules())


def assert_agrees(counted, vocab_size, rules=None, tokens=BYTES):
    learned = learn(counted, vocab_size, rules, tokens)
    words = [(list(word.encode()), count) for word, count in counted]
    expected = learn_naively(words, tokens, vocab_size, rules)
    assert (learned.tokens, learned.merges, learned.text_tokens.tolist()) == expected


def random_words(seed, words, alphabet, longest):
    chance = random.Random(seed)
    return [
        ("".join(chance.choices(alphabet, k=chance.randint(1, longest))), chance.randint(1, 4) ** 3)
        for _ in range(words)
    ]


def test_the_worked_example():
    learned = learn([("aaab", 2), ("ab", 1)], 300)
    assert learned.tokens[256:] == [b"aa", b"ab", b"aaab"]
    assert learned.pair_counts.tolist() == [4, 3, 2]
    assert learned.text_tokens.tolist() == [10, 8, 5, 3]


def test_a_bonus_for_spread_ranks_a_pair_in_many_words_first():
    learned = learn([("xy", 5), ("ab", 1), ("abc", 1), ("abd", 1)], 258, MergeRules(spread_bonus=2))
    assert learned.tokens[256:] == [b"ab", b"xy"]
    assert learned.pair_counts.tolist() == [7, 5]
    assert learned.text_tokens.tolist() == [18, 15, 10]


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.text("aab क", max_size=30), st.integers(1, 5)), max_size=12),
    st.integers(256, 300),
    st.builds(
        MergeRules,
        min_pair_count=st.integers(1, 3),
        max_token_bytes=st.none() | st.integers(1, 8),
        max_token_words=st.none() | st.integers(1, 3),
        first_seen=st.booleans(),
        taken=st.sets(st.text("ab ", min_size=2, max_size=4).map(str.encode)),
        allows=st.sampled_from([None, lambda left, right: b"b" in left + right]),
        spread_bonus=st.sampled_from([0, 2]),
    ),
)
def test_trainer_matches_the_naive_one(counted, vocab_size, rules):
    assert_agrees(counted, vocab_size, rules)


@pytest.mark.parametrize("first_seen", [False, True])
@pytest.mark.parametrize("min_count", [0, 30, 10**9])
@pytest.mark.parametrize("matrix", [0, 600])
def test_no_shortcut_changes_the_result(monkeypatch, matrix, min_count, first_seen):
    monkeypatch.setattr(pair_counting, "_MAX_TOKENS_FOR_MATRIX", matrix)
    monkeypatch.setattr(trainer, "_guess_min_count", lambda *_: min_count)
    assert_agrees(random_words(1, 60, "abc", 30), 600, MergeRules(first_seen=first_seen))


def test_more_pairs_than_the_first_table_holds():
    """With 700 tokens to start from, there are 490,000 possible pairs."""
    ids = np.random.default_rng(0).integers(700, size=120_000).astype(np.uint32)
    tokens = [b"%d," % i for i in range(700)]
    ends = np.array([len(ids)])
    words = TokenSequences(ids, np.array([0]), ends, np.array([1]), np.arange(700))
    expected = learn_naively([(ids.tolist(), 1)], tokens, 703)
    assert learn_merges(words, tokens, 703, MergeRules()).merges == expected[1]


def test_ids_beyond_16_bits():
    tokens = BYTES + [b"#%d" % i for i in range(65_270)]
    assert_agrees(random_words(2, 30, "abc", 12), len(tokens) + 40, tokens=tokens)


def test_pair_counts_above_32_bits_neither_wrap_nor_round():
    learned = learn([("ab", 2**32 + 1), ("cd", 7), ("xy", 2**60), ("yz", 2**60 + 1)], 260)
    assert learned.tokens[256:] == [b"yz", b"xy", b"ab", b"cd"]
    assert learned.pair_counts.tolist() == [2**60 + 1, 2**60, 2**32 + 1, 7]


def test_a_token_that_only_hashes_like_a_taken_one_is_learned():
    lookalike = (int.from_bytes(b"ab") + 1_048_573).to_bytes(3)
    assert learn([("ab", 1)], 300, MergeRules(taken={lookalike})).tokens[256:] == [b"ab"]


def test_a_long_run_of_one_character_doubles_its_tokens():
    learned = learn([("a" * 2**21, 1)], 32_000)
    assert [len(token) for token in learned.tokens[256:]] == [2**n for n in range(1, 22)]


def test_a_vocabulary_of_huge_tokens_is_refused(monkeypatch):
    monkeypatch.setattr(trainer, "MAX_VOCABULARY_BYTES", 1000)
    with pytest.raises(InputError, match="max_token_bytes"):
        learn([("a" * 1024, 1)], 300)


def test_progress_is_reported_and_can_interrupt():
    counted, steps = random_words(3, 2000, "abcdef", 12), []
    with progress.listening(steps.append):
        learn(counted, 3256)
    assert sum(steps) == 3000
    assert max(steps) <= 1024

    def interrupt(_):
        raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        learn(counted, 3256)


def test_words_that_cannot_fit_the_memory_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(trainer, "available_memory", lambda: 10**6)
    assert learn([("ab" * 100, 1)], 257).merges == [(97, 98)]
    monkeypatch.setattr(trainer, "available_memory", lambda: 1000)
    with pytest.raises(MemoryError):
        learn([("ab" * 100, 1)], 257)
