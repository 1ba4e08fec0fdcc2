import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.encoders import strings
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.tokenizer.encoders.utf8 import to_texts
from tests.tokenizer.samples import DOCUMENTS, small_bpe

pytestmark = pytest.mark.library


class Subclass(str):
    def __len__(self):
        return 0


@pytest.fixture(params=[None, {"type": "Lowercase"}], ids=["compiled", "reference"])
def encoder(request, monkeypatch):
    monkeypatch.setattr(strings, "BATCH_CHARACTERS", 200)
    return Encoder(small_bpe("none").to_spec() | {"normalizer": request.param}, "small")


def assert_converts(texts):
    converted = to_texts(texts, sum(map(len, texts)))
    assert list(map(bytes, converted.views())) == [text.encode() for text in texts]


def test_every_code_point_converts_at_every_width():
    every = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    assert_converts([every[:0x80], every[:0x100], every[:0xF800], every])


@given(st.lists(st.lists(st.sampled_from(["a", "b" * 31, *"é’न🙂", "न" * 20]), max_size=9)))
def test_any_mix_of_ascii_and_other_text_converts(parts):
    assert_converts(list(map("".join, parts)))


def test_batches_have_each_texts_ids_in_order(encoder):
    texts = [*DOCUMENTS * 9, np.str_("a b"), Subclass("न" * 5000)]
    expected = [encoder.reference.encode_string(text) for text in texts]
    found = encoder.encode_strings(iter(texts))
    assert [ids.tolist() for ids in found] == expected
    assert [found[i].tolist() for i in range(-len(found), 0)] == expected
    assert [ids.tolist() for ids in found[5:40:3]] == expected[5:40:3]
    assert encoder.count_strings(iter(texts)) == sum(map(len, expected))
    assert len(encoder.encode_strings([])) == encoder.count_strings([]) == 0


def test_a_long_text_has_the_ids_of_the_reference(encoder):
    text = "".join(DOCUMENTS) * 100
    assert encoder.encode_string(text) == encoder.reference.encode_string(text)


def test_the_caller_reads_the_iterable_and_stays_a_little_ahead(monkeypatch):
    monkeypatch.setattr(strings, "_cores", lambda: 2)
    readers = []
    texts = (readers.append(threading.get_ident()) or "a" * 4_000_000 for _ in range(100))
    assert next(strings.map_batches(lambda batch, _: len(batch), texts)) == 1
    assert readers == [threading.get_ident()] * 5


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("text", TypeError, "Put a single text in a list"),
        (["a"] * 99 + [b"a"], TypeError, r"texts\[99\] must be a str, not bytes"),
        (["a"] * 99 + ["ab\ud800"], InputError, r"texts\[99\] has the lone surrogate .* index 2"),
    ],
)
def test_a_wrong_item_is_named(encoder, texts, error, message):
    for method in (encoder.encode_strings, encoder.count_strings):
        with pytest.raises(error, match=message):
            method(texts)
    with pytest.raises(InputError, match="the text has the lone surrogate"):
        encoder.encode_string("\udfff")
