"""Normalising and stripping by spans equal Python's own, on batches with gaps."""

import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.normalize import normalize_texts
from corpus_pipeline.pretokenize.stripping import strip_lines

EVERY = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
SPACES = [character for character in EVERY if character.isspace()]
PARTS = [*SPACES, *"\n\n\naé\u200b、😀क\u093c\u0958\u0301\u0323\u1100\u1161\u11a8가ﬁ", "x" * 70]
documents = st.lists(st.lists(st.sampled_from(PARTS), max_size=30).map("".join), max_size=6)
FORMS = ["nfc", "nfd", "nfkc", "nfkd"]


def with_gaps(texts):
    spaced = Texts.of(part for text in texts for part in (" \n\u0301", text))
    return spaced.take(np.arange(1, len(spaced), 2))


def stripped(text):
    return "\n".join(line.strip() for line in text.split("\n"))


@given(documents, st.sampled_from(FORMS))
def test_generated_text(texts, form):
    assert strip_lines(with_gaps(texts)).strings() == list(map(stripped, texts))
    expected = [unicodedata.normalize(form.upper(), text) for text in texts]
    assert normalize_texts(with_gaps(texts), form).strings() == expected


def test_every_character_at_the_ends_of_a_line():
    text = "\n".join(EVERY)
    assert strip_lines(Texts.of([text])).strings() == [stripped(text)]


@pytest.mark.parametrize("form", FORMS)
def test_every_assigned_character_alone_and_before_a_mark(form):
    assigned = [c for c in EVERY if unicodedata.category(c) not in ("Cn", "Co")]
    texts = ["".join(assigned), "\u0301".join(assigned)]
    expected = [unicodedata.normalize(form.upper(), text) for text in texts]
    assert normalize_texts(Texts.of(texts), form).strings() == expected
