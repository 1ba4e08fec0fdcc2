"""The compiled encoder on BPE over characters, from a tokenizer.json and from a .model file."""

import random

import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from corpus_pipeline.bpe.encode import word_encoder
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer import metaspace
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.compiled import CompiledEncoder
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.tokenizer.formats.sentencepiece_model import read_sentencepiece
from corpus_pipeline.tokenizer.spec import added_token, new_spec
from tests.pretokenize.tricky_text import random_documents
from tests.tokenizer.encoders.test_compiled import assert_agrees, compiled_for
from tests.tokenizer.samples import OLD_LIBRARY, as_lists

pytestmark = pytest.mark.library

CHARACTERS = "▁▁▁abst.,1\n<>/éЖकाあ語亂𐐀"
WHOLE = ["<b>", "▁▁▁", "\n\n", "sat"]
ADDED = {
    "<s>": "special",
    "</s>": "special normalized",
    "<m>": "special lstrip",
    "\n": "",
    "▁▁": "",
    "ta b": "normalized",
    "1▁1": "normalized",
}
SPACES = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}


def meta(scheme, split=False):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}
    return {"pre_tokenizer": step}


SHAPES = {
    "Llama 2": {"normalizer": metaspace.normalizer([], True)},
    "NFKC": {"normalizer": metaspace.normalizer([{"type": "NFKC"}], True)},
    "Gemma": {
        "normalizer": metaspace.replace_step("String", " ", "▁"),
        "pre_tokenizer": SPACES | {"invert": False},
    },
    "whole pieces": {
        "normalizer": metaspace.normalizer([], True),
        "pre_tokenizer": metaspace.isolating(WHOLE),
    },
    "first": meta("first"),
    "always": meta("always"),
    "never": meta("never"),
    "splitting": meta("always", split=True),
}


def pieces(chance):
    """Each is two earlier ones joined, so many have a `▁` or punctuation inside."""
    found = list(dict.fromkeys(CHARACTERS))
    while len(found) < 120:
        piece = chance.choice([*found, *CHARACTERS]) + chance.choice([*found[:40], *CHARACTERS])
        if piece not in [*found, *WHOLE]:
            found.append(piece)
    return found


def documents(seed):
    chance = random.Random(seed)
    parts = [*CHARACTERS.replace("▁", " "), *pieces(random.Random(seed))[-30:], "  ", "\t", "界"]
    parts = [part.replace("▁", " ") for part in [*parts, *ADDED, *WHOLE, "🙂", "<0x41>"]]
    sizes = (chance.choice([0, 1, 2, 8, 150]) for _ in range(500))
    made = ["".join(chance.choices(parts, k=size)) for size in sizes]
    return [*made, *random_documents(100, seed, ["▁", "▁▁", "<s>"]), "a" * 999, " " * 999]


def make(shape, seed=0):
    ordinary = pieces(random.Random(seed))
    names = dict.fromkeys(["<unk>", *metaspace.BYTE_NAMES, *ordinary, *WHOLE, *ADDED, "a b"])
    vocab = {name: i for i, name in enumerate(names)}
    splits = ([piece[:at], piece[at:]] for piece in ordinary for at in range(1, len(piece)))
    model = {"type": "BPE", "unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    model |= {"ignore_merges": shape == "whole pieces", "vocab": vocab}
    model["merges"] = [pair for pair in splits if set(pair) <= set(ordinary)]
    added = [
        added_token(name, vocab[name], special=False) | dict.fromkeys(flags.split(), True)
        for name, flags in ADDED.items()
        if seed % 2 or "special" in flags
    ]
    return new_spec(added_tokens=added, model=model, **SHAPES[shape])


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(word_encoder, "WINDOW_BYTES", 200)
    monkeypatch.setattr(word_encoder, "_idle", [])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_ids_are_those_of_tokenizers(shape, seed):
    assert_agrees(make(shape, seed), documents(seed), match=seed > 1)


def test_only_exceptional_documents_reach_the_reference():
    compiled = CompiledEncoder(make("Gemma", 1), lambda: 1 / 0, False, False)
    assert compiled.total(Texts.of(["a  b\n語界 🙂"]))
    with pytest.raises(ZeroDivisionError):
        compiled.total(Texts.of(["a▁b"]))


@pytest.mark.skipif(not OLD_LIBRARY, reason="tokenizers 1.0 refuses such a file")
def test_a_character_with_neither_token_nor_fallback_is_unknown():
    spec = make("Llama 2")
    spec["model"]["vocab"]["<unused>"] = spec["model"]["vocab"].pop("<0x09>")
    assert_agrees(spec, documents(0))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"byte_fallback": False}, "byte fallback"),
        ({"merges": [["<0x41>", "<0x41>"]]}, "merges its fallback bytes"),
    ],
)
def test_other_models_are_left_to_the_reference(change, reason):
    spec = make("Llama 2")
    spec["model"]["vocab"]["<0x41><0x41>"] = len(spec["model"]["vocab"])
    with pytest.raises(NotByteBpe, match=reason):
        compiled_for(spec | {"model": spec["model"] | change})


@pytest.mark.parametrize("seed", range(8))
def test_ids_are_those_of_sentencepiece_even_where_scores_are_equal(seed, tmp_path):
    chance, model, kinds = random.Random(seed), ModelProto(), ModelProto.SentencePiece
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = TrainerSpec.BPE, True
    model.normalizer_spec.add_dummy_prefix = seed != 0
    model.normalizer_spec.remove_extra_whitespaces = False
    for kind, names in [
        (kinds.UNKNOWN, ["<unk>"]),
        (kinds.CONTROL, ["<s>", "</s>"]),
        (kinds.BYTE, metaspace.BYTE_NAMES),
        (kinds.NORMAL, pieces(chance)),
        (kinds.USER_DEFINED, WHOLE if seed % 2 else []),
    ]:
        for name in names:
            model.pieces.add(piece=name, type=kind, score=-chance.randrange(2 + 9 * seed))
    (file := tmp_path / "m.model").write_bytes(model.SerializeToString())
    bundle, strings, match = read_sentencepiece(file), documents(seed), seed > 5
    encoder = Encoder(bundle.spec, "m", bundle.sentencepiece, match_special_tokens=match)
    assert isinstance(encoder._backend(), CompiledEncoder)
    expected = sentencepiece.SentencePieceProcessor(model_file=str(file)).encode(strings)
    if match:
        expected = list(map(encoder.reference.encode_string, strings))
    assert as_lists(*encoder.encode(Texts.of(strings))) == expected
