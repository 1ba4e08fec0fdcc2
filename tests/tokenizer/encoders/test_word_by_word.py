import base64
import io
import logging
import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from tempfile import NamedTemporaryFile

import numpy as np
import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from corpus_pipeline.bpe.encode import known_words
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.encoders import word_by_word
from corpus_pipeline.tokenizer.encoders.encoder import Encoder, open_encoder
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.spec import added_token, new_spec
from tests.tokenizer.samples import OLD_LIBRARY, as_lists, from_hub, parallel_lines

pytestmark = pytest.mark.library

# Whitespace of every kind, and characters that normalizers remove, expand, compose or reorder.
ALPHABET = [
    *"aabzq.,1A中नाΣ▁ﷺ¨🙂",
    *"    \n\n\r\t\xa0\u200b\x01\u0301\u093c\u0600\u0d4e",
    "<s>",
    "<m>",
]


def step(kind, **settings):
    return {"type": kind, **settings}


def replace(content, **pattern):
    return step("Replace", pattern=pattern, content=content)


def metaspace(prepend="always", split=True):
    return step("Metaspace", replacement="▁", prepend_scheme=prepend, split=split)


def precompiled(rules=None):
    """SentencePiece's default rules, nmt_nfkc, or others in its own notation."""
    model = io.BytesIO()
    with NamedTemporaryFile("w") as file:
        print(rules, end="", file=file, flush=True)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["a"]),
            model_writer=model,
            model_type="char",
            minloglevel=2,
            **({"normalization_rule_tsv": file.name} if rules else {}),
        )
    table = ModelProto.FromString(model.getvalue()).normalizer_spec.precompiled_charsmap
    return step("Precompiled", precompiled_charsmap=base64.b64encode(table).decode())


BERT = step("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True)
NMT, SPACES = precompiled(), step("WhitespaceSplit")
STRIP = step("Strip", strip_left=False, strip_right=True)
KINDS = {
    "BERT": ([BERT | {"strip_accents": None}], [step("BertPreTokenizer")], "WordPiece"),
    "XLM-R": ([NMT], [SPACES, metaspace()], "Unigram"),
    "ALBERT": (
        [replace("1", String="ab"), step("NFKD"), step("StripAccents"), step("Lowercase"), NMT],
        [SPACES, metaspace()],
        "Unigram",
    ),
    "stripping": ([STRIP, replace(" ", Regex=" {2,}")], [step("Whitespace")], "WordPiece"),
}


@cache
def documents(seed=0):
    chance = random.Random(seed)
    return ["".join(chance.choices(ALPHABET, k=chance.randrange(30))) for _ in range(1500)]


def model(kind, chance):
    pairs = ("".join(chance.choices("abz.,▁▁ \rा", k=2)) for _ in range(25))
    vocab = list(dict.fromkeys([*"abzq.,1中नाσ▁ \r\u0301", *pairs, "<unk>", "<s>", "<m>"]))
    if kind == "Unigram":
        return step(kind, unk_id=len(vocab) - 3, vocab=[[t, -9 * chance.random()] for t in vocab])
    ids = {token: i for i, token in enumerate(vocab + ["##" + token for token in vocab])}
    limits = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 5}
    return step(kind, vocab=ids, unk_token="<unk>", **limits)


def make(normalizers, splitters, kind, seed=0):
    made = model(kind, random.Random(seed))
    names = list(dict(made["vocab"]))
    first, mask = (added_token(name, names.index(name)) for name in ("<s>", "<m>"))
    return new_spec(
        added_tokens=[first | {"rstrip": bool(seed % 2)}, mask | {"lstrip": True}],
        normalizer=step("Sequence", normalizers=normalizers) if normalizers else None,
        pre_tokenizer=step("Sequence", pretokenizers=splitters) if splitters else None,
        post_processor=step("BertProcessing", cls=["<s>", first["id"]], sep=["<m>", mask["id"]]),
        model=made,
    )


def assert_agrees(encoder, strings):
    texts = Texts.of(strings)
    expected = encoder.reference.encode(texts)
    assert as_lists(*encoder.encode(texts)) == as_lists(*expected)
    counts = encoder.count(texts)
    assert np.array_equal(counts, np.bincount(expected[0], minlength=len(counts)))


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("name", KINDS)
def test_ids_are_the_references(name, special, caplog):
    spec = make(*KINDS[name], seed=special and NMT not in KINDS[name][0])
    with caplog.at_level(logging.DEBUG, "corpus_pipeline"):
        encoder = Encoder(spec, name, match_special_tokens=special, add_special_tokens=special)
        assert_agrees(encoder, documents())
    assert "word-by-word encoder" in caplog.text


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (make([], [metaspace(split=False)], "Unigram"), "does not start by splitting"),
        pytest.param(
            make([], [SPACES, metaspace("first")], "Unigram"),
            "first word",
            marks=pytest.mark.skipif(not OLD_LIBRARY, reason="tokenizers 1.0 refuses such a file"),
        ),
        (make([replace("", String=" ")], [SPACES], "WordPiece"), "Replace normalizer"),
        (make(*KINDS["XLM-R"], seed=1), "takes the start of the next word"),
        (make([replace("", Regex="a.b")], [SPACES], "WordPiece"), "Replace normalizer"),
        (make([precompiled("600\t61\n")], [SPACES], "Unigram"), "can remove the white space"),
        (
            make(*KINDS["BERT"]) | {"added_tokens": [added_token("a b", 99, special=False)]},
            "added tokens has white space",
        ),
    ],
)
def test_a_tokenizer_that_can_join_words_gets_whole_documents(spec, reason, caplog):
    with caplog.at_level(logging.INFO):
        Encoder(spec, "joining", match_special_tokens=True).encode(Texts.of(["a b"]))
    assert "encodes whole documents with Hugging Face tokenizers, because" in caplog.text
    assert reason in caplog.text


@pytest.fixture
def asked(monkeypatch):
    """The texts that reach the reference."""
    texts, encode = [], HuggingFaceEncoder._encode
    monkeypatch.setattr(
        HuggingFaceEncoder, "_encode", lambda self, new: texts.extend(new) or encode(self, new)
    )
    return texts


def test_the_reference_sees_each_word_once(asked):
    backend = Encoder(make(*KINDS["BERT"]), "BERT")._backend()
    asked.clear()
    for _ in range(2):
        backend.encode(Texts.of(["a" + " 1b \n1a" * 1000] * 3))
    assert asked == ["a", " 1b", " \n1a"]


def test_text_whose_words_do_not_recur_goes_to_the_reference_until_they_do(asked, monkeypatch):
    monkeypatch.setattr(word_by_word, "WINDOW_BYTES", 1000)
    monkeypatch.setattr(word_by_word, "FIRST_CREDIT", 0)
    encoder = Encoder(make(*KINDS["BERT"]), "BERT")
    unique = [f"{'日本語' * 100}{number} 1a" for number in range(300)]
    recurring = ["1a " * 300] * 20
    for documents, whole in ((unique, unique[2:]), (recurring, [])):
        expected = encoder.reference.encode(Texts.of(documents))
        backend = encoder._backend()
        asked.clear()
        assert as_lists(*backend.encode(Texts.of(documents))) == as_lists(*expected)
        assert [text for text in asked if text in documents] == whole


def test_a_full_table_starts_again_and_ids_may_outnumber_bytes(monkeypatch):
    monkeypatch.setattr(word_by_word, "WINDOW_BYTES", 2000)
    monkeypatch.setattr(known_words, "MIN_ENTRIES", 1024)
    monkeypatch.setattr(known_words, "MAX_ENTRIES", 1024)
    encoder = Encoder(make([step("NFKC")], [SPACES, metaspace()], "Unigram"), "NFKC")
    assert_agrees(encoder, [*documents(), "ﷺ " * 9000])


def test_threads_share_the_words():
    encoder = Encoder(make(*KINDS["XLM-R"]), "XLM-R")
    batches = [Texts.of(documents()[first : first + 300]) for first in range(0, 1200, 100)]
    with ThreadPoolExecutor(4) as pool:
        for texts, (ids, _) in zip(batches, pool.map(encoder.encode, batches), strict=True):
            assert np.array_equal(ids, encoder.reference.encode(texts)[0])


def test_a_failure_names_the_document_and_leaves_the_caches_valid():
    spec = new_spec(added_tokens=[], pre_tokenizer=SPACES)
    spec["model"] = model("WordPiece", random.Random(0)) | {"unk_token": "?"}
    backend = Encoder(spec, "words")._backend()
    with pytest.raises(InputError, match=r"^document 2: tokenizers .* begins 'a b c'"):
        backend.encode(Texts.of(["a", "a b c"]))
    assert backend.encode(Texts.of(["a b"]))[0].tolist() == [0, 1]


@pytest.mark.hub
@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-uncased"])
def test_published_tokenizers_agree_in_twenty_languages(name, shared_data):
    encoder = open_encoder(from_hub(name), match_special_tokens=True)
    assert_agrees(encoder, [*parallel_lines(shared_data, 50), *documents(), "a <mask> [SEP] b"])
