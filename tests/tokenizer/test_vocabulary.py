from dataclasses import replace

import pytest

from corpus_pipeline.tokenizer.summary import summarize
from corpus_pipeline.tokenizer.vocabulary import Vocabulary, show_token
from tests.tokenizer.samples import END, handmade, small_bpe, written


@pytest.mark.parametrize(
    ("token", "shown"),
    [
        (" हिन्दी".encode(), " हिन्दी"),
        ("क".encode() + b"\xe0\xa4", r"क\xe0\xa4"),
        (b"\n\x1b[0m", r"\n\x1b[0m"),
        (rb"\n", r"\\n"),
        ("\u200d\xa0".encode(), r"\u200d\u00a0"),
        (b"\xa0", r"\xa0"),
    ],
)
def test_tokens_are_shown_readably_and_apart(token, shown):
    assert show_token(token) == shown


def test_byte_level_tokens_are_found_by_text_or_as_written():
    bpe = small_bpe()
    vocabulary = Vocabulary(bpe.to_spec())
    assert [vocabulary.token_bytes(i) for i in range(vocabulary.size)] == bpe.tokens
    assert vocabulary.id_of("\n") == vocabulary.id_of("Ċ") == bpe.tokens.index(b"\n")
    assert (vocabulary.id_of(END), vocabulary.id_of("<none>")) == (0, None)
    assert (vocabulary.special_ids, vocabulary.unknown_id) == ({0}, None)


def test_wordpiece_prefixes_are_shown_and_are_not_text():
    model = {"vocab": {"[UNK]": 0, "##ab": 1}, "unk_token": "[UNK]"}
    vocabulary = Vocabulary({"model": model | {"continuing_subword_prefix": "##"}})
    assert (vocabulary.show(1), vocabulary.token_bytes(1), vocabulary.unknown_id) == (
        "##ab",
        b"ab",
        0,
    )


def test_unigram_spaces_and_fallback_bytes_are_text():
    model = {"vocab": [["▁है", 0], ["<0xE0>", 0], ["<unk>", 0]], "unk_id": 2, "byte_fallback": True}
    vocabulary = Vocabulary(
        {"model": model, "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"}}
    )
    assert [vocabulary.show(i) for i in range(2)] == [" है", r"\xe0"]
    assert vocabulary.unknown_id == 2


def test_the_digest_follows_the_ids_alone():
    def digest(bpe):
        return Vocabulary(bpe.to_spec()).digest

    bpe = handmade("a b", "c d")
    assert digest(bpe) == digest(replace(bpe, normalize="nfc")) != digest(handmade("c d", "a b"))


def test_summary(tmp_path):
    bpe = handmade("a b", "ab c", pattern="o200k", extra=[END.encode()], normalize="nfc")
    assert summarize(written(replace(bpe, special_tokens={END: 258}), tmp_path)) == {
        "model": "BPE",
        "byte_level": True,
        "vocab_size": 259,
        "merges": 2,
        "pattern": "o200k",
        "normalizer": ["NFC"],
        "pre_tokenizer": ["Split", "ByteLevel"],
        "longest_token_bytes": 3,
        "unknown_id": None,
        "added_tokens": 1,
        "special_tokens": {END: 258},
    }
