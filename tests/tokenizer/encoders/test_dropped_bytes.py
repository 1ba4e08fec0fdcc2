import pytest

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.encoders.encoder import Encoder, open_encoder
from corpus_pipeline.tokenizer.spec import added_token, new_spec
from tests.tokenizer.samples import from_hub, handmade

pytestmark = pytest.mark.library


def dropped(spec, *documents):
    return Encoder(spec, "test").dropped_bytes(Texts.of(documents)).tolist()


def test_bytes_that_a_byte_level_vocabulary_lacks():
    spec = handmade("a b").to_spec()
    assert dropped(spec, "a#b", "न") == [0, 0]
    del spec["model"]["vocab"]["#"], spec["model"]["vocab"]["à"]  # the first byte of न
    spec["model"]["vocab"]["<#>"] = 257
    spec["added_tokens"] = [added_token("<#>", 257, special=False)]
    assert dropped(spec, "a#b##", "", "ab", "नन", "<#>#", "＃") == [3, 0, 0, 2, 1, 0]
    assert dropped(spec | {"normalizer": {"type": "NFKC"}}, "＃", "a") == [1, 0]
    spec["model"]["unk_token"] = "a"
    assert dropped(spec, "#") == [0]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0, 7, 1]),
        ({"byte_fallback": True}, [0, 6, 0]),
        ({"continuing_subword_prefix": "##"}, [1, 8, 1]),
        ({"unk_token": "a"}, [0, 0, 0]),
    ],
)
def test_characters_that_a_vocabulary_lacks(settings, expected):
    model = {"type": "BPE", "vocab": {"a": 0, "b": 1, "<0x23>": 2}, "merges": [], **settings}
    spec = new_spec(added_tokens=[], pre_tokenizer={"type": "WhitespaceSplit"}, model=model)
    assert dropped(spec, "ab a", "नa न#", "#") == expected


@pytest.mark.hub
def test_smollm2_drops_a_control_byte():
    encoder = open_encoder(from_hub("HuggingFaceTB/SmolLM2-135M-Instruct"))
    assert encoder.dropped_bytes(Texts.of(["a\x04b\x04", "हिन्दी"])).tolist() == [2, 0]
