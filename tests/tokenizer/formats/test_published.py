"""What a tokenizer's class and config change in its files. `models_check` has transformers 4."""

import json
from importlib.util import find_spec

import pytest

from corpus_pipeline import PipelineError, Tokenizer
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from tests.stages.trained import warnings_of
from tests.support import unavailable
from tests.tokenizer.published import BUILT, behaviour, build, differences, model_of, wordpiece
from tests.tokenizer.samples import OLD_LIBRARY, our_ids

pytestmark = pytest.mark.library

# Version 5 puts other tokens around a text than version 4 does, or pads a Mistral model's batch on
# the right. We follow version 4.
DISPUTED = ("llama model", "llama, no BOS", "neox, BOS", *(n for n in BUILT if "mistral type" in n))


@pytest.mark.skipif(not OLD_LIBRARY, reason="transformers needs tokenizers 0.23")
@pytest.mark.parametrize("name", BUILT)
def test_transformers_does_with_our_folder_what_it_does_with_the_original(name, tmp_path):
    if not find_spec("transformers"):
        unavailable("transformers is not installed")
    Tokenizer.load(original := build(name, tmp_path / "original")).save(tmp_path / "first")
    Tokenizer.load(tmp_path / "first").save(tmp_path / "second")
    theirs, ours = behaviour(original), behaviour(tmp_path / "second")
    assert [part for part in ours if ours[part] != theirs[part]] == ["batch"] * (name in DISPUTED)


def test_a_difference_is_reported_unless_it_follows_version_4():
    one, two, three = ({"ids": [i]} for i in (1, 2, 3))
    assert not [*differences((one, two), (one, two)), *differences((one, two), (one, one))]
    assert "transformers 4 gives the ids [2], not [1]" in differences((one, two), (two, two))
    assert "transformers 5 gives the ids [3], not [2]" in differences((one, two), (one, three))


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("llama model", " a", "<s> ▁ ▁a"),
        ("gemma model", "a", "<bos> a"),
        ("llama model, not legacy", " a", "<s> ▁a </s>"),
        ("llama model, no prefix", "a", "<s> a"),
        ("llama, no BOS", "a", "▁a"),
        ("gpt2, prefix", "a", "Ġa"),
        ("bert, lower case", "River", "[CLS] river [SEP]"),
        ("bert, no accents", "River é", "[CLS] River e [SEP]"),
    ],
)
def test_the_config_and_the_class_decide_the_ids(name, text, tokens, tmp_path):
    tokenizer = Tokenizer.load(folder := build(name, tmp_path / "original"))
    ids = list(map(tokenizer.token_id, tokens.split()))
    assert tokenizer.encode(text, add_special_tokens=True) == ids
    assert our_ids(locate_tokenizer(str(folder)), [text], add_special_tokens=True) == [ids]
    tokenizer.save(tmp_path / "saved")
    config = json.loads((tmp_path / "saved/tokenizer_config.json").read_bytes())
    assert (config.get("padding_side") == "left") == name.startswith(("llama", "gemma"))


@pytest.mark.parametrize("name", [name for name in BUILT if " type" in name])
def test_llamas_class_stays_only_where_version_5_reads_it(name, tmp_path):
    Tokenizer.load(build(name, tmp_path / "original")).save(tmp_path / "saved")
    assert names_llama(tmp_path / "saved") == (name == "llama type")


def names_llama(folder):
    return "Llama" in json.loads((folder / "tokenizer_config.json").read_bytes())["tokenizer_class"]


@pytest.mark.parametrize(
    ("name", "setting", "warns"),
    [
        ("llama type", "added_tokens", True),
        ("llama type", "special_tokens", False),
        ("mistral type, both files", "added_tokens", False),
    ],
)
def test_giving_up_llamas_class_warns(name, setting, warns, run_stages, tmp_path, capsys):
    base = {"kind": "load_tokenizer", "path": str(build(name, tmp_path / "original"))}
    more = {"kind": "configure_tokenizer", "input": "base", setting: ["<think>"]}
    run = run_stages({"base": base, "bpe": more})
    assert ("version 4's ids under both" in warnings_of(capsys)) == warns
    assert (names_llama(run.path / "base") != names_llama(run.path / "bpe")) == warns


def test_a_llama_model_with_user_defined_pieces_warns_too(tmp_path, caplog):
    model_of(folder := build("llama model, legacy", tmp_path / "a"), user_defined_symbols=["<x>"])
    Tokenizer.load(folder).save(tmp_path / "saved")
    assert "version 4's ids under both" in caplog.text and not names_llama(tmp_path / "saved")


def test_an_uncased_tokenizer_finds_an_added_token_in_any_case(run_stages, tmp_path):
    base = {"kind": "load_tokenizer", "path": str(build("bert, lower case", tmp_path / "bert"))}
    more = {"kind": "configure_tokenizer", "input": "base", "added_tokens": ["riverside"]}
    tokenizer = Tokenizer.load(run_stages({"base": base, "more": more}).path / "more")
    assert tokenizer.encode("riverside Riverside RIVERSIDE") == [tokenizer.vocab_size - 1] * 3


def test_a_tokenizer_json_that_names_no_class_is_taken_as_it_is(tmp_path):
    wordpiece(tmp_path)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer.load(tmp_path)
    assert tokenizer.encode("River") == [tokenizer.token_id("River")]


def test_the_word_index_of_keras_is_named(tmp_path):
    keras = {"class_name": "Tokenizer", "config": {"word_index": '{"a": 1}'}}
    (tmp_path / "tokenizer.json").write_text(json.dumps(keras))
    with pytest.raises(PipelineError, match="word index of a Keras Tokenizer"):
        Tokenizer.load(tmp_path)
