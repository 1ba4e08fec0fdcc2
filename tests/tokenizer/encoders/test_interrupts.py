"""Ctrl-C and `fork` in a program that encodes, each in a process of its own."""

import subprocess
import sys
from itertools import product

import pytest

from tests.support import ROOT
from tests.tokenizer.samples import edited, small_bpe, written

START = """
import faulthandler, os, random, signal, sys, threading
from corpus_pipeline import Tokenizer
from corpus_pipeline.tokenizer.encoders import strings

strings.BATCH_CHARACTERS = 20_000
chance, file = random.Random(0), sys.argv[1]
tokenizer = Tokenizer.load(file)

def new_lines():
    return [f"the other {chance.getrandbits(60)} theatre " + "aaa there " * 100 for _ in range(100)]

def assert_exact(tokenizer, lines):
    found = [ids.tolist() for ids in tokenizer.encode_batch(lines)]
    assert found == list(map(tokenizer.encode, lines))  # the reference encodes short texts

assert_exact(tokenizer, new_lines())
faulthandler.dump_traceback_later(100, exit=True)
"""
INTERRUPTS = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
for attempt in range(90):
    lines = new_lines()
    if attempt % 30 == 0:
        tokenizer = Tokenizer.load(file)
    try:
        signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 2e-3), 0.5)
        while True:
            tokenizer.encode_batch(lines) if attempt % 2 else tokenizer.encode(" ".join(lines))
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
    assert_exact(tokenizer, lines[:: 1 + attempt % 10 * 3])
"""
TRAINING = """
from corpus_pipeline import train_bpe

def trained():
    return train_bpe(lines, 400, base=tokenizer).encode(lines[0])

lines = new_lines()
expected = trained()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for attempt in range(30):
    try:
        signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 3e-2), 0.5)
        while True:
            assert trained() == expected
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
assert trained() == expected
"""
FORKS = """
def work():
    global tokenizer
    while working:
        tokenizer = Tokenizer.load(file)
        tokenizer.encode_batch(new_lines())

faulthandler.cancel_dump_traceback_later()
working = True
threading.Thread(target=work, daemon=True).start()
for _ in range(10):
    if os.fork() == 0:
        signal.alarm(60)
        assert_exact(tokenizer, new_lines())
        os._exit(0)
    assert os.wait()[1] == 0
os._exit(0)
"""
WORD_PIECE = {
    "pre_tokenizer": {"type": "Whitespace"},
    "decoder": None,
    "added_tokens": [],
    "model": {
        "type": "WordPiece",
        "vocab": {token: i for i, token in enumerate(["?", "the", "##re", *"123", "##1", "##2"])},
        "unk_token": "?",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    },
}


@pytest.mark.library
@pytest.mark.parametrize(
    ("trial", "fields"),
    [*product([INTERRUPTS, FORKS], [{}, WORD_PIECE]), (TRAINING, {})],
    ids=["interrupts", "interrupts, WordPiece", "forks", "forks, WordPiece", "training"],
)
def test_later_calls_have_the_right_ids(tmp_path, fields, trial):
    file = edited(written(small_bpe(), tmp_path), **fields)
    command = [sys.executable, "-c", START + trial, file]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
