import json
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.bootstrap import group_sums, interval, resample
from corpus_pipeline.metrics.evaluation import gini, renyi_efficiency
from corpus_pipeline.metrics.round_trip import RoundTrip
from corpus_pipeline.metrics.tally import count_changed
from corpus_pipeline.metrics.text_changes import example, first_difference, is_corrupted
from corpus_pipeline.metrics.whole_words import count_single_token_words
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from tests.metrics.tiny_tokenizers import byte_bpe, space_prepending, word_piece

SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]
FRAGMENTS = ["a", "b", "ab", "A", " ", " ", "é", "e\u0301", "क", "\u200b", "\0", "<|e|>", "…"]
DOCUMENTS = st.lists(
    st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(SPACES), max_size=12).map("".join),
    max_size=4,
)


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    root = tmp_path_factory.mktemp("tokenizers")
    merges = [(b" ", b"a"), (b" a", b"b")]
    byte_bpe(root / "bytes", *merges, special=["<|e|>"])
    byte_bpe(root / "nfc", *merges, normalize="nfc")
    word_piece(root / "wordpiece", "a", "b", "##b", "é")
    space_prepending(root / "prepends")
    byte_bpe(root / "undecoded", *merges)
    file = root / "undecoded" / "tokenizer.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"decoder": None}))
    return {folder.name: open_encoder(folder / "tokenizer.json") for folder in root.iterdir()}


def ids_of(encoder, text):
    return encoder.encode(Texts.of([text]))[0].tolist()


@given(DOCUMENTS)
def test_single_token_words_match_a_loop_over_words(encoders, documents):
    words = [word for document in documents for word in document.split()]
    expected = sum(len(ids_of(encoders["bytes"], " " + word)) == 1 for word in words)
    assert count_single_token_words(encoders["bytes"], Texts.of(documents)) == expected


def test_every_kind_of_space_ends_a_word(encoders):
    texts = Texts.of([f"{space}a{space}ab{space}{space}" for space in SPACES])
    assert count_single_token_words(encoders["bytes"], texts) == 2 * len(SPACES)


@pytest.mark.library
def test_an_unknown_word_is_not_a_single_token_word(encoders):
    assert count_single_token_words(encoders["wordpiece"], Texts.of(["a zzz ab B"])) == 2


@pytest.mark.library
def test_a_tokenizer_that_prepends_its_own_space_is_not_given_a_second(encoders):
    assert count_single_token_words(encoders["prepends"], Texts.of(["a b ab"])) == 2


@pytest.mark.library
@pytest.mark.parametrize("name", ["bytes", "nfc", "wordpiece", "undecoded"])
@given(documents=DOCUMENTS)
def test_round_trip_failures_match_decoding_each_document(encoders, name, documents):
    encoder, texts = encoders[name], Texts.of(documents)
    decoded = [encoder.decode(ids_of(encoder, text)) for text in documents]
    expected = [
        (i, a, b) for i, (a, b) in enumerate(zip(documents, decoded, strict=True)) if a != b
    ]
    assert list(RoundTrip(encoder).failures(texts, *encoder.encode(texts))) == expected


def test_a_round_trip_finds_one_changed_byte_at_any_place(encoders):
    encoder, text = encoders["bytes"], "ab a " * 14
    ids, lengths = encoder.encode(Texts.of([text]))
    for at in range(len(text)):
        changed = text[:at] + "x" + text[at + 1 :]
        found = RoundTrip(encoder).failures(Texts.of([changed]), ids, lengths)
        assert list(found) == [(0, changed, text)]


def test_a_difference_far_into_a_document_is_shown_in_place():
    found = first_difference("x" * 500 + "\u0958 end", "x" * 500 + "\u0915\u093c end")
    assert found["text"] == "x" * 24 + "\u0958 end"


@pytest.mark.parametrize(
    ("text", "decoded", "corrupted", "change"),
    [
        ("\u0958\u0915", "\u0915\u093c\u0915", False, "U+0958 becomes U+0915 U+093C"),
        ("cafe\u0301 x", "caf\xe9 x", False, "U+0065 U+0301 becomes U+00E9"),
        ("ज\u094d\u093c x", "ज\u093c\u094d x", False, "U+094D U+093C becomes U+093C U+094D"),
        ("a  b", "a b", False, "U+0020 is removed"),
        ("a ", "a", False, "U+0020 is removed"),
        ("Word", "word", False, "U+0057 becomes U+0077"),
        ("र्\u200dया", "र्या", True, "U+200D is removed"),
        ("भारतीय", "भारत ीय", True, "U+0020 is added"),
        ("कुल", "कल", True, "U+0941 is removed"),
        ("a b", "ab", True, "U+0020 is removed"),
        ("x", "", True, "U+0078 is removed"),
        # The corruption is named, though a normalisation comes first.
        ("The  ﬁne caf\xe9 x", "the fine cafe x", True, "U+00E9 becomes U+0065"),
        ("A " * 200 + "z", "a " * 200 + "[UNK]", True, "U+007A becomes U+005B U+0055 U+004E …"),
    ],
)
def test_a_change_is_classed_and_named(text, decoded, corrupted, change):
    found = example(text, decoded)
    assert (found["corrupted"], found["change"]) == (corrupted, change)


@given(*[st.text("aA \n\xe9\u0301\xa8ß", max_size=6)] * 2)
def test_any_change_has_an_example_that_quotes_both_texts(text, decoded):
    assume(text != decoded)
    found = example(text, decoded)
    assert found["text"] in text and found["decoded"] in decoded
    assert found["text"] != found["decoded"] and found["change"].startswith("U+")
    assert not is_corrupted(text, unicodedata.normalize("NFKC", text.upper()))


def test_both_excerpts_end_at_the_same_word():
    tail = " ".join(f"word{n}" for n in range(40))
    found = first_difference(f"the ภาษาไทยภาษาไทย {tail}", f"the [UNK] {tail}")
    assert (found["text"], found["decoded"]) == (
        "the ภาษาไทยภาษาไทย word0 word1",
        "the [UNK] word0 word1",
    )
    assert found["changes"] == [{"text": [4, 18], "decoded": [4, 9]}]


@given(st.lists(st.tuples(*[st.lists(st.integers(0, 1), max_size=2)] * 2), max_size=6))
def test_changed_documents_match_a_comparison_of_lists(pairs):
    def encoded(side):
        ids = [i for pair in pairs for i in pair[side]]
        return np.array(ids, np.uint32), np.array([len(pair[side]) for pair in pairs], np.int64)

    assert count_changed(encoded(0), encoded(1)) == sum(a != b for a, b in pairs)


def test_renyi_efficiency_is_over_the_whole_vocabulary():
    assert renyi_efficiency(np.array([5, 5, 5, 5])) == pytest.approx(1)
    assert renyi_efficiency(np.array([5, 5, 0, 0])) == pytest.approx(0.5)
    # 0.75^2.5 + 0.25^2.5 = 0.518389, whose log2 is -0.947892; over -1.5
    assert renyi_efficiency(np.array([3, 1])) == pytest.approx(0.631928, abs=1e-6)
    assert renyi_efficiency(np.array([0, 0])) is None


def test_gini_of_known_costs():
    assert [gini(costs) for costs in ([7, 7], [1, 3], [0, 0, 0, 8], [0, 0])] == [
        0,
        0.25,
        0.75,
        None,
    ]


def bootstrap(above, below, seed=0):
    totals = (resample(group_sums(v, 0, len(v), seed), seed) for v in (above, below))
    return interval(*totals)


@pytest.mark.parametrize("documents", [400, 50_000])
def test_the_interval_is_as_wide_as_the_delta_method_says(documents):
    chance = np.random.default_rng(1)
    words = chance.integers(5, 60, documents)
    tokens = words + chance.binomial(words, chance.random(documents))
    ratio = tokens.sum() / words.sum()
    error = np.sqrt(((tokens - ratio * words) ** 2).sum()) / words.sum()
    low, high = bootstrap(tokens, words)
    assert (ratio - low, high - ratio) == pytest.approx((1.96 * error,) * 2, rel=0.12)
    assert bootstrap(tokens, words, seed=1) != (low, high)


def test_groups_do_not_depend_on_where_shards_end():
    values = np.arange(5000)
    halves = group_sums(values[:1234], 0, 5000, 0) + group_sums(values[1234:], 1234, 5000, 0)
    assert np.array_equal(halves, group_sums(values, 0, 5000, 0))


def test_too_few_documents_give_no_interval():
    assert bootstrap(np.arange(1, 10), np.ones(9, int)) == (None, None)
