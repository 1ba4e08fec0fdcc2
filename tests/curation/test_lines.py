import numpy as np
import regex
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus.excerpts import joined
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.lines import find_lines, ranges_without
from tests.curation.reference import stripped, without_lines

PARTS = ["\n", "\n", "\r\n", " ", "\u3000", "\u2028", "a", "b", "कि", "𐐀", "1", "ि"]
PARTS += ["-" * 70, " " * 70]  # longer than the block that a kernel reads at once
documents = st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join))


@given(documents, st.data())
def test_lines_are_found_and_removed_as_in_plain_python(documents, data):
    # With gaps between the documents, as in a selection.
    texts = Texts.of(part for text in documents for part in (text, "x")).take(slice(0, None, 2))
    lines = find_lines(texts)
    expected = [
        [stripped(line) for line in text.split("\n") if regex.search(r"\p{L}", line)]
        for text in documents
    ]
    found = lines.within(texts).strings()
    assert found == [line for own in expected for line in own]
    assert np.diff(lines.offsets).tolist() == list(map(len, expected))

    unwanted = {line for line in sorted(set(found)) if data.draw(st.booleans())}
    ranges = ranges_without(texts, lines, np.array([line in unwanted for line in found], bool))
    numbers = list(range(len(documents)))
    some = data.draw(st.lists(st.sampled_from(numbers))) if documents else []
    for which in (numbers, some):
        left = joined(texts, ranges, np.array(which, np.int64))
        assert left.strings() == [without_lines(documents[i], unwanted) for i in which]
