import codecs
import pickle
import re
import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import corpus_pipeline
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.tokenizer.api import Tokenizer, bundle_of, tokenizer_of
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.post_processor import template
from tests.support import EXAMPLES, ROOT
from tests.tokenizer.published import byte_level, gemma_shaped, model_of, wordpiece
from tests.tokenizer.samples import DOCUMENTS, from_hub, handmade, library_ids, small_bpe, written

pytestmark = pytest.mark.library


def assert_has_the_ids_of(file, tokenizer):
    expected = library_ids(file)
    assert [tokenizer.encode(text) for text in DOCUMENTS] == expected
    assert [ids.tolist() for ids in tokenizer.encode_batch(iter(DOCUMENTS))] == expected
    assert tokenizer.count(iter(DOCUMENTS)) == sum(map(len, expected))


def test_ids_are_those_of_tokenizers_and_decode_to_the_text(tmp_path):
    file = written(small_bpe(), tmp_path)
    tokenizer = Tokenizer.load(tmp_path)
    assert_has_the_ids_of(file, tokenizer)
    assert list(map(tokenizer.decode, tokenizer.encode_batch(DOCUMENTS))) == DOCUMENTS
    assert (tokenizer.vocab_size, len(tokenizer.encode_batch([])), tokenizer.count([])) == (
        317,
        0,
        0,
    )


@pytest.mark.hub
def test_a_name_on_the_hub_loads_without_its_truncation_and_padding():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    assert_has_the_ids_of(from_hub(name), Tokenizer.load(name))


def test_a_pickle_needs_no_file_and_saves_the_same_bytes(tmp_path):
    bpe = replace(small_bpe(), config=TokenizerConfig(chat_templates={"default": "{{ x }}"}))
    first = written(bpe, tmp_path / "first").parent
    files = {path.name: path.read_bytes() for path in first.iterdir()}
    pickled = pickle.dumps(Tokenizer.load(first))
    first.rename(tmp_path / "moved")
    for number, tokenizer in enumerate([pickle.loads(pickled), tokenizer_of(bpe)]):
        tokenizer.save(out := tmp_path / "new" / str(number))
        assert {path.name: path.read_bytes() for path in out.iterdir()} == files
        assert bundle_of(tokenizer).spec == bpe.to_spec()
        assert tokenizer.decode(tokenizer.encode("हिन्दी")) == "हिन्दी"


def test_a_rank_file_takes_a_pattern_and_lost_bytes_are_announced_once(tmp_path, caplog):
    (file := tmp_path / "ranks").write_text("YQ== 0\nIA== 1\nYSA= 2\n")
    with pytest.raises(ConfigError, match="holds no pattern"):
        Tokenizer.load(file)
    tokenizer = Tokenizer.load(file, pattern="none")
    assert tokenizer.encode("a ") == [2]
    assert caplog.text.count("bytes have no token") == 1
    tokenizer.save(tmp_path / "saved")
    Tokenizer.load(tmp_path / "saved")
    assert caplog.text.count("bytes have no token") == 2
    assert Tokenizer.load(file, pattern={"regex": "."}).encode("a ") == [0, 1]


@pytest.mark.parametrize(
    ("method", "argument", "error", "message"),
    [
        ("encode", ["a"], TypeError, "must be a str"),
        ("encode", "a\ud800", InputError, "surrogate"),
        ("encode_batch", "text", TypeError, "str"),
        ("encode_batch", ["a", None], TypeError, "NoneType"),
        ("encode_batch", ["a", "\udc80"], InputError, "surrogate"),
        ("count", "text", TypeError, "str"),
        ("decode", "97", TypeError, "one sequence of whole numbers"),
        ("decode", np.zeros((1, 2), int), TypeError, "one sequence of whole numbers"),
        ("decode", np.array([97.5]), TypeError, "one sequence of whole numbers"),
        ("decode", [256], InputError, "id 256 is not in this tokenizer"),
        ("token_bytes", -1, InputError, "id -1 is not in this tokenizer"),
        ("token_id", 5, TypeError, "must be a str"),
        ("save", "out/tokenizer.json", ValueError, "Use 'out'"),
    ],
)
def test_wrong_arguments_are_explained(method, argument, error, message):
    with pytest.raises(error, match=message):
        getattr(tokenizer_of(handmade()), method)(argument)


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    text = ROOT / "corpus_pipeline/builtin/text/hindi/science-monsoon.txt"
    monkeypatch.setattr("sys.argv", ["in_memory.py", str(text), str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "in_memory.py"))
    size, hindi, _ = capsys.readouterr().out.splitlines()
    assert size.endswith("with a vocabulary of 500")
    assert hindi == f"नमस्ते दुनिया {library_ids(tmp_path / 'tokenizer.json', ['नमस्ते दुनिया'])[0]}"


@pytest.mark.hub
def test_the_snippets_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/python.md").read_text("utf-8")
    exec("".join(re.findall("```python\n(.*?)```", page, re.DOTALL)), {})
    assert Tokenizer.load("my-tokenizer").vocab_size == 280


def test_the_constructor_points_to_load():
    with pytest.raises(TypeError, match=r"Tokenizer\.load"):
        Tokenizer("gpt2")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat_template.jinja", "{{ mine }}"),
        ("additional_chat_templates/tools.jinja", "{{ mine }}"),
        ("chat_template.json", '{"chat_template": "{{ mine }}"}'),
        ("tokenizer_config.json", '{"chat_template": "{{ mine }}"}'),
        ("special_tokens_map.json", '{"eos_token": "</s>"}'),
        ("added_tokens.json", '{"<new>": 256}'),
        ("tokenizer.sentencepiece", "an earlier model"),
        ("tokenizer.model", "an earlier model"),
        ("merges.txt", "a b"),
    ],
)
def test_saving_beside_the_file_of_another_tokenizer_is_refused(tmp_path, name, content):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=name):
        tokenizer_of(handmade()).save(tmp_path)
    assert files_in(tmp_path) == before


def test_saving_replaces_its_own_files_and_may_go_back_where_it_was_loaded(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    for text in ("{{ first }}", "{{ second }}"):
        config = TokenizerConfig(chat_templates={"default": text})
        tokenizer_of(handmade(config=config)).save(tmp_path)
        assert (tmp_path / "chat_template.jinja").read_text() == text
    (tmp_path / "added_tokens.json").write_text('{"<new>": 256}')
    Tokenizer.load(tmp_path).save(tmp_path)
    assert library_ids(tmp_path / "tokenizer.json", ["<new>"]) == [[256]]


def test_a_batch_of_columns_is_refused_and_not_read_as_its_keys():
    with pytest.raises(TypeError, match="not a mapping"):
        corpus_pipeline.train_bpe(["ab ab"], 257).count({"text": ["ab"]})


@pytest.mark.parametrize("wrong", [{"a": "x", "b": "y"}, ["a.txt", "b.txt"]])
def test_a_wrong_shape_of_balance_on_is_named(wrong):
    with pytest.raises(corpus_pipeline.ConfigError, match="balance_on must list"):
        corpus_pipeline.train_bpe({"a": ["x"], "b": ["y"]}, 257, balance_on=wrong)


def test_special_tokens_are_matched_added_and_skipped_on_request():
    special = ("<s>", "</s>", "<|im_end|>")
    bpe = replace(small_bpe(special=special), post_processor=template(["<s>"], [], {"<s>": 0}))
    tokenizer, text = tokenizer_of(bpe), "a<|im_end|>"
    a, plain = tokenizer.token_id("a"), tokenizer.encode(text)
    assert (tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id) == (0, 1, None)
    assert tokenizer.token_id("<|im_end|>") == 2 not in plain
    for add, match in product((False, True), repeat=2):
        ids = [0] * add + ([a, 2] if match else plain)
        options = {"add_special_tokens": add, "match_special_tokens": match}
        assert tokenizer.encode(text, **options) == ids
        assert tokenizer.encode_batch([text], **options)[0].tolist() == ids
        assert tokenizer.count([text], **options) == len(ids)
    assert tokenizer.decode([0, a, 2], skip_special_tokens=True) == "a"
    assert tokenizer.decode([0, a, 2]) == "<s>a<|im_end|>"
    with pytest.raises(KeyError):
        tokenizer.token_id("<|im_start|>")


@pytest.mark.parametrize("write", [byte_level, model_of, gemma_shaped, wordpiece])
def test_the_bytes_of_tokens_stream_to_the_decoded_text(write, tmp_path):
    write(tmp_path)
    tokenizer, stream = Tokenizer.load(tmp_path), codecs.getincrementaldecoder("utf-8")()
    first, *rest = ids = tokenizer.encode("a River rose. The\n\nनदी 中文 🙂 e\ufffd going")
    streamed = "".join(stream.decode(tokenizer.token_bytes(i)) for i in rest)
    assert tokenizer.decode([first]) + streamed == tokenizer.decode(ids)


def test_a_batch_is_a_column_for_datasets():
    from datasets import Dataset

    tokenizer = tokenizer_of(small_bpe())
    rows = Dataset.from_dict({"text": DOCUMENTS}).map(
        lambda batch: {"ids": tokenizer.encode_batch(batch["text"])}, batched=True
    )
    assert rows[:]["ids"] == list(map(tokenizer.encode, DOCUMENTS))
