from collections import Counter

import numpy as np
from hypothesis import given

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize import recent_words, scanner
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.recent_words import RecentWords
from corpus_pipeline.pretokenize.scanner import scan
from corpus_pipeline.pretokenize.word_counts import WordCounts, count_words, merge_counts
from corpus_pipeline.pretokenize.word_table import WordTable
from tests.pretokenize.tricky_text import documents, random_documents, words_of

O200K, NONE = Pattern.named("o200k"), Pattern.named("none")


def listed(counts):
    return list(zip(counts.words.strings(), counts.counts.tolist(), strict=True))


@given(documents)
def test_counts_are_a_counters_in_its_order(texts):
    expected = Counter(words_of(texts, O200K))
    assert listed(count_words(Texts.of(texts), O200K)) == list(expected.items())


def test_words_that_share_a_hash_stay_apart():
    """Among 300,000 words, about ten pairs share all 32 bits. The table grows on the way."""
    for template in ("{:06}", "x" * 40 + "{:06}", "{:06}" + "x" * 40):
        words = Texts.of(map(template.format, range(300_000)))
        counts = count_words(words.take(np.tile(np.arange(len(words)), 2)), NONE)
        assert np.array_equal(counts.words.data, words.data)
        assert (counts.counts == 2).all()


def test_trailing_zero_bytes_make_another_word(monkeypatch):
    monkeypatch.setattr(scanner, "WINDOW_BYTES", 100)  # so that they meet in the cache too
    words = ["\0" * size for size in range(1, 70)]
    assert listed(count_words(Texts.of(words * 3), NONE)) == [(word, 3) for word in words]


def test_tallies_move_to_the_table_before_they_could_overflow(monkeypatch):
    monkeypatch.setattr(recent_words, "LOW_HALF", 150)
    table, recent = WordTable(), RecentWords()
    (words,) = scan(Texts.of([" a" * 100]), O200K)
    for done in range(1, 5):
        recent.count(words, table.rows, table)
        assert table.contents()[1].tolist() == [100 * max(done - 1, 1)]


def test_merging_parts_is_counting_the_whole():
    texts = Texts.of(random_documents(4000))
    parts = slice(0, 0), slice(0, 100), slice(100, None)
    merged = merge_counts(count_words(texts.take(part), O200K) for part in parts)
    assert listed(merged) == listed(count_words(texts, O200K))
    assert listed(merge_counts([])) == []


def test_counts_pass_32_bits_and_survive_a_file(tmp_path):
    part = WordCounts(Texts.of(["क", " b"]), np.array([2**32 - 1, 2**40]))
    merge_counts([part, part]).save(tmp_path / "counts")
    assert listed(WordCounts.load(tmp_path / "counts")) == [("क", 2**33 - 2), (" b", 2**41)]
