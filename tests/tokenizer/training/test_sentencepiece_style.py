"""BPE over characters: trained, extended, pruned and exported, with sentencepiece as the judge."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest
import regex
from sentencepiece import SentencePieceProcessor

from corpus_pipeline import ConfigError, PipelineError, Tokenizer, train_bpe
from corpus_pipeline.bpe.train.token_traits import MergeRules
from corpus_pipeline.metrics.audit import audit
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.api import bundle_of, tokenizer_of
from corpus_pipeline.tokenizer.character_bpe import editable
from corpus_pipeline.tokenizer.formats.exporting import export_tokenizer
from corpus_pipeline.tokenizer.metaspace import isolating, whole_pieces
from corpus_pipeline.tokenizer.spec import with_added_tokens
from tests.bpe.train.naive_training import learn_naively
from tests.pretokenize.test_scanner import assert_tokenizers_splits_alike
from tests.pretokenize.tricky_text import random_documents
from tests.stages.trained import ENGLISH, HINDI, artifact, file_of, training, warnings_of
from tests.tokenizer.published import LLAMA_2, TEXT, built_in, gemma_shaped, llama_json, model_of
from tests.tokenizer.samples import DOCUMENTS, library_ids

pytestmark = pytest.mark.library

STYLE = {"style": "sentencepiece"}
IN_HINDI, IN_ENGLISH = built_in("hindi"), built_in("english")
ODD = [*DOCUMENTS, "<0x41> <unk>", " a", "a\t\t\tb"]
ODD += random_documents(150, extra=["है", " के", "\n\n"])
TEXTS = [*ODD, *IN_HINDI[:40], *IN_ENGLISH[:40]]
OTHERS = [text for text in TEXTS if not regex.search(r"\p{scx=Devanagari}", text)]


@cache
def trained():
    return train_bpe([*ODD[:100], *IN_HINDI, *built_in("code")], 1500, **STYLE)


def ids_of(tokenizer, texts=TEXTS):
    return [ids.tolist() for ids in tokenizer.encode_batch(texts)]


def exported(folder, warn=pytest.fail):
    (out := folder / "exported").mkdir()
    export_tokenizer(folder / "tokenizer.json", "sentencepiece", out, warn)
    return SentencePieceProcessor(model_file=str(out / "tokenizer.model"))


def test_the_scanner_splits_words_as_their_regex_does():
    assert_tokenizers_splits_alike(random_documents(1000), Pattern.sentencepiece(False))


@pytest.mark.parametrize("coverage", [1, 0.97])
def test_training_equals_the_plain_version(coverage):
    documents = [text for text in TEXTS[:120] if text]
    split = regex.compile(Pattern.sentencepiece(True).regex).findall
    words = Counter(word for text in documents for word in split(" " + text))
    totals = Counter("".join(words.elements()))
    tokens, covered = [b"<unk>", b"<s>", b"</s>", *(b"<0x%02X>" % i for i in range(256))], 0
    for character in sorted(totals, key=lambda c: (-totals[c], c)):
        if covered < coverage * totals.total() and character != "\0":
            tokens.append(character.encode())
        covered += totals[character]
    known = regex.compile(f"[{regex.escape(b''.join(tokens[259:]).decode())}]+").findall
    runs = [([tokens.index(c.encode()) for c in s], n) for w, n in words.items() for s in known(w)]
    expected = learn_naively(runs, tokens, 450, MergeRules(taken=set(tokens)))
    ours = editable(bundle_of(train_bpe(documents, 450, character_coverage=coverage, **STYLE)))
    assert (ours.tokens, ours.merges) == expected[:2]


def test_any_text_round_trips_and_digits_stay_single():
    tokenizer = trained()
    assert list(map(tokenizer.decode, ids_of(tokenizer))) == TEXTS
    assert len(tokenizer.encode("1999")) == 5
    assert (tokenizer.bos_id, tokenizer.eos_id, tokenizer.token_id("<unk>")) == (1, 2, 0)


def test_the_exported_model_gives_the_ids_of_the_json(tmp_path):
    trained().save(tmp_path)
    model = exported(tmp_path)
    assert model.encode(TEXTS) == library_ids(tmp_path / "tokenizer.json", TEXTS)
    assert model.decode(model.encode(TEXTS)) == TEXTS
    assert (model.unk_id(), model.bos_id(), model.eos_id(), model.pad_id()) == (0, 1, 2, -1)


def test_a_special_token_that_merging_makes_is_still_made_by_the_exported_model(tmp_path):
    """CodeLlama's `▁<PRE>` is such a token."""
    bundle = bundle_of(trained())
    spec = with_added_tokens(bundle.spec, [{"content": "▁के"}, {"content": "."}])
    Tokenizer(bundle._replace(spec=spec)).save(tmp_path)
    model = exported(tmp_path)
    assert model.encode(TEXTS) == library_ids(tmp_path / "tokenizer.json", TEXTS)
    assert model.is_control(model.eos_id())


def test_checkpoints_figures_and_the_stages_that_follow(run_stages):
    run = run_stages(
        {
            "corpus": HINDI,
            "bpe": training(vocab_size=700, checkpoint_every=500, **STYLE),
            "small": training(vocab_size=500, **STYLE),
            "counts": {"kind": "count", "input": "corpus", "tokenizer": "bpe"},
            "ids": {"kind": "tokenize", "input": "corpus", "tokenizer": "bpe", "eod": "</s>"},
        }
    )
    assert artifact(run, "bpe/checkpoints/500/tokenizer.json") == artifact(
        run, "small/tokenizer.json"
    )
    assert run.metrics["bpe"]["tokens"] == run.metrics["counts"]["tokens"]
    found = audit(file_of(run))
    assert (found["unreachable_tokens"], found["missing_bytes"]) == ([], [])
    assert found["digits"]["rule"] == "single digits"


BASES = {
    "model": lambda folder: model_of(folder),
    "user-defined": lambda folder: model_of(folder, user_defined_symbols=["THERE", "है"]),
    "defaults": lambda folder: model_of(folder, {"model_type": "bpe", "byte_fallback": True}),
    "no bytes": lambda folder: model_of(folder, LLAMA_2 | {"byte_fallback": False}),
    "metaspace": lambda folder: llama_json(folder, "first"),
    "gemma": gemma_shaped,
}


@pytest.mark.parametrize("name", BASES)
def test_extension_keeps_other_text_and_pruning_keeps_what_is_used(name, run_stages, tmp_path):
    run = run_stages(
        {
            "base": {"kind": "load_tokenizer", "path": str(BASES[name](tmp_path))},
            "hindi": HINDI,
            "english": ENGLISH,
            "corpus": {"kind": "mix", "inputs": ["hindi", "english"]},
            "bpe": training(base="base", scripts=["Devanagari"], vocab_size=1200),
            "pruned": {
                "kind": "prune_tokenizer",
                "input": "bpe",
                "corpus": "hindi",
                "vocab_size": 900,
            },
        }
    )
    base, new, pruned = (Tokenizer.load(run.path / stage) for stage in ("base", "bpe", "pruned"))
    assert ids_of(new, OTHERS) == ids_of(base, OTHERS)
    assert library_ids(file_of(run), OTHERS) == library_ids(file_of(run, "base"), OTHERS)
    assert (new.vocab_size, pruned.vocab_size) == (1200, 900)
    assert new.count(IN_HINDI) <= pruned.count(IN_HINDI) < 2.5 * len(" ".join(IN_HINDI).split())
    unreachable = audit(file_of(run))["unreachable_tokens"]
    assert all(token["id"] < base.vocab_size for token in unreachable)
    for i, old_ids in artifact(run, "bpe/new_tokens.json").items() if name != "no bytes" else ():
        assert b"".join(map(base.token_bytes, old_ids)) == new.token_bytes(int(i))
    plain = TEXTS if name != "defaults" else TEXTS[-80:]  # its rules differ in tokenizer.json
    for stage, tokenizer in (("bpe", new), ("pruned", pruned)):
        assert ids_of(tokenizer, plain) == library_ids(file_of(run, stage), plain)
        if name != "no bytes":
            decoded = [tokenizer.decode(ids) for ids in ids_of(tokenizer)]
            assert decoded == [base.decode(ids) for ids in ids_of(base)]
        (copy := tmp_path / stage).mkdir()
        tokenizer.save(copy)
        warnings = []
        same = [t for t in TEXTS if name != "metaspace" or not t.startswith(" ")]
        assert exported(copy, warnings.append).encode(same) == ids_of(tokenizer, same)
        assert any("begins with a space" in warning for warning in warnings) == (
            name == "metaspace"
        )


def test_a_new_script_gets_the_pairs_of_many_words_first(tmp_path):
    base, texts = Tokenizer.load(model_of(tmp_path)), ["(कक"] * 6 + ["(नल", "(नलम", "(मनल"]
    size = base.vocab_size + 1
    assert train_bpe(texts, size, base=base, scripts="Devanagari").decode([size - 1]) == "नल"


@pytest.mark.parametrize("options", [LLAMA_2, {"byte_fallback": True}], ids=["BPE", "Unigram"])
def test_tokens_added_to_a_model_put_no_space_into_the_text(options, run_stages, tmp_path):
    added = {"special_tokens": ["<|x|>"], "added_tokens": ["भारत", " (a|b)"], "reserved_tokens": 1}
    run = run_stages(
        {
            "base": {"kind": "load_tokenizer", "path": str(model_of(tmp_path, options))},
            "bpe": {"kind": "configure_tokenizer", "input": "base", **added},
        }
    )
    base, new = Tokenizer.load(run.path / "base"), Tokenizer.load(run.path / "bpe")
    texts, first = ["भारतीय", "(भारत में) x (a|b)c"], base.vocab_size
    assert [new.token_id(t) - first for t in ("<|x|>", "भारत", " (a|b)", "<|reserved_0|>")] == [
        *range(4)
    ]
    assert ids_of(new, texts) == library_ids(file_of(run), texts)
    assert {first + 1, first + 2} <= set(new.encode(texts[1]))
    assert list(map(new.decode, ids_of(new, texts))) == texts
    assert ids_of(new, OTHERS) == ids_of(base, OTHERS)


def test_a_special_string_between_added_tokens_is_plain_text(run_stages, tmp_path):
    trained().save(tmp_path / "base")
    more = {"kind": "configure_tokenizer", "input": "base", "added_tokens": ["xy"]}
    run = run_stages({"base": {"kind": "load_tokenizer", "path": "base"}, "bpe": more})
    tokenizer, text = Tokenizer.load(run.path / "bpe"), "xy</s>xy"
    ids = tokenizer.encode(text)
    assert tokenizer.eos_id not in ids
    assert ids_of(tokenizer, [text]) == [ids] and tokenizer.decode(ids) == text
    assert tokenizer.eos_id in tokenizer.encode(text, match_special_tokens=True)


def test_whole_pieces_are_read_back_from_their_regex_and_from_no_other():
    pieces = ["|", "\\|", "a\n.", "[a-z]+"]
    assert whole_pieces({"pre_tokenizer": isolating(pieces)}) == pieces
    step = isolating(["a"]) | {"pattern": {"Regex": "[a-z]+"}}
    assert whole_pieces({"pre_tokenizer": step}) == whole_pieces({"pre_tokenizer": None}) == []


def test_the_mixture_is_inferred_with_one_merge_for_a_token_or_many(run_stages):
    mix = {"weights": {"hindi": 7, "english": 3}, "bytes": "1MB", "when_short": "repeat"}
    stages = {
        "hindi": HINDI,
        "english": ENGLISH,
        "corpus": {"kind": "mix", **mix},
        "bpe": training(vocab_size=900, **STYLE),
        "model": {"kind": "export", "input": "bpe", "format": "sentencepiece"},
    }
    stages["again"] = {"kind": "load_tokenizer", "path": str(run_stages(stages).path / "model")}
    for name in ("bpe", "again"):
        found = {"kind": "infer_mixture", "tokenizer": name, "inputs": ["hindi", "english"]}
        shares = run_stages(stages | {"found": found}).metrics["found"]
        assert shares["hindi.share"] == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("coverage", [1, 0.99])
def test_a_language_with_no_merges_gets_no_share(run_stages, tmp_path, coverage):
    """Its characters have tokens, as Devanagari has in Mistral, or they fall back to bytes."""
    texts = [*IN_ENGLISH * 9, *sorted(set("".join(IN_HINDI)))]
    train_bpe(texts, 900, character_coverage=coverage, **STYLE).save(tmp_path / "bpe")
    found = {"kind": "infer_mixture", "tokenizer": "bpe", "inputs": ["english", "hindi"]}
    bpe = {"kind": "load_tokenizer", "path": "bpe"}
    run = run_stages({"english": ENGLISH, "hindi": HINDI, "bpe": bpe, "found": found})
    assert run.metrics["found"]["hindi.share"] < 0.15  # so few merges bound it only loosely


def test_runs_of_spaces_that_were_ranked_last_do_not_rule_out_code(
    run_stages, tmp_path, monkeypatch
):
    monkeypatch.setattr("corpus_pipeline.metrics.mixture.inference.MAX_MERGES", 450)
    code = [path.read_text("utf-8") for path in sorted((TEXT / "code").glob("*.txt"))]
    bpe = editable(bundle_of(train_bpe([*IN_ENGLISH, *code], 900, **STYLE)))
    merges = sorted(bpe.merges, key=lambda pair: bpe.tokens[pair[1]].isspace())
    tokenizer_of(replace(bpe, merges=merges)).save(tmp_path / "bpe")
    stages = {
        "english": ENGLISH,
        "code": {"kind": "load", "path": "builtin:code"},
        "bpe": {"kind": "load_tokenizer", "path": "bpe"},
        "found": {"kind": "infer_mixture", "tokenizer": "bpe", "inputs": ["english", "code"]},
    }
    metrics = run_stages(stages).metrics
    share = metrics["code"]["bytes"] / (metrics["code"]["bytes"] + metrics["english"]["bytes"])
    assert metrics["found"]["code.share"] == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (STYLE | {"pattern": "o200k"}, "pattern: it is for byte-level"),
        (STYLE | {"superwords_from": 300}, "superwords_from: it is for byte-level"),
        (STYLE | {"special_tokens": ["<a▁b>"]}, "could not be told from plain text"),
        (STYLE | {"vocab_size": 270}, "lower character_coverage"),
        (STYLE | {"character_coverage": 99.9}, "character_coverage: .* less than or equal to 1"),
        ({"character_coverage": 0.9}, "character_coverage: it is for style: sentencepiece"),
        ({"special_tokens": ["<|système|>"]}, "would decode as other text"),
        (STYLE | {"base": lambda: train_bpe(["a"], 256)}, "style: the base is a byte-level BPE"),
        ({"base": trained, "pattern": "gpt2"}, "pattern: it is for byte-level"),
        ({"base": trained, "normalize": "nfc"}, "keeps its own rules"),
    ],
)
def test_a_setting_that_does_not_suit_the_style_is_refused(settings, message):
    settings = {name: value() if callable(value) else value for name, value in settings.items()}
    with pytest.raises(ConfigError, match=message):
        train_bpe(IN_HINDI, **{"vocab_size": 2000} | settings)


def without_the_last_merge():
    bpe = editable(bundle_of(trained()))
    return tokenizer_of(replace(bpe, merges=bpe.merges[:-1]))


@pytest.mark.parametrize(
    ("tokenizer", "message"),
    [
        (lambda: train_bpe(["ab"], 257), "it works on bytes"),
        (lambda: train_bpe(["ab"], 262, normalize="nfc", **STYLE), "rewrites text with NFC"),
        (without_the_last_merge, "where no merge does"),
    ],
)
def test_an_export_that_would_encode_differently_is_refused(tokenizer, message, tmp_path):
    tokenizer().save(tmp_path)
    with pytest.raises(PipelineError, match=message):
        exported(tmp_path)


def test_a_base_whose_steps_counting_cannot_follow_is_refused(tmp_path):
    trained().save(tmp_path)
    spec = json.loads((file := tmp_path / "tokenizer.json").read_bytes())
    file.write_text(json.dumps(spec | {"pre_tokenizer": {"type": "Punctuation"}}))
    with pytest.raises(PipelineError, match="splits text with Punctuation"):
        train_bpe(IN_HINDI, 2000, base=file)


def test_text_that_was_normalized_for_a_tokenizer_that_is_not_gets_a_warning(run_stages, capsys):
    def warnings(form, **settings):
        corpus = {"kind": "clean", "input": "raw", "dedup": True} | (
            {"normalize": form} if form else {}
        )
        run_stages({"raw": ENGLISH, "corpus": corpus, "bpe": training(vocab_size=270, **settings)})
        return warnings_of(capsys)

    assert "but the tokenizer does not normalize" in warnings("nfc")
    assert not warnings(None) and not warnings("nfc", normalize="nfc")


def test_hindi_reaches_the_figure_of_sentencepiece(run_stages, shared_data):
    corpus = {"kind": "load", "path": str(shared_data / "corpora" / "hin.jsonl.zst")}
    run = run_stages({"corpus": corpus, "bpe": training(vocab_size=32_000, **STYLE)})
    news = (shared_data / "parallel" / "hin.txt").read_text("utf-8").split("\n")
    tokens = sum(map(len, library_ids(file_of(run), news)))
    assert tokens / len(" ".join(news).split()) == pytest.approx(1.354, rel=0.01)
