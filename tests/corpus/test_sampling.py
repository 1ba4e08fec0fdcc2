import hashlib
import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus import sampling
from corpus_pipeline.corpus.hashing import hash_positions, hash_texts
from corpus_pipeline.corpus.sampling import draw


def splitmix64(state, count):
    for _ in range(count):
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def test_the_hashes_are_as_documented():
    assert next(splitmix64(0, 1)) == 0xE220A8397B1DCDAF  # the generator's published first output
    start = int.from_bytes(hashlib.sha256(b"-7:").digest()[:8], "little")
    assert hash_positions(-7, 2, 3).tolist() == list(splitmix64(start, 5))[2:]
    assert hash_texts(1, [b"ab"]).tobytes() == hashlib.sha256(b"1:ab").digest()[:8]


def draw_plainly(sizes, budget, seed):
    if sum(sizes) <= budget:
        return dict(enumerate(sizes))
    kept = {}
    for position in np.argsort(hash_positions(seed, 0, len(sizes))).tolist():
        if budget > 0:
            kept[position] = min(sizes[position], budget)
        budget -= sizes[position]
    return kept


@given(
    st.lists(st.lists(st.integers(0, 9), max_size=20), min_size=1, max_size=4),
    st.integers(1, 200),
    st.integers(0, 5),
    st.sampled_from([1, 14]),
)
def test_the_draw_matches_a_plain_sort(batches, budget, seed, bits):
    arrays = [np.array(batch, np.int64) for batch in batches]
    usual, sampling._BUCKET_BITS = sampling._BUCKET_BITS, bits  # few buckets hold many documents
    try:
        chosen = draw(lambda: arrays, budget, seed)
    finally:
        sampling._BUCKET_BITS = usual
    kept, first = {}, 0
    for sizes in arrays:
        which, sizes_kept = chosen.kept(first, sizes)
        kept |= dict(zip((first + which).tolist(), sizes_kept.tolist(), strict=True))
        first += len(sizes)
    assert kept == draw_plainly([size for batch in batches for size in batch], budget, seed)


def test_memory_does_not_grow_with_the_corpus():
    batch = np.full(10_000, 1000)
    tracemalloc.start()
    draw(lambda: [batch] * 500, 10**9, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 10_000  # under a byte for each document
