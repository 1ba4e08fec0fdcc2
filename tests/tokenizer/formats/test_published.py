"""What a tokenizer's class and config change in its files. `models_check` has transformers 4."""

import json
from importlib.util import find_spec

import pytest

from corpus_pipeline import PipelineError, Tokenizer
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from tests.support import unavailable
from tests.tokenizer.published import BUILT, behaviour, build, differences, wordpiece
from tests.tokenizer.samples import OLD_LIBRARY, our_ids

pytestmark = pytest.mark.library

# Version 5 puts other tokens around a text than version 4 does, which we follow.
DISPUTED = ("llama model", "llama, no BOS", "neox, BOS")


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
