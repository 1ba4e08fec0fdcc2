import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.curation.join import link


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 64, -1, 2**40]), st.integers(0, 2))),
    st.integers(1, 2),
)
def test_rows_link_to_the_first_and_the_previous_with_their_key(rows, columns):
    links = link(np.array(rows, np.int64).reshape(-1, 2), columns)
    keys = [row[:columns] for row in rows]
    earlier = [[n for n in range(row) if keys[n] == key] or [row] for row, key in enumerate(keys)]
    assert links.first.tolist() == [own[0] for own in earlier]
    assert links.previous.tolist() == [own[-1] for own in earlier]
