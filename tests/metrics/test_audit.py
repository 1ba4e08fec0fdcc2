from dataclasses import replace

import pytest

from corpus_pipeline.cli.output.audit_text import audit_text
from corpus_pipeline.metrics.audit import audit
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.spec import new_spec, write_spec
from corpus_pipeline.tokenizer.training.plan import untrained

pytestmark = pytest.mark.library


def audit_of(folder, *pairs, pattern="o200k", without=b""):
    bpe = untrained(["<|endoftext|>"], Pattern.named(pattern), None)
    tokens = [token for token in bpe.tokens if token != without] + [a + b for a, b in pairs]
    merges = [(tokens.index(a), tokens.index(b)) for a, b in pairs]
    replace(bpe, tokens=tokens, merges=merges).write(folder)
    return audit(folder / "tokenizer.json")


def test_tokens_are_counted_by_script(tmp_path):
    ka, zhe = "क".encode(), "ж".encode()
    pairs = (ka[:1], ka[1:2]), (ka[:2], ka[2:]), (b" ", ka), (zhe[:1], zhe[1:]), (b"a", zhe)
    found = audit_of(tmp_path, *pairs)
    scripts = {"Bytes": 129, "Common": 76, "Latin": 52, "Devanagari": 2, "Cyrillic": 1, "Mixed": 1}
    assert found["tokens_by_script"] == scripts
    assert found["partial_character_tokens"] == 1
    assert found["missing_bytes"] == found["unreachable_tokens"] == []
    assert found["roles"] == {"eos": {"id": 0, "token": "<|endoftext|>"}}


def test_missing_bytes_and_unreachable_tokens_are_named(tmp_path):
    overtaken = (b"a", b"b"), (b"b", b"c"), (b"a", b"bc")
    partial = (b"b", b"\xe0"), (b"a", b"b\xe0")
    found = audit_of(tmp_path, *overtaken, *partial, (b"x", b" "), (b" ", b" "), without=b"\x04")
    assert [own["token"] for own in found["unreachable_tokens"]] == ["abc", "ab\\xe0", "x "]
    assert found["missing_bytes"] == [4]
    text = audit_text(found)
    assert "1: 0x04" in text and "3: 'abc' = 258, " in text


@pytest.mark.parametrize(
    ("pattern", "rule"),
    [("gpt2", "not split"), ("o200k", "groups of 3 from the left"), ("qwen2", "single digits")],
)
def test_the_rule_for_digits_is_the_pre_tokenizers(tmp_path, pattern, rule):
    digits = audit_of(tmp_path, (b"3", b"4"), pattern=pattern)["digits"]
    assert (digits["rule"], digits["longest_token"]) == (rule, 2)
    assert ("34" in digits["example"]) == (pattern == "gpt2")


def test_wordpiece_tokens_that_its_normalizer_rules_out_are_unreachable(tmp_path):
    vocab = {name: i for i, name in enumerate(["[UNK]", "q", "the", "##ing", "The", "##q", "∞"])}
    model = {"type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    steps = {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "BertPreTokenizer"}}
    write_spec(new_spec(added_tokens=[], model=model, **steps), tmp_path)
    found = audit(tmp_path / "tokenizer.json")
    assert found["unreachable_tokens"] == [{"id": 4, "token": "The"}]
    assert found["missing_bytes"] is None
    assert found["tokens_by_script"] == {"Latin": 5, "Common": 1}
