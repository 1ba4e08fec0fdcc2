from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.distinct_lines import distinct_lines
from corpus_pipeline.curation.lines import find_lines

LINES = ["a", "b", "कि", "a" * 8, "a" * 15, "a" * 16, "a" * 17, "a" * 32, "a" * 33]


def rows_and_items(documents):
    texts = Texts.of(map("\n".join, documents))
    rows, items = distinct_lines(texts, find_lines(texts))
    return rows.tolist(), items.tolist()


@given(st.lists(st.lists(st.sampled_from(LINES))))
def test_lines_are_numbered_and_counted_as_in_plain_python(documents):
    counts = Counter(line for own in documents for line in dict.fromkeys(own))
    rows, items = rows_and_items(documents)
    assert items == [list(counts).index(line) for own in documents for line in own]
    # Shards meet in the join, so a line's hash must not depend on what stands around it.
    assert rows == [[*rows_and_items([[line]])[0][0][:2], n] for line, n in counts.items()]


def test_each_half_of_a_hash_depends_on_every_byte_and_on_the_length():
    lines = {
        "a" * at + other + "a" * (size - at - 1)
        for size in range(2, 70)
        for at in range(size)
        for other in "ac\0"
    }
    rows, _ = rows_and_items([lines])
    assert len({row[0] for row in rows}) == len({row[1] for row in rows}) == len(lines)
