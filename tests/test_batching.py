from corpus_pipeline.batching import batched
from corpus_pipeline.units import listed


def test_batches_keep_to_both_limits_and_a_large_item_goes_alone():
    assert list(batched([3, 4, 9, 1], int, 8)) == [[3, 4], [9], [1]]
    assert list(batched([0, 0, 0], int, 8, max_items=2)) == [[0, 0], [0]]
    assert list(batched([], int, 8)) == []


def test_a_long_list_is_abridged_but_never_by_just_one():
    assert [listed("abcdef"[:n]) for n in (1, 2, 4, 6)] == [
        "a",
        "a and b",
        "a, b, c and d",
        "a, b, c and 3 more",
    ]
