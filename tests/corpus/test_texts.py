import numpy as np
import pytest

from corpus_pipeline.corpus.texts import Texts

DATA = np.frombuffer(b"abcdef", np.uint8)


@pytest.mark.parametrize(
    ("data", "starts", "ends", "words"),
    [
        (DATA, [0, 3], [3, 7], "3:7 are not a range within 6 bytes"),
        (DATA, [-1], [3], "-1:3"),
        (DATA, [4], [3], "4:3"),
        (DATA, [0, 1], [3], "same length"),
        (DATA, [0.0], [3.0], "int64"),
        (DATA[::2], [0], [3], "contiguous"),
        (DATA.view(np.uint16), [0], [3], "uint8"),
    ],
)
def test_offsets_that_a_kernel_would_misread_are_refused(data, starts, ends, words):
    with pytest.raises(ValueError, match=words):
        Texts(data, np.array(starts), np.array(ends))


def test_heads_end_between_characters():
    texts = Texts.from_sizes(np.frombuffer("aकb".encode(), np.uint8), np.array([4, 0, 1]))
    assert texts.heads(3).strings() == ["a", "", "b"]
