import sys

from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.text_stats import text_stats

CHARACTERS = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
SPACES = "".join(filter(str.isspace, CHARACTERS))


def assert_agrees_with_python(texts):
    characters, words = text_stats(texts)
    documents = texts.strings()
    assert characters.tolist() == [len(document) for document in documents]
    assert words.tolist() == [len(document.split()) for document in documents]


@given(st.lists(st.text(SPACES + "aकि、—\u200d\u00a1😀", max_size=90)))
def test_generated_documents_with_and_without_gaps(documents):
    texts = Texts.of(documents)
    assert_agrees_with_python(texts)
    assert_agrees_with_python(texts.take(slice(None, None, -2)))


def test_every_code_point_inside_a_word_and_between_spaces():
    groups = [CHARACTERS[at : at + 50] for at in range(0, len(CHARACTERS), 50)]
    assert_agrees_with_python(Texts.of(glue.join(group) for group in groups for glue in "a "))


def test_documents_longer_than_the_narrow_sums():
    assert_agrees_with_python(Texts.of(["a " * 100_000, "x" * 70_000, "क\u3000a" * 40_000]))
