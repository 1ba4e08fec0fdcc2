import json
import os
import platform
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize import scanner
from corpus_pipeline.pretokenize.character_classes import class_table
from corpus_pipeline.pretokenize.patterns import NAMED, SUPERWORD_REGEXES, Pattern
from corpus_pipeline.pretokenize.scanner import scan
from corpus_pipeline.tokenizer.encoders.huggingface import VERSION, HuggingFaceEncoder
from tests.pretokenize.tricky_text import documents, random_documents, words_of
from tests.support import ROOT

PATTERNS = [Pattern.of_regex(regex) for regex in (*NAMED.values(), *SUPERWORD_REGEXES.values())]
PATTERNS += [Pattern.named(name).keeping("ि्") for name in ("gpt2", "cl100k")]
DIGITS = [{"type": "Digits", "individual_digits": True}]
each_pattern = pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.name)


def assert_tokenizers_splits_alike(texts, pattern):
    """1.0 cannot show its splits, so give it our words as a whole-word vocabulary."""
    words = words_of(texts, pattern)
    vocabulary = list(dict.fromkeys(["<not one of our words>", *words]))
    split = {"pattern": {"Regex": pattern.regex}, "behavior": "Isolated", "invert": False}
    steps = [*map(json.loads, pattern.earlier_steps), {"type": "Split", **split}]
    model = {"vocab": {word: i for i, word in enumerate(vocabulary)}, "unk_token": vocabulary[0]}
    spec = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"type": "WordLevel", **model},
    }
    ids, _ = HuggingFaceEncoder(spec).encode(Texts.of(texts))
    assert words == [vocabulary[i] for i in ids.tolist()]


@pytest.mark.library
@each_pattern
def test_splits_match_tokenizers_on_tricky_text(pattern):
    assert_tokenizers_splits_alike(random_documents(1500), pattern)
    assert_tokenizers_splits_alike(random_documents(500, seed=3), pattern.after(DIGITS))


@pytest.mark.library
@pytest.mark.parametrize("name", ["gpt2", "cl100k", "o200k", "tekken"])
def test_contractions_match_tokenizers_between_any_neighbours_and_at_any_offset(name):
    sides = ["", "a", "A", "क", "ि", " ", "\n", "1", "!", "'", "'s"]
    endings = ["s", "T", "ll", "Ve", "rE", "l", "x", "ſ"]
    texts = [f"{a}{b}'{end}{c}" for a, b, end, c in product(sides, sides, endings, sides)]
    shifted = ["1 " * (i % 31) + "a" * (i % 2) + text + " on" for i, text in enumerate(texts)]
    assert_tokenizers_splits_alike(texts + shifted, Pattern.named(name))


@pytest.mark.library
@given(texts=documents)
def test_splits_match_tokenizers_on_any_text(texts):
    assert_tokenizers_splits_alike(texts, Pattern.named("o200k"))


@pytest.mark.library
@pytest.mark.parametrize("name", ["o200k", "gpt2"])
def test_splits_match_tokenizers_wherever_the_class_changes(name):
    changes = np.flatnonzero(np.diff(class_table("o200k")))
    edges = map(chr, np.union1d(changes, changes + 1))
    assert_tokenizers_splits_alike([f"a{c}A{c}a!!{c} {c}1{c}" for c in edges], Pattern.named(name))


if VERSION.startswith("0."):

    @pytest.mark.library
    def test_the_committed_table_is_what_tokenizers_says():
        from tools.make_character_classes import TABLE, table

        assert TABLE.read_text() == table()


@each_pattern
@pytest.mark.parametrize("window", [16, 100])
def test_the_window_size_changes_nothing(pattern, window, monkeypatch):
    texts = random_documents(300, seed=1)
    expected = words_of(texts, pattern)
    monkeypatch.setattr(scanner, "WINDOW_BYTES", window)
    assert words_of(texts, pattern) == expected


@pytest.mark.parametrize("pattern", [PATTERNS[0], Pattern.named("none")])
def test_windows_say_where_documents_end(pattern, monkeypatch):
    monkeypatch.setattr(scanner, "WINDOW_BYTES", 64)
    texts, ends, passed = random_documents(200, seed=2), [], 0
    for words in scan(Texts.of(texts), pattern):
        ends += (passed + words.offsets[words.document_ends].astype(int)).tolist()
        passed += int(words.offsets[-1])
    assert ends == Texts.of(texts).ends.tolist()


def test_text_outside_the_documents_is_not_looked_at():
    data = Texts.of(["we'll  go"]).data
    texts = Texts(data, np.array([0, 5, 0]), np.array([4, 7, 2]))
    assert words_of(texts, Pattern.named("o200k")) == ["we", "'l", "  ", "we"]


@each_pattern
@pytest.mark.parametrize("character", "aA कि!")
def test_a_run_longer_than_the_window_is_one_word(pattern, character):
    run = character * (2 * scanner.WINDOW_BYTES)
    assert words_of([run], pattern) == [run]


def test_without_a_pattern_a_document_is_one_word():
    assert words_of(["a b", "", "c\n"], Pattern.named("none")) == ["a b", "c\n"]


def test_the_scanner_takes_no_pattern_that_only_resembles_a_known_one():
    widened = Pattern.named("gpt2").keeping("ि").regex
    assert Pattern.of_regex(widened).scannable.marks == "ि"
    assert not Pattern.of_regex(widened.replace("ि", "४")).scannable
    assert not Pattern.of_regex(widened.replace("ि", "", 1)).scannable
    assert not Pattern.named("gpt2").after([DIGITS[0] | {"individual_digits": False}]).scannable


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has a second path")
def test_the_portable_way_to_list_boundaries_agrees():
    """Without AVX-512, `write_bit_positions` takes other instructions."""
    strings = [*random_documents(300), "a." * 200]
    program = (
        "import json, sys; from tests.pretokenize.test_scanner import Pattern, words_of;"
        "json.dump(words_of(json.load(sys.stdin), Pattern.named('o200k')), sys.stdout)"
    )
    plain = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], input=json.dumps(strings).encode(), env=plain, cwd=ROOT
    )
    assert json.loads(printed) == words_of(strings, Pattern.named("o200k"))
