import io
import sys

import pytest
import sentencepiece

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from tests.support import ROOT
from tests.tokenizer.encoders.test_word_by_word import documents as tricky
from tests.tokenizer.published import LLAMA_2
from tests.tokenizer.samples import DOCUMENTS, as_lists, from_hub, library_ids, our_ids

pytestmark = pytest.mark.library

STORY = ROOT / "corpus_pipeline/builtin/text/hindi/story-the-ferry.txt"
LINES = STORY.read_text("utf-8").split("\n")
# Signs typed in two parts, which sentencepiece joins and the library does not.
UNJOINED = "ன\u0bc6\u0bbe न\u093c"


def trained(folder, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*LINES, *[UNJOINED] * 5]),
        model_writer=model,
        vocab_size=400,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    (folder / "m.model").write_bytes(model.getvalue())
    return folder / "m.model"


@pytest.mark.parametrize(
    "options",
    [
        {},
        LLAMA_2,
        LLAMA_2 | {"split_by_whitespace": False},
        {"model_type": "bpe", "add_dummy_prefix": False, "user_defined_symbols": ["THERE", "("]},
    ],
)
def test_ids_are_sentencepieces_own(options, tmp_path):
    model = trained(tmp_path, **options)
    processor = sentencepiece.SentencePieceProcessor(model_file=str(model))
    file, documents = locate_tokenizer(str(model)), [*DOCUMENTS, *LINES, UNJOINED, *tricky()]
    encoder = open_encoder(file)
    assert as_lists(*encoder.encode(Texts.of(documents))) == processor.encode(documents)
    assert our_ids(locate_tokenizer(str(file.parent)), documents) == processor.encode(documents)
    assert encoder.decode(processor.encode("नदी  पार")) == processor.decode(
        processor.encode("नदी  पार")
    )
    plain = [*LINES, DOCUMENTS[2]]
    assert library_ids(file, plain) == processor.encode(plain)


def test_special_tokens_are_matched_on_request(tmp_path):
    file = locate_tokenizer(str(trained(tmp_path)))
    [word] = our_ids(file, ["नदी"])
    assert our_ids(file, ["<s>नदी</s>"], match_special_tokens=True) == [[1, *word, 2]]
    assert 1 not in our_ids(file, ["<s>"])[0]


@pytest.mark.hub
def test_t5s_model():
    model = from_hub("google-t5/t5-small", "spiece.model")
    expected = sentencepiece.SentencePieceProcessor(model_file=str(model)).encode(DOCUMENTS)
    assert our_ids(locate_tokenizer(str(model))) == expected


def test_a_kind_of_model_that_cannot_be_converted_is_refused(tmp_path):
    with pytest.raises(InputError, match="is of the type word"):
        locate_tokenizer(str(trained(tmp_path, model_type="word")))


def test_a_model_that_is_cut_off_anywhere_is_refused(tmp_path):
    model = trained(tmp_path, model_type="bpe")
    whole = model.read_bytes()
    for size in [*range(1000, 1030), len(whole) - 10]:
        model.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut off or damaged"):
            locate_tokenizer(str(model))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    model = trained(tmp_path, model_type="bpe")
    for name in ("formats.sentencepiece_model", "model_proto"):
        monkeypatch.delitem(sys.modules, f"corpus_pipeline.tokenizer.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(InputError, match=r"corpus-pipeline\[sentencepiece\]"):
        locate_tokenizer(str(model))
