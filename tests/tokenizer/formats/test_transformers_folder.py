"""Folders as transformers saves them. Where it is installed, it is the authority."""

import json
from importlib.util import find_spec

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.config import read_config
from corpus_pipeline.tokenizer.files import local_files
from corpus_pipeline.tokenizer.formats.importing import read_tokenizer
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from tests.tokenizer.samples import END, OLD_LIBRARY, handmade, our_ids, read_bpe, written

pytestmark = pytest.mark.library

BPE = handmade("4 2", "o k", pattern="gpt2")
TEMPLATE = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
ROBERTA = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")


def folder_with(folder, files, extra=(END,)):
    """Write vocab.json, whose last tokens are `extra`, and merges.txt, and then the given files."""
    vocab = BPE.to_spec()["model"]["vocab"] | {name: 258 + i for i, name in enumerate(extra)}
    folder.mkdir(exist_ok=True)
    for name, content in ({"vocab.json": vocab, "merges.txt": "4 2\no k\n"} | files).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def loaded(folder):
    """Return the tokenizer.json that loading writes, and the warnings."""
    warnings, out = [], folder / "out"
    out.mkdir()
    read_tokenizer(local_files(folder), warnings.append).write(out)
    return out / "tokenizer.json", " ".join(warnings)


def stating(tokenizer_class, **settings):
    return {"tokenizer_config.json": {"tokenizer_class": tokenizer_class, **settings}}


@pytest.mark.parametrize(
    ("files", "extra", "text", "ids"),
    [
        (stating("GPT2Tokenizer"), [END], f"42{END}", [256, 258]),
        (stating("Qwen2Tokenizer"), [END], "42e\u0301", [52, 50, 0xC3, 0xA9]),
        ({"config.json": {"model_type": "qwen2"}}, [END], "42", [52, 50]),
        ({"config.json": {"model_type": "roberta"}}, ROBERTA, "ok", [258, 257, 260]),
        (stating("GPT2Tokenizer", add_prefix_space=True), [END], "ok", [32, 257]),
        (stating("GPT2Tokenizer", add_bos_token=True), [END], "ok", [258, 257]),
        (stating("GPT2Tokenizer", pad_token="[P]"), [END, "<x>"], "[P]<x>", [260, 60, 120, 62]),
        (
            stating("GPT2Tokenizer") | {"added_tokens.json": {"two words": 260, "okay": 259}},
            [END],
            "okaytwo words",
            [259, 260],
        ),
        (
            stating(
                "GPT2Tokenizer",
                added_tokens_decoder={"260": {"content": "<m>", "lstrip": True, "special": True}},
            ),
            [END, "a b"],
            "ok <m>",
            [257, 260],
        ),
    ],
)
def test_vocab_and_merges_get_the_ids_of_transformers(files, extra, text, ids, tmp_path):
    file, warnings = loaded(folder_with(tmp_path, files, extra))
    assert our_ids(file, [text], match_special_tokens=True, add_special_tokens=True) == [ids]
    assert not warnings
    if OLD_LIBRARY and find_spec("transformers"):
        from transformers import AutoTokenizer

        theirs, ours = map(AutoTokenizer.from_pretrained, (tmp_path, file.parent))
        assert theirs.encode(text) == ours.encode(text) == ids
        assert theirs.special_tokens_map == ours.special_tokens_map


def test_a_guess_is_a_warning(tmp_path):
    assert "GPT-2's is assumed" in loaded(folder_with(tmp_path / "a", stating("NewTokenizer")))[1]
    file, warnings = loaded(folder_with(tmp_path / "b", {"added_tokens.json": {"far": 300}}))
    assert our_ids(file, ["far"]) == [[259]] and "with id 300 but gets id 259" in warnings


def test_commands_see_tokens_that_only_the_config_adds(tmp_path):
    written(BPE, tmp_path)
    (tmp_path / "added_tokens.json").write_text('{"okay": 258}')
    assert our_ids(locate_tokenizer(str(tmp_path)), ["okay"]) == [[258]]


@pytest.mark.parametrize(
    ("files", "templates"),
    [
        ({"chat_template.jinja": TEMPLATE} | stating("", chat_template="old"), {}),
        (stating("", chat_template=TEMPLATE), {}),
        ({"chat_template.json": {"chat_template": TEMPLATE}}, {}),
        (
            {"chat_template.jinja": TEMPLATE, "additional_chat_templates/rag.jinja": "r"},
            {"rag": "r"},
        ),
        (stating("", chat_template=[{"name": "default", "template": TEMPLATE}]), {}),
    ],
)
def test_chat_templates_are_found_wherever_transformers_keeps_them(files, templates, tmp_path):
    file, _ = loaded(folder_with(tmp_path, files))
    assert read_config(file).chat_templates == {"default": TEMPLATE} | templates


def test_a_config_survives_loading_and_rewriting_but_its_code_does_not(tmp_path):
    kept = {"model_max_length": 8192, "padding_side": "left"}
    files = stating("GPT2Tokenizer", auto_map={"AutoTokenizer": "x.Y"}, bos_token=None, **kept)
    roles = {"eos_token": {"content": "<e>"}, "image_token": "<i>"}
    files["special_tokens_map.json"] = roles | {"additional_special_tokens": ["<a>"]}
    copy = written(read_bpe(loaded(folder_with(tmp_path, files))[0]), tmp_path / "copy")
    assert json.loads(copy.with_name("tokenizer_config.json").read_bytes()) == kept | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        "eos_token": "<e>",
        "unk_token": END,
        "extra_special_tokens": {"image_token": "<i>"},
        "additional_special_tokens": ["<a>"],
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (stating("", chat_template=5), "tokenizer_config.json: chat_template is neither"),
        (stating("", added_tokens_decoder={"x": {}}), "tokenizer_config.json: an added token"),
        ({"added_tokens.json": {"a": None}}, "added_tokens.json: an added token"),
        ({"vocab.json": {"a": 0, "b</w>": 1, "ab</w>": 2}, "merges.txt": "a b</w>"}, "CLIP"),
    ],
)
def test_a_bad_companion_is_named(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        loaded(folder_with(tmp_path, files))
