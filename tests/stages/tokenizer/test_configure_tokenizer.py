from dataclasses import replace
from importlib.util import find_spec

import pytest

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.post_processor import template
from corpus_pipeline.tokenizer.vocabulary import Vocabulary
from tests.support import ROOT, unavailable
from tests.tokenizer.samples import OLD_LIBRARY, from_hub, handmade, library_ids, written

pytestmark = pytest.mark.library

PLAIN = handmade("a b", pattern="gpt2")
WRAPPING = replace(
    handmade(extra=[b"", b"<s>", b"</s>"]),
    special_tokens=(IDS := {"<s>": 257, "</s>": 258}),
    post_processor=template(["<s>"], ["</s>"], IDS),
)


@pytest.fixture
def configure(run_stages, tmp_path):
    def run(base=PLAIN, **settings):
        path = written(base, tmp_path / "base") if hasattr(base, "merges") else base
        stages = {
            "base": {"kind": "load_tokenizer", "path": str(path)},
            "out": {"kind": "configure_tokenizer", "input": "base", **settings},
        }
        return run_stages(stages).path / "out/tokenizer.json"

    return run


@pytest.mark.parametrize(("base", "first"), [(PLAIN, 257), (WRAPPING, 259)])
def test_new_ids_follow_the_highest_in_the_order_of_the_settings(base, first, configure):
    file = configure(
        base,
        pad_to_multiple_of=8,
        reserved_tokens=1,
        added_tokens=["नमस्ते जी"],
        special_tokens=["<|a|>", "<|reserved_0|>"],
    )
    text = "<|a|><|reserved_0|>नमस्ते जी<|reserved_1|><|reserved_2|>"
    assert library_ids(file, [text], match=True) == [list(range(first, first + 5))]
    assert library_ids(file, ["<|a|>नमस्ते जी"]) == [[*b"<|a|>", first + 2]]
    assert Vocabulary.read(file).size == 264


@pytest.mark.parametrize(
    ("base", "settings", "ids"),
    [
        (PLAIN, {"roles": {"bos": "<b>"}}, [120]),
        (PLAIN, {"roles": {"bos": "<b>"}, "add_bos": True}, [257, 120]),
        (WRAPPING, {}, [257, 120, 258]),
        (WRAPPING, {"add_bos": True}, [257, 120, 258]),
        (WRAPPING, {"add_bos": False}, [120, 258]),
        (WRAPPING, {"roles": {"bos": "<b>"}}, [259, 120, 258]),
    ],
)
def test_add_bos_changes_only_the_token_before_a_text(base, settings, ids, configure):
    file = configure(base, special_tokens=["<b>"], **settings)
    assert library_ids(file, ["x"], add=True) == [ids]


def test_an_edited_template_is_copied_again_and_never_rendered(configure, tmp_path):
    for text in ("{{ 1 / 0 }}", "{% if %}"):
        (tmp_path / "t.jinja").write_bytes(b"\xef\xbb\xbf" + text.encode() + b"\r\n")
        file = configure(chat_template="t.jinja")
        assert file.with_name("chat_template.jinja").read_bytes() == text.encode() + b"\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"special_tokens": ["<e>"], "roles": {"eos": "<ee>"}}, "Did you mean '<e>'"),
        ({"roles": {"eos": "ab"}}, "no special token 'ab'"),
        ({"add_bos": True}, "no token has the role bos"),
        ({"special_tokens": ["<e>"], "added_tokens": ["<e>"]}, "listed twice"),
        ({"added_tokens": ["café"]}, "would decode as other text"),
        ({"chat_template": "{{ messages }}"}, "Save the template in a file"),
        ({"reserved_tokens": "1e9"}, "reserved_tokens"),
    ],
)
def test_mistakes_are_explained(settings, message, configure):
    with pytest.raises(PipelineError, match=message):
        configure(**settings)


@pytest.mark.hub
def test_a_sentencepiece_model_stays_with_its_tokenizer(configure):
    model = from_hub("google-t5/t5-small", "spiece.model")
    bundle = Bundle.read(configure(model, special_tokens=["<|x|>"]))
    assert bundle.sentencepiece == model.read_bytes()
    assert Vocabulary(bundle.spec).id_of("<|x|>") == Vocabulary(bundle.spec).size - 1


@pytest.mark.skipif(not OLD_LIBRARY, reason="transformers needs tokenizers 0.23")
def test_transformers_pads_and_applies_the_template(configure):
    if not find_spec("transformers"):
        unavailable("transformers is not installed")
    from transformers import AutoTokenizer

    file = configure(
        special_tokens=["<|im_start|>", "<|im_end|>", "<|pad|>"],
        roles={"eos": "<|im_end|>", "pad": "<|pad|>"},
        chat_template=str(ROOT / "configs/chatml.jinja"),
        model_max_length=2,
    )
    auto = AutoTokenizer.from_pretrained(file.parent)
    assert auto(["ab", "xyz"], padding=True, truncation=True).data == {
        "input_ids": [[256, 259], [120, 121]],
        "attention_mask": [[1, 0], [1, 1]],
    }
    chat = auto.apply_chat_template([{"role": "u", "content": "ab"}])["input_ids"]
    assert chat == [257, *b"u\n", 256, 258, 10]
