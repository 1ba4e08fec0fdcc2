import random
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.ngrams import hash_ngrams
from corpus_pipeline.curation.words import UNITS_PER_BYTE, split_words
from tests.curation import reference


def hashes(text):
    return split_words(Texts.of([text])).hashes.tolist()


def assert_one_to_one(found, expected):
    pairs = set(zip(found.tolist(), expected, strict=True))
    assert len(pairs) == len(set(expected)) == len(set(found.tolist()))


def assert_words_match_the_reference(documents):
    words, expected = split_words(Texts.of(documents)), list(map(reference.units, documents))
    units = [unit for own in expected for unit in own]
    assert np.diff(words.offsets).tolist() == list(map(len, expected))
    assert words.lengths.tolist() == [unit.length for unit in units]
    assert words.quarters.tolist() == [unit.quarters for unit in units]
    totals = [sum(unit.quarters for unit in own) for own in expected]
    assert words.quarters_per_document().tolist() == totals
    assert_one_to_one(words.hashes, [unit.text for unit in units])
    return words


@given(st.lists(reference.hard_texts | st.text()))
def test_words_match_the_reference(documents):
    assert_words_match_the_reference(documents)


def test_ascii_words_are_the_same_in_blocks_as_beside_other_characters():
    chance = random.Random(0)
    words = ["".join(chance.choices("azAZ09", k=k)) for k in [*range(1, 26), 62, 63, 64, 65, 130]]
    gaps = [*" " * 20, *"/:@[`{\0\x7f", " " * 70, "’", "\u00ad", "\u0301", "東", "Ａ", "é"]
    documents = [
        "".join(chance.choice(words) + chance.choice(gaps) for _ in range(n % 20))[: n % 301]
        for n in range(600)
    ]
    assert_words_match_the_reference([*documents, "\u00ad".join(" ".join(words))])


def test_every_character_that_folds_or_decomposes_matches_the_reference():
    every = map(chr, [*range(0xAD00), *range(0xE000, 0x30000)])
    changing = [character for character in every if reference.folded(character) != character]
    words = assert_words_match_the_reference(changing)
    assert (np.diff(words.offsets) <= UNITS_PER_BYTE * Texts.of(changing).sizes).all()


@given(st.lists(reference.hard_texts), st.integers(1, 6))
def test_ngrams_match_the_reference(documents, n):
    texts, expected = Texts.of(documents), [reference.ngrams(text, n) for text in documents]
    found = hash_ngrams(texts, split_words(texts), n)
    assert np.diff(found.offsets).tolist() == list(map(len, expected))
    assert_one_to_one(found.hashes, [gram for own in expected for gram in own])


@given(reference.hard_texts, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_the_normal_form_does_not_matter(text, form):
    assert hashes(unicodedata.normalize(form, text)) == hashes(text)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Straße, ΟΔΟΣ!", "STRASSE  οδος"),
        ("क्\u200dष", "क्ष"),
        ("co\u00adoperate", "cooperate"),
        ("2019 年 东京", "２０１９年东京。"),
        ("I ❤\ufe0f it", "i it"),
    ],
)
def test_these_have_the_same_words(one, other):
    assert hashes(one) == hashes(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [("कुल", "कल"), ("பல்", "பல"), ("ไม่", "ไม้"), ("e\u0301\u0302", "e\u0302\u0301"), ("ab", "a b")],
)
def test_these_have_other_words(one, other):
    assert hashes(one) != hashes(other)


def test_characters_without_spaces_count_for_part_of_a_word():
    words = split_words(Texts.of(["Tokyo 東京", "ที่นี่ดีนะ", "नमस्ते दुनिया", "…"]))
    assert (words.quarters_per_document() / 4).tolist() == [2, 1.25, 2, 0]
    assert words.lengths.tolist() == [5, 1, 1, 3, 3, 2, 1, 1, 6, 6]
