"""Tokens added in SentencePiece's style, and fallback bytes, with sentencepiece as the judge."""

import json
import random

import pytest
from sentencepiece import SentencePieceProcessor

from corpus_pipeline import PipelineError, Tokenizer
from corpus_pipeline.tokenizer.encoders.compiled import CompiledEncoder
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.formats.exporting import export_tokenizer
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES
from tests.tokenizer.published import GEMMA, gemma_shaped, llama_json, model_of
from tests.tokenizer.samples import library_ids

pytestmark = pytest.mark.library

# The merges join the start of `the|end`, and the rest of `<<unk>` is another token's name.
SPECIAL = ["the|end", "<<unk>", "न|\nल"]
BASES = {
    "tokenizer.json": llama_json,
    "model": model_of,
    "no prefix": lambda f: model_of(f, GEMMA),
}


def configured(run_stages, base, **settings):
    stages = {
        "base": {"kind": "load_tokenizer", "path": str(base)},
        "bpe": {"kind": "configure_tokenizer", "input": "base", **settings},
        "model": {"kind": "export", "input": "bpe", "format": "sentencepiece"},
    }
    path = run_stages(stages).path
    return path / "bpe", SentencePieceProcessor(model_file=str(path / "model/tokenizer.model"))


@pytest.mark.parametrize("base", BASES)
def test_a_name_between_added_tokens_is_plain_text(base, run_stages, tmp_path):
    settings = {"special_tokens": SPECIAL, "added_tokens": ["<think>", "New York"]}
    folder, model = configured(run_stages, BASES[base](tmp_path), **settings)
    tokenizer, file = Tokenizer.load(folder), folder / "tokenizer.json"
    of_bytes = [f"{start}{name}" for name in BYTE_NAMES for start in ("", "<think>")]
    texts = [*of_bytes, *(f"<think>{name}New York" for name in [*SPECIAL, "</s>", "<unk>"])]
    expected = model.encode(texts)
    assert list(map(tokenizer.decode, expected)) == texts
    assert expected[-1][-1] == tokenizer.token_id("New▁York")
    assert [ids.tolist() for ids in tokenizer.encode_batch(texts)] == expected
    assert list(map(tokenizer.encode, texts)) == expected
    assert library_ids(file, texts) == expected
    assert tokenizer.encode(texts[1], match_special_tokens=True) == expected[1]
    assert isinstance(open_encoder(file)._backend(), CompiledEncoder)
    tokenizer.save(tmp_path / "again")
    assert (tmp_path / "again/tokenizer.json").read_bytes() == file.read_bytes()


def test_a_models_own_user_defined_pieces_are_converted_likewise(tmp_path):
    model, texts = model_of(tmp_path, GEMMA), ["<table><0x41>", "\n<eos>\n"]
    expected = SentencePieceProcessor(model_file=str(model)).encode(texts)
    assert library_ids(locate_tokenizer(str(model)), texts) == expected


@pytest.mark.parametrize("added", [[], ["<think>", "a</s>b"]])
@pytest.mark.parametrize("byte_fallback", [True, False])
def test_a_name_is_plain_text_in_a_converted_unigram_model(
    byte_fallback, added, run_stages, tmp_path
):
    base = model_of(tmp_path, {"byte_fallback": byte_fallback})
    folder, model = configured(run_stages, base, special_tokens=["<|x|>"], added_tokens=added)
    names = [*BYTE_NAMES, "<s>", "</s>", "<unk>", "<s></s><0x41>", "a</s>b"]
    texts = [text for name in names for text in (name, f"the{name}<think>{name} river")]
    assert library_ids(folder / "tokenizer.json", texts) == model.encode(texts)
    assert library_ids(folder / "tokenizer.json", ["</s>"], match=True) == [[model.eos_id()]]


def test_the_name_of_a_byte_cannot_be_added(run_stages, tmp_path):
    with pytest.raises(PipelineError, match="'<0x41>' names a byte"):
        configured(run_stages, model_of(tmp_path), added_tokens=["<0x41>"])


def test_a_folders_added_token_with_a_space_is_not_exported(tmp_path):
    model_of(tmp_path, GEMMA)
    (tmp_path / "added_tokens.json").write_text(json.dumps({"New York": 600}))
    with pytest.raises(PipelineError, match="'New York' has a space"):
        export_tokenizer(locate_tokenizer(str(tmp_path)), "sentencepiece", tmp_path, pytest.fail)


@pytest.mark.parametrize("write", [llama_json, model_of])
def test_only_the_bytes_of_a_partial_character_decode_to_u_fffd(write, tmp_path):
    tokenizer, chance = Tokenizer.load(write(tmp_path)), random.Random(0)
    model = SentencePieceProcessor(model_file=str(model_of(tmp_path)))
    ids = model.encode("a\n\nऌऌ 🙂\ufffd界 b")
    cuts = [ids[:end] for end in range(len(ids))]
    for some in [*cuts, *([ids[0], *chance.choices(ids, k=9)] for _ in range(200))]:
        assert tokenizer.decode(some) == model.decode(some)
    around_eos = [*ids[:4], tokenizer.token_id("</s>"), *ids[4:8]]
    assert tokenizer.decode(around_eos, skip_special_tokens=True) == "a\n\nऌ\ufffd\ufffd"


def test_a_partial_character_spoils_no_other_where_a_byte_has_no_token(tmp_path):
    tokenizer = Tokenizer.load(gemma_shaped(tmp_path))
    assert tokenizer.decode(tokenizer.encode("\tऌ界")[:-2]) == "\tऌ\ufffd"
