"""Extension with `scripts` changes the ids of no text outside those scripts."""

import base64
import random
import sysconfig
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
import regex

from corpus_pipeline import ConfigError, PipelineError, Tokenizer, train_bpe
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.api import bundle_of
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.json_v2 import split_step
from corpus_pipeline.tokenizer.training.plan import base_of
from corpus_pipeline.tokenizer.training.scripts import Scripts
from tests.pretokenize.tricky_text import FRAGMENTS, random_documents
from tests.stages.trained import artifact, bpe_of, file_of, training, warnings_of
from tests.support import unavailable
from tests.tokenizer.samples import (
    as_lists,
    library_ids,
    parallel_lines,
    small_bpe,
    written,
)

WORDS = {
    "Devanagari": ["हिन्दी", "किताब", "१२", "।", "क़ि"],
    "Bengali": ["বাংলা", "কিতাব", "।"],
    "Tamil": ["தமிழ்", "நாடு"],
    "Thai": ["ภาษาไทย", "ที่นี่"],
    "Arabic": ["كِتَاب", "عربي", "،"],
    "Cyrillic": ["мир", "сло\u0301во"],
    "Han": ["漢字", "語", "。"],
    "Hiragana": ["あいう", "か\u3099"],
    "Latin": ["naïve", "theatre", "e\u0301"],
}
LETTERS = split_step({"Regex": r"\s?\p{L}+"}, "Isolated")
DIGITS = {"type": "Digits", "individual_digits": True}


def in_script(name):
    return regex.compile(rf"\p{{scx={name}}}").search


def documents_with(words, count, seed):
    chance, parts = random.Random(seed), [*words, *words, *FRAGMENTS]
    return ["".join(chance.choices(parts, k=30)) for _ in range(count)]


@pytest.fixture
def extend(run_stages, load_documents, tmp_path):
    def run(pattern, documents, earlier_steps=(), /, **settings):
        base = small_bpe(pattern)
        file = written(base, tmp_path / "base")
        if earlier_steps:
            written(replace(base, pattern=base.pattern.after(earlier_steps)), file.parent)
        return run_stages(
            {
                "base": {"kind": "load_tokenizer", "path": str(file)},
                "corpus": load_documents(documents),
                "bpe": training(**{"base": "base", "vocab_size": 700} | settings),
            }
        )

    return run


@pytest.mark.library
@pytest.mark.parametrize(
    ("script", "pattern", "earlier_steps"),
    [
        *((script, "gpt2", ()) for script in WORDS),
        ("Devanagari", "gpt2", [DIGITS]),
        ("Devanagari", "o200k", ()),
        ("Thai", "none", [LETTERS]),
        ("Tamil", r" ?\p{L}+|[^\s\p{L}]+|\s+", [DIGITS | {"individual_digits": False}]),
    ],
)
def test_text_outside_the_scripts_keeps_its_ids(extend, script, pattern, earlier_steps):
    every_word = [word for words in WORDS.values() for word in words]
    documents = documents_with(every_word + WORDS[script] * 3, 100, seed=0)
    run = extend(pattern, documents, earlier_steps, scripts=[script])
    old, new = file_of(run, "base"), file_of(run)

    # The training text without the script is where a wrongly learned merge would show.
    others = [*documents, *random_documents(200, extra=every_word)]
    others = [regex.sub(rf"\p{{scx={script}}}", "", text) for text in others]
    others += [
        f" {chr(code)}a" for code in range(0x80, 0x3100) if regex.match(r"\P{Cn}", chr(code))
    ]
    others = [text for text in others if not in_script(script)(text)]
    assert library_ids(new, others) == library_ids(old, others)

    ids = library_ids(new, documents)
    assert sum(map(len, ids)) == run.metrics["bpe"]["tokens"]
    assert len(library_ids(new, WORDS[script][:1])[0]) == 1
    assert as_lists(*open_encoder(new).encode(Texts.of(documents))) == ids
    assert bool(bpe_of(run).pattern.scannable) == (pattern in ("gpt2", "o200k"))


def test_part_of_a_character_is_exclusive_only_if_no_other_script_starts_so():
    devanagari, hiragana = Scripts(["Devanagari"]), Scripts(["Hiragana"])
    assert devanagari.is_exclusive(b" \xe0\xa4")
    assert not any(map(devanagari.is_exclusive, [b"\xe0", b"\xa4\x95", b"\xe0\xa6", b"ab"]))
    assert not hiragana.allows(b"\xe3", b"\x82")  # Katakana begins in this block


def test_a_prefix_that_unassigned_code_points_share_is_learned_with_a_warning(extend, capsys):
    run = extend("gpt2", ["தமிழ் நாடு தமிழ்"], scripts=["Tamil"])
    assert b"\xe0\xae" in bpe_of(run).tokens
    assert b" \xe0\xae" not in bpe_of(run).tokens
    assert "unassigned code points" in warnings_of(capsys)
    extend("gpt2", ["हिन्दी किताब"], scripts=["Devanagari"])
    assert "unassigned" not in warnings_of(capsys)


def test_a_base_that_splits_at_marks_is_pointed_to_scripts(extend, capsys):
    extend("gpt2", ["हिन्दी किताब"])
    assert "Name this text's script in scripts." in warnings_of(capsys)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scripts": ["Hindi"]}, "scripts: unknown Unicode script 'Hindi'"),
        ({"scripts": ["Latin}|{"]}, "scripts: unknown Unicode script"),
        ({"scripts": "Tamil", "base": None}, "scripts: .*Set base"),
        ({"scripts": "Tamil", "pattern": "o200k"}, "pattern: it would change the ids"),
        ({"scripts": "Tamil", "superwords_from": 500}, "superwords_from: it would change the ids"),
    ],
)
def test_settings_that_would_break_the_promise_are_refused(extend, settings, message):
    with pytest.raises(ConfigError, match=message):
        extend("gpt2", ["text"], **settings)


def llama_3():
    if not (package := find_spec("llama_models")):
        unavailable("Llama 3's rank file needs `pip install --no-deps llama-models`")
    ranks = Path(package.origin).parent / "llama3" / "tokenizer.model"
    return {"path": str(ranks), "pattern": "cl100k", "vocab_size": 128_256}


@pytest.mark.library
@pytest.mark.parametrize(
    ("base", "vocab_size", "bound"),
    [
        pytest.param(
            lambda: {"hub": "HuggingFaceTB/SmolLM2-135M-Instruct"},
            57_344,
            1.65,
            marks=pytest.mark.hub,
        ),
        (llama_3, 144_000, 1.47),
    ],
    ids=["SmolLM2", "Llama 3"],
)
def test_published_tokenizers_learn_hindi_and_keep_everything_else(
    run_stages, shared_data, base, vocab_size, bound
):
    run = run_stages(
        {
            "base": {"kind": "load_tokenizer", **base()},
            "corpus": {"kind": "load", "path": str(shared_data / "corpora" / "hin.jsonl.zst")},
            "bpe": training(base="base", vocab_size=vocab_size, scripts=["Devanagari"]),
        }
    )
    old, new = (open_encoder(file_of(run, stage)) for stage in ("base", "bpe"))
    hindi = (shared_data / "parallel" / "hin.txt").read_text("utf-8").split("\n")
    assert len(new.encode(Texts.of(hindi))[0]) / len(" ".join(hindi).split()) <= bound
    code = [path.read_text("utf-8") for path in Path(sysconfig.get_path("stdlib")).glob("*.py")]
    others = [*parallel_lines(shared_data, 1000), *code]
    others = Texts.of(text for text in others if not in_script("Devanagari")(text))
    assert as_lists(*new.encode(others)) == as_lists(*old.encode(others))
    assert artifact(run, "bpe/tokenizer_config.json") == artifact(run, "base/tokenizer_config.json")


def test_a_script_may_go_by_its_present_name():
    base, text = train_bpe(["a"], 256), ["ଓଡ଼ିଆ ଭାଷା"]
    new, old = (train_bpe(text, 265, base=base, scripts=[name]) for name in ("Odia", "Oriya"))
    assert new.encode(text[0]) == old.encode(text[0]) != base.encode(text[0])


def test_a_rank_file_is_extended_only_past_the_ids_that_its_model_uses(tmp_path):
    (file := tmp_path / "ranks").write_text(
        "".join(f"{base64.b64encode(bytes([i])).decode()} {i}\n" for i in range(256))
    )
    load = partial(Tokenizer.load, file, pattern="cl100k", special_tokens={"<e>": 257})
    load().save(tmp_path / "saved")
    for base in (load(), tmp_path / "saved"):
        with pytest.raises(ConfigError, match=r"Set vocab_size .* 128256 for Llama 3"):
            train_bpe(["नदी"], 270, base=base)
    new = train_bpe(["नदी"], 262, base=load(vocab_size=260), scripts=["Devanagari"])
    assert new.decode(range(256, 260)) == "<|reserved_0|><e><|reserved_1|><|reserved_2|>"
    assert {i for i in new.encode("नदी") if i > 255} <= {260, 261}
    with pytest.raises(ConfigError, match="257 does not fit this file, whose ids run to 257"):
        load(vocab_size=257)
    with pytest.raises(ConfigError, match="vocab_size is for a rank file"):
        Tokenizer.load(tmp_path / "saved", vocab_size=300)


def test_steps_after_byte_level_are_named_as_the_reason():
    bundle = bundle_of(train_bpe(["a"], 256, pattern="gpt2"))
    falcon = [bundle.spec["pre_tokenizer"], {"type": "Digits", "individual_digits": False}]
    spec = bundle.spec | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": falcon}}
    with pytest.raises(PipelineError, match=r"steps after ByteLevel \(Digits\)"):
        base_of(bundle._replace(spec=spec))
