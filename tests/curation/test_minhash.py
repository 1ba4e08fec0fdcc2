import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation import minhash
from corpus_pipeline.curation.ngrams import hash_ngrams
from corpus_pipeline.curation.words import split_words
from tests.curation.reference import hard_texts


def signature_plainly(text, n):
    texts = Texts.of([text])
    hashes = hash_ngrams(texts, split_words(texts), n).hashes.tolist()
    least = [min((h * int(f) + (h >> 32)) % 2**32 for h in hashes) for f in minhash.FACTORS]
    return [value * minhash.BYTE_FACTOR % 2**32 >> 24 for value in least]


@given(st.lists(hard_texts, max_size=4), st.integers(1, 3))
def test_signatures_match_the_reference(documents, n):
    found = minhash.signatures(Texts.of(documents), n)
    assert found.tolist() == [signature_plainly(text, n) for text in documents]


@pytest.mark.parametrize(("shared", "own"), [(80, 10), (8, 1), (60, 20), (0, 1)])
def test_estimates_are_unbiased_and_as_close_as_independent_orders_would_be(shared, own):
    def text(pair, side):
        return " ".join(
            [f"{pair}x{n}" for n in range(shared)] + [f"{pair}{side}{n}" for n in range(own)]
        )

    pairs, exact = np.arange(2000), shared / (shared + 2 * own)
    one, other = (minhash.signatures(Texts.of(text(p, side) for p in pairs), 1) for side in "ab")
    agreeing = minhash.count_agreeing(one, pairs, other, pairs)
    assert agreeing.tolist() == (one == other).sum(axis=1).tolist()
    estimates, chance = minhash.estimate(agreeing.astype(int)), exact + (1 - exact) / 256
    assert estimates.mean() == pytest.approx(exact, abs=0.004)
    assert estimates.std() == pytest.approx((chance * (1 - chance) / 128) ** 0.5, rel=0.1)


@pytest.mark.parametrize(
    ("similarity", "rows"), [(0.5, 4), (0.7, 6), (0.8, 8), (0.9, 14), (1, 128)]
)
def test_bands_follow_from_the_similarity(similarity, rows):
    assert minhash.rows_per_band(similarity) == rows
    needed = minhash.bytes_needed(similarity)
    assert minhash.estimate(needed - 1) < similarity <= minhash.estimate(needed)


def test_band_keys_are_equal_only_for_the_same_band_with_the_same_bytes():
    found = np.random.default_rng(0).integers(0, 2, (300, 128), np.uint8)
    keys = minhash.band_keys(found, 6).reshape(-1).tolist()
    bands = [(at, row[at : at + 6].tobytes()) for row in found for at in range(0, 126, 6)]
    assert len(set(zip(keys, bands, strict=True))) == len(set(keys)) == len(set(bands))


def test_each_band_has_its_own_range_of_keys():
    found = np.random.default_rng(0).integers(0, 256, (99, 128), np.uint8)
    assert (minhash.band_keys(found, 8).view(np.uint64) >> 60 == np.arange(16)).all()
