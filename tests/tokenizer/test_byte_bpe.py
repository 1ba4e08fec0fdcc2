import pickle
from dataclasses import replace

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level, to_byte_level
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from tests.tokenizer.samples import (
    DOCUMENTS,
    END,
    from_hub,
    handmade,
    library_ids,
    read_bpe,
    small_bpe,
    written,
)

pytestmark = pytest.mark.library


def test_the_byte_level_alphabet_is_gpt2s():
    assert to_byte_level(b" he\n\xad\xff") == "ĠheĊŃÿ"
    assert from_byte_level(to_byte_level(bytes(range(256)))) == bytes(range(256))
    assert [from_byte_level(name) for name in ("a b", "\xad", "हि")] == [None] * 3


@pytest.mark.parametrize("pattern", ["o200k", "gpt2", "none", r"\p{L}+"])
def test_a_written_tokenizer_reads_back_and_loses_no_text(pattern, tmp_path):
    file = written(small_bpe(pattern), tmp_path)
    assert read_bpe(file) == small_bpe(pattern)
    assert [open_encoder(file).decode(ids) for ids in library_ids(file)] == DOCUMENTS


def test_the_normal_form_is_applied(tmp_path):
    file = written(handmade(normalize="nfc"), tmp_path)
    assert library_ids(file, ["e\u0301"]) == [list("é".encode())]
    assert read_bpe(file).normalize == "nfc"


def test_a_special_token_keeps_its_id_after_a_gap(tmp_path):
    bpe = replace(handmade(extra=[b"", b"", END.encode()]), special_tokens={END: 258})
    assert library_ids(written(bpe, tmp_path), [END], match=True) == [[258]]


def test_a_special_token_that_is_written_like_an_ordinary_one_is_refused():
    bpe = replace(handmade(extra=["é".encode()]), special_tokens={"é": 256})
    with pytest.raises(InputError, match="both id 233 and id 256"):
        bpe.to_spec()


@pytest.mark.hub
def test_roberta_keeps_its_ids_and_its_post_processor_through_reading_and_writing(tmp_path):
    original, documents = from_hub("FacebookAI/roberta-base"), [*DOCUMENTS, "a <mask> b"]
    copy = written(read_bpe(original), tmp_path)
    flags = {"add": True, "match": True}
    assert library_ids(copy, documents, **flags) == library_ids(original, documents, **flags)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "characters"),
        ({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "adds a space"),
        ({"model": {"type": "WordPiece"}}, "WordPiece"),
    ],
)
def test_other_tokenizers_are_refused_with_a_reason(change, reason):
    with pytest.raises(NotByteBpe, match=reason) as raised:
        ByteBpe.of_spec(handmade().to_spec() | change)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
