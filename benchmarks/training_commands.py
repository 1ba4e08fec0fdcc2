"""Whole commands that load and train, start-up and an empty cache included."""

import json
import random

from benchmarks.corpora import of_documents, tiled
from benchmarks.harness import OURS, Contender, pipeline
from benchmarks.tables import cell, print_races, print_table
from benchmarks.training import GIGABPE, VOCAB_SIZE, race_sparing_the_slow
from corpus_pipeline.units import show_bytes

LONG_RUN_BYTES = 10_000_000
_GIGABPE_COMMAND = (
    "import sys, gigabpe;"
    f"gigabpe.train_tokenizer(sys.argv[1:], {VOCAB_SIZE}, 'out.json', pretokenizer='bytelevel')"
)


def ours(corpus, **settings):
    stages = {
        "corpus": {"kind": "load", "path": corpus.path},
        "bpe": {"kind": "train_bpe", "input": "corpus", "vocab_size": VOCAB_SIZE, **settings},
    }
    return Contender(OURS, pipeline(stages))


def as_text(corpus):
    """gigabpe cannot read JSON Lines, so it gets the documents as a text file, off the clock."""
    path = corpus.path.with_suffix(".txt")
    with corpus.path.open("rb") as records, path.open("wb") as text:
        text.writelines(json.loads(record)["text"].encode() + b"\n" for record in records)
    return path


def against_gigabpe(bench, corpus):
    """It cuts at every line's end and we do not, so the merges differ a little."""
    large = tiled(corpus, bench.large_bytes)
    text = as_text(large)
    peer = Contender(GIGABPE.replace("==", " "), ["-c", _GIGABPE_COMMAND, text], GIGABPE)
    try:
        return race_sparing_the_slow(bench, [ours(large, pattern="gpt2"), peer])
    finally:
        text.unlink()


def long_runs():
    letters = random.Random(0).choices("abcdefghijklmnopqrstuvwxyz", k=LONG_RUN_BYTES)
    return {
        "10 MB of one letter": of_documents("run", ["a" * LONG_RUN_BYTES]),
        "10 MB of random letters, no spaces": of_documents("letters", ["".join(letters)]),
    }


def run(bench):
    races = {corpus.name: against_gigabpe(bench, corpus) for corpus in bench.corpora}
    print_races(f"Load and train, each corpus repeated to {show_bytes(bench.large_bytes)}", races)

    first = bench.corpora[0]
    alone = {
        f"{first.name}, plain": ours(first),
        f"{first.name}, superwords": ours(first, superwords_from=VOCAB_SIZE * 4 // 5),
        **{label: ours(corpus) for label, corpus in long_runs().items()},
    }
    rows = [[label, cell(*bench.race([contender]))] for label, contender in alone.items()]
    print_table("Load and train, other cases", ["", OURS], rows)
