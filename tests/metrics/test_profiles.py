import numpy as np
import pytest

from corpus_pipeline.corpus.shards import Corpus, Origins, write_shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.profiles import (
    find_passage,
    passage_profile,
    usage_profile,
    vocabulary_profile,
)
from corpus_pipeline.metrics.token_table import TokenTable
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from tests.metrics.tiny_tokenizers import byte_bpe, word_piece


@pytest.fixture
def encoder(tmp_path):
    merges = [(b"\xc3", b"\xa9"), (b"a", b"b"), (b"ab", b"c")]
    byte_bpe(tmp_path / "bpe", *merges, special=["<|special|>"])
    return open_encoder(tmp_path / "bpe" / "tokenizer.json")


def test_lengths_are_in_characters_and_lists_leave_out_special_tokens(encoder):
    table, counts = TokenTable(encoder.vocabulary), np.zeros(260, np.int64)
    counts[[0xC3, 256, 258, 259]] = 7, 5, 2, 1  # half a character, é, abc, the special token
    usage, listed = usage_profile(counts, table), vocabulary_profile(table, counts)
    assert (usage["ranks"], usage["rank_counts"]) == ([1, 2, 3, 4], [7, 5, 2, 1])
    assert usage["length_counts"] == [7, 5, 0, 2] + [0] * 13
    assert listed["longest"][:2] == [("abc", 3), ("ab", 2)]
    assert (listed["rarest"], listed["unused"]) == ([("abc", 2), ("é", 5), ("\\xc3", 7)], 256)


def test_a_huge_vocabulary_is_drawn_with_few_points():
    usage = usage_profile(np.arange(1, 250_001), None)
    assert len(usage["ranks"]) < 50
    assert (usage["ranks"][-1], usage["rank_counts"][-1]) == (250_000, 1)


def test_a_passage_is_short_and_ends_with_a_word(encoder, tmp_path):
    origins = Origins(["a.txt"], np.zeros(1, int), np.ones(1, int))
    shard = write_shard(tmp_path / "text", Texts.of(["abc éé " * 1000]), origins)
    sample = passage_profile(encoder, find_passage((Corpus([shard]),) * 2))
    assert sample["text"] == "abc éé " * 28 + "abc"
    assert sample["ends"][:4] == [3, 4, 6, 8]


@pytest.mark.library
def test_a_word_piece_passage_has_its_spaces(tmp_path):
    word_piece(tmp_path / "bert", "a", "##b")
    sample = passage_profile(open_encoder(tmp_path / "bert" / "tokenizer.json"), "ab A")
    assert sample == {"text": "ab a", "ends": [1, 2, 4]}
