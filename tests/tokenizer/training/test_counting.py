import pytest

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import NAMED, Pattern
from corpus_pipeline.tokenizer.training.counting import count_texts
from tests.pretokenize.tricky_text import random_documents

pytestmark = pytest.mark.library


def counted(documents, pattern):
    counts = count_texts(Texts.of(documents), pattern)
    return list(zip(counts.words.strings(), counts.counts.tolist(), strict=True))


@pytest.mark.parametrize(
    ("source", "text", "words"),
    [
        ("[a-z]+", "ab, cd!", ["ab", ", ", "cd", "!"]),  # text between matches is kept
        (r"[\p{L}&&[^\p{Han}]]+", "ab語語cd&", ["ab", "語語", "cd", "&"]),
    ],
)
def test_a_custom_regex_means_what_it_means_in_tokenizer_json(source, text, words):
    assert counted([text, ""], Pattern.of_regex(source)) == [(word, 1) for word in words]


def test_the_reference_and_the_scanner_count_alike():
    documents, disguised = random_documents(300), Pattern.of_regex(f"(?:{NAMED['o200k']})")
    assert not disguised.scannable
    assert counted(documents, disguised) == counted(documents, Pattern.named("o200k"))
