import base64
import io
import logging
import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from corpus_pipeline.bpe.encode import word_cache
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.byte_alphabet import to_byte_level
from corpus_pipeline.tokenizer.encoders import word_by_word
from corpus_pipeline.tokenizer.encoders.encoder import Encoder, open_encoder
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.encoders.regex_pairs import neighbours
from corpus_pipeline.tokenizer.spec import added_token, new_spec
from tests.tokenizer.samples import as_lists, from_hub, parallel_lines

pytestmark = pytest.mark.library

# Whitespace of every kind, and characters that normalizers remove, expand, compose or reorder.
ALPHABET = [
    *"aabzq.,1A中नाΣ▁ﷺ¨🙂",
    *"    \n\n\r\t\xa0\u200b\x01\u0301\u093c\u0600\u0d4e",
    "<s>",
    "<m>",
]
DEEPSEEK = r"[!-/][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"  # noqa: E501


def step(kind, **settings):
    return {"type": kind, **settings}


def replace(content, **pattern):
    return step("Replace", pattern=pattern, content=content)


def split(regex, behavior="Isolated"):
    return step("Split", pattern={"Regex": regex}, behavior=behavior, invert=False)


def metaspace(prepend="always", split=True):
    return step("Metaspace", replacement="▁", prepend_scheme=prepend, split=split)


def byte_level(use_regex=False, prefix=False):
    return step("ByteLevel", add_prefix_space=prefix, trim_offsets=False, use_regex=use_regex)


def precompiled():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a"]), model_writer=model, model_type="char", minloglevel=2
    )
    rules = ModelProto.FromString(model.getvalue()).normalizer_spec  # nmt_nfkc, the default
    table = base64.b64encode(rules.precompiled_charsmap).decode()
    return step("Precompiled", precompiled_charsmap=table)


BERT = step("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True)
NMT, SPACES = precompiled(), step("WhitespaceSplit")
STRIP = step("Strip", strip_left=True, strip_right=True)
KINDS = {
    "BERT": ([BERT | {"strip_accents": None}], [step("BertPreTokenizer")], "WordPiece"),
    "XLM-R": ([NMT], [SPACES, metaspace()], "Unigram"),
    "T5": ([NMT, STRIP, replace("▁", Regex=" {2,}")], [metaspace()], "Unigram"),
    "Llama 2": ([step("Prepend", prepend="▁"), replace("▁", String=" ")], [], "fallback"),
    "Mistral": ([], [metaspace("first", split=False)], "fallback"),
    "NFKC": ([step("NFKC"), step("Lowercase")], [metaspace(split=False)], "unknown"),
    "no unknown token": ([], [], "dropping"),
    "DeepSeek": ([], [split(r"\p{N}{1,3}"), split(DEEPSEEK), byte_level()], "whole"),
    "gaps": ([], [split(r"a \p{L}|[.,]+", "MergedWithNext"), byte_level()], "bytes"),
}


@cache
def documents(seed=0):
    chance = random.Random(seed)
    return ["".join(chance.choices(ALPHABET, k=chance.randrange(30))) for _ in range(1500)]


def model(kind, chance):
    """A model whose tokens are drawn from the text, so that some span whitespace."""
    if kind in ("bytes", "whole"):
        vocab = list(to_byte_level(bytes(range(256))))
        common = list(to_byte_level("abz.,  \nा".encode()))
    else:
        vocab, common = [*"abzq.,1中नाσ▁ \r\u0301"], [*"abz.,▁▁ \rा"]
        vocab += [f"<0x{byte:02X}>" for byte in range(256)] * (kind == "fallback")
    merges = list(dict.fromkeys(tuple(chance.choices(common, k=2)) for _ in range(25)))
    merges = [pair for pair in merges if pair[0] != "z"]  # this keeps a letter for the anchor
    vocab = list(dict.fromkeys([*vocab, *map("".join, merges), "<unk>", "<s>", "<m>"]))
    if kind == "Unigram":
        return step(kind, unk_id=len(vocab) - 3, vocab=[[t, -9 * chance.random()] for t in vocab])
    if kind == "WordPiece":
        ids = {token: i for i, token in enumerate(vocab + ["##" + token for token in vocab])}
        limits = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 5}
        return step(kind, vocab=ids, unk_token="<unk>", **limits)
    return step(
        "BPE",
        vocab={token: i for i, token in enumerate(vocab)},
        merges=list(map(list, merges)),
        unk_token="<unk>" if kind in ("fallback", "unknown") else None,
        fuse_unk=True,
        byte_fallback=kind == "fallback",
        ignore_merges=kind == "whole",
    )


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
    spec = make(*KINDS[name], seed=special)
    with caplog.at_level(logging.INFO):
        encoder = Encoder(spec, name, match_special_tokens=special, add_special_tokens=special)
        assert_agrees(encoder, documents())
    assert "encodes each distinct word" in caplog.text


@pytest.mark.parametrize(
    "parts",
    [
        ([], [metaspace(split=False)], "Unigram"),
        ([], [split(r"\S+(?: \S+)*|\s+"), byte_level()], "whole"),
        ([], [split(r"(?<=a )b|\s+"), byte_level()], "bytes"),
        ([replace("", String=" ")], [SPACES], "WordPiece"),
    ],
)
def test_a_tokenizer_that_can_join_words_gets_whole_documents(parts, caplog):
    with caplog.at_level(logging.INFO):
        Encoder(make(*parts), "joining").count(Texts.of(["a b"]))
    assert "encodes whole documents with Hugging Face tokenizers, because" in caplog.text


def test_neighbours_in_a_regex():
    found = neighbours(r" ?\p{L}+|(?:a|b?)[]c[d]](?!\S)|\s+")
    after_class = {("a", "[]c[d]]"), ("b", "[]c[d]]"), ("[]c[d]]", r"\S")}
    assert found.pairs == {(" ", r"\p{L}"), (r"\p{L}", r"\p{L}"), (r"\s", r"\s"), *after_class}
    assert found.matches_all_whitespace
    assert not any(map(neighbours, ["a*", "^a", r"a\b", "(?<!a)b", r"(a)\1", "(?x)a"]))


@pytest.fixture
def asked(monkeypatch):
    """The texts that reach the reference."""
    texts, encode = [], HuggingFaceEncoder._encode
    monkeypatch.setattr(
        HuggingFaceEncoder, "_encode", lambda self, new: texts.extend(new) or encode(self, new)
    )
    return texts


def test_the_reference_sees_each_word_once_unless_few_recur(asked, monkeypatch):
    monkeypatch.setattr(word_by_word, "TRIAL_BYTES", 1000)
    backend = Encoder(make(*KINDS["BERT"]), "BERT")._backend()
    asked.clear()
    backend.encode(Texts.of(["a" + " 1b 1a" * 1000] * 3))
    assert asked == ["a", "z 1b z 1a"]
    distinct = [" ".join(map(str, range(1000)))]
    backend.encode(Texts.of(distinct))
    asked.clear()
    backend.encode(Texts.of(distinct))
    assert asked == distinct


def test_unspaced_text_goes_to_the_reference_whole(asked):
    backend = Encoder(make(*KINDS["BERT"]), "BERT")._backend()
    asked.clear()
    documents = ["日本語" * 100 + " 1a"] * 300
    backend.encode(Texts.of(documents))
    assert asked == documents


def test_trials_grow_rarer_while_they_fail(asked, monkeypatch):
    monkeypatch.setattr(word_by_word, "TRIAL_BYTES", 1000)
    backend, trials = Encoder(make(*KINDS["BERT"]), "BERT")._backend(), []
    for number in range(55):
        document = " ".join(map(str, range(10**6 + 200 * number, 10**6 + 200 * (number + 1))))
        asked.clear()
        backend.encode(Texts.of([document]))
        trials += [] if asked == [document] else [number]
    assert trials == [0, 18, 52]


@pytest.mark.parametrize("method", ["encode", "count"])
def test_a_failed_trial_spares_the_rest_of_its_batch(asked, method):
    encoder = Encoder(make(*KINDS["BERT"]), "BERT")
    numbers = range(10**6, 10**6 + 450_000, 1000)  # 3.6 MB, in which no word recurs
    documents = [" ".join(map(str, range(first, first + 1000))) for first in numbers]
    getattr(encoder, method)(Texts.of(documents))
    assert asked[-150:] == documents[-150:]
    assert documents[1] not in asked


def test_full_caches_start_again_and_ids_may_outnumber_bytes(monkeypatch):
    monkeypatch.setattr(word_by_word, "WINDOW_BYTES", 2000)
    monkeypatch.setattr(word_cache, "MAX_TABLE_BYTES", 2000)
    encoder = Encoder(make([step("NFKC")], [metaspace()], "fallback"), "NFKC")
    assert_agrees(encoder, [*documents(), "ﷺ " * 9000])


def test_threads_share_the_words():
    encoder = Encoder(make(*KINDS["Mistral"]), "Mistral")
    batches = [Texts.of(documents()[first : first + 300]) for first in range(0, 1200, 100)]
    with ThreadPoolExecutor(4) as pool:
        for texts, (ids, _) in zip(batches, pool.map(encoder.encode, batches), strict=True):
            assert np.array_equal(ids, encoder.reference.encode(texts)[0])


def test_a_failure_names_the_document_and_leaves_the_caches_valid():
    spec = new_spec(added_tokens=[], pre_tokenizer=SPACES)
    spec["model"] = step("WordLevel", vocab={"a": 0, "z": 1, "b": 2}, unk_token="?")
    backend = Encoder(spec, "words")._backend()
    with pytest.raises(InputError, match=r"^document 2: tokenizers .* begins 'a b c'"):
        backend.encode(Texts.of(["a", "a b c"]))
    assert backend.encode(Texts.of(["a b"]))[0].tolist() == [0, 2]


@pytest.mark.hub
@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-uncased"])
def test_published_tokenizers_agree_in_twenty_languages(name, shared_data):
    encoder = open_encoder(from_hub(name), match_special_tokens=True)
    assert_agrees(encoder, [*parallel_lines(shared_data, 50), *documents(), "a <mask> [SEP] b"])
