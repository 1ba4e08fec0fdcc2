import base64
import json
import re

import pytest

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.patterns import NAMED, Pattern
from corpus_pipeline.stages.tokenizer.load_tokenizer import written as written_output
from corpus_pipeline.tokenizer.files import MAX_FILE_BYTES, local_files
from corpus_pipeline.tokenizer.formats.exporting import export_tokenizer
from corpus_pipeline.tokenizer.formats.importing import read_tokenizer
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from tests.tokenizer.samples import (
    END,
    from_hub,
    library_ids,
    our_ids,
    read_bpe,
    small_bpe,
    tiktoken_encoding,
    written,
)

pytestmark = pytest.mark.library

BYTE_RANKS = "".join(f"{base64.b64encode(bytes([i])).decode()} {i}\n" for i in range(256))
O200K = Pattern.named("o200k")


@pytest.fixture
def load(tmp_path):
    def load(path, *settings):
        (tmp_path / "out").mkdir(exist_ok=True)
        bundle = read_tokenizer(local_files(path), load.warnings.append, *settings)
        return written_output(bundle, tmp_path / "out", str(path)).file

    load.warnings = []
    return load


@pytest.fixture
def saved(tmp_path):
    """A folder that holds a small tokenizer in the given format."""

    def save(format):
        bpe = small_bpe("none", ()) if format == "pairs" else small_bpe("gpt2")
        file = written(bpe, tmp_path / "json")
        if format != "json":
            (tmp_path / format).mkdir()
            export_tokenizer(file, format, tmp_path / format, lambda message: None)
        return tmp_path / format

    return save


@pytest.mark.parametrize("format", ["json", "gpt2", "tiktoken", "pairs"])
def test_files_as_windows_saves_them_give_the_same_tokenizer(format, saved, load):
    folder, settings = saved(format), [O200K] if format == "tiktoken" else []
    clean = load(folder, *settings).read_bytes()
    for file in folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b" \r\n") + b"\r\n")
    assert load(folder, *settings).read_bytes() == clean


def test_gpt2_files_give_back_the_tokenizer_by_either_name(saved, load):
    folder = saved("gpt2")
    for file in list(folder.iterdir()):
        file.rename(file.with_name(f"gpt2-{file.name}"))
    for path in (folder, folder / "gpt2-vocab.json", folder / "gpt2-merges.txt"):
        assert read_bpe(load(path)) == small_bpe("gpt2")


@pytest.mark.hub
def test_gpt2s_two_files_give_the_ids_of_its_tokenizer_json(load):
    from_hub("openai-community/gpt2", "merges.txt")
    file = load(from_hub("openai-community/gpt2", "vocab.json"))
    expected = library_ids(from_hub("openai-community/gpt2"), match=True)
    assert our_ids(file, match_special_tokens=True) == expected


def test_special_tokens_take_the_lowest_free_ids_or_the_given_ones(saved, load):
    folder = saved("tiktoken")
    assert read_bpe(load(folder, O200K, [END, "<x>"])).special_tokens == {END: 0, "<x>": 317}
    assert our_ids(load(folder, O200K, {END: 400}), [END], match_special_tokens=True) == [[400]]
    with pytest.raises(ConfigError, match="cannot have the id 1, which belongs to '!'"):
        load(folder, O200K, {END: 1})


def test_settings_must_fit_the_format(saved, load, tmp_path):
    (saved("tiktoken") / "tiktoken.json").unlink()
    with pytest.raises(ConfigError, match="holds no pattern"):
        load(tmp_path / "tiktoken")
    with pytest.raises(ConfigError, match="Remove `pattern`"):
        load(saved("json"), O200K)


def test_an_exported_rank_file_reads_back_with_its_pattern_and_special_tokens(saved, load):
    bpe = read_bpe(load(saved("tiktoken")))
    assert (bpe.pattern.name, bpe.special_tokens) == ("gpt2", {END: 0})


def test_oddities_that_tiktoken_accepts_are_at_most_warnings(tmp_path, load):
    (file := tmp_path / "odd").write_text(BYTE_RANKS[7:] + "YQ== 256\n= 257\nYWI= 258\n")
    encoding, texts = tiktoken_encoding(file, NAMED["o200k"], {}), ["a", "ab ba"]
    assert our_ids(load(file, O200K), texts) == [encoding.encode(text) for text in texts]
    assert "listed again on 1 line, from line 256" in load.warnings[0]
    assert "1 of the 256 bytes have no token (the first is 0x00)" in load.warnings[1]


def test_pairs_merge_in_the_order_of_their_ids(tmp_path, load):
    (tmp_path / "pairs.json").write_text('{"256, 99": 257, "97,98": 256}')
    assert our_ids(load(tmp_path), ["abc ab"]) == [[257, 32, 256]]


DOUBLING = json.dumps({"97,97": 256} | {f"{i},{i}": i + 1 for i in range(256, 320)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("<!DOCTYPE html>", "it begins '<!DOCTYPE html>'"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ('{"model":\n {"vocab": ', ":2:12: not valid JSON"),
        ('{"architectures": []}', "no 'model' (it has 'architectures')"),
        ('{"a": 0}', "without its merges"),
        ('{"model": {}}', "no 'model' with a 'vocab'"),
        ('{"model": {"vocab": {"a": 99999999999}}}', "'a' has the id 99999999999"),
        ('{"model": {"vocab": {"a": 0}}, "added_tokens": [{}]}', "no 'content'"),
        ('{"model": {"vocab": {"a": 0}, "merges": ["a b"]}}', "cannot load it"),
        ('{"97,300": 256}', "uses id 300"),
        ('{"97,98": 255}', "makes id 255"),
        ('{"97,98": "256"}', "'97,98' has the id '256'"),
        ('{"97,98": 256, "x": 257}', "'x' is not two ids"),
        ('{"97,97": 256, "256,97": 257, "97,256": 258}', "ids 257 and 258 have the same"),
        (DOUBLING, "pass the limit"),
        (BYTE_RANKS + "YWI=\n", ":257: 'YWI=' is not a token"),
        (BYTE_RANKS + "YWI= 5\n", "two tokens have the id 5"),
        (BYTE_RANKS + "YWI= 99999999999\n", "from 0 to 16,777,215"),
        ("[PAD]\r\n[UNK]\r\nhi\r\n", "BERT's vocab.txt"),
        ("GGUF\3", "a GGUF model"),
        ("<unk>\t0\n<s>\t0\n", "Use the .model file"),
        (
            '{"config": {"default_num_special_tokens": "3", "default_vocab_size": 9}, "vocab": []}',
            "sizes '3' and 9 are not both whole numbers",
        ),
        ("minbpe v1\n", "a minbpe model"),
        ('{"config": {}, "vocab": []}', "tekken.json: it has no 'default_num_special_tokens'"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_is_named_with_its_fault(content, message, tmp_path, load):
    (file := tmp_path / "bad").write_text(content)
    with pytest.raises(InputError, match=f"^{re.escape(str(file))}.*{re.escape(message)}"):
        load(file, *[O200K] * content.startswith("AA=="))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: [*lines, "a b c"], ":62: 'a b c' is not two tokens"),
        (lambda lines: [*lines, "q z"], ":62: 'qz' is not in vocab.json"),
    ],
)
def test_merges_that_do_not_fit_their_vocabulary_are_refused(edit, message, saved, load):
    file = saved("gpt2") / "merges.txt"
    file.write_text("\n".join(edit(file.read_text("utf-8").splitlines())), "utf-8")
    with pytest.raises(InputError, match=message):
        load(file)


def test_removed_merges_are_a_warning(saved, load):
    file = saved("gpt2") / "merges.txt"
    file.write_text("\n".join(file.read_text("utf-8").splitlines()[:-5]), "utf-8")
    assert read_bpe(load(file)).merges == small_bpe("gpt2").merges[:-5]
    assert "no merge makes 5 tokens" in load.warnings[0]


def test_commands_take_a_pattern_by_name_or_as_a_regex(tmp_path):
    (file := tmp_path / "ranks").write_text(BYTE_RANKS)
    assert read_bpe(locate_tokenizer(str(file), "o200k")).pattern == O200K
    assert read_bpe(locate_tokenizer(str(file), r"\S+")).pattern.regex == r"\S+"
    with pytest.raises(ConfigError, match="Did you mean 'cl100k'"):
        locate_tokenizer(str(file), "cl100k_base")


def test_a_huge_file_is_refused_unread(tmp_path, load):
    with (tmp_path / "weights").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="the limit for a tokenizer is 500 MB"):
        load(tmp_path / "weights")


def test_commands_take_any_format_and_help_with_a_wrong_path(saved, tmp_path):
    assert read_bpe(locate_tokenizer(str(saved("gpt2")))) == small_bpe("gpt2")
    assert locate_tokenizer(str(tmp_path / "json")) == tmp_path / "json" / "tokenizer.json"
    with pytest.raises(InputError, match=r"Did you mean 'tokenizer\.json'"):
        locate_tokenizer(str(tmp_path / "json" / "tokeniser.json"))
    with pytest.raises(InputError, match=re.escape(f"Use {tmp_path / 'json'}.")):
        locate_tokenizer(str(tmp_path))
