"""What the tests of training share."""

import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import regex

from corpus_pipeline.bpe.train.token_traits import MergeRules
from tests.bpe.train.naive_training import learn_naively
from tests.tokenizer.samples import read_bpe

HINDI = {"kind": "load", "path": "builtin:hindi", "document_per": "paragraph"}
ENGLISH = {"kind": "load", "path": "builtin:english", "document_per": "paragraph"}


def training(**settings):
    return {"kind": "train_bpe", "input": "corpus", **settings}


def file_of(run, stage="bpe"):
    return run.path / stage / "tokenizer.json"


def bpe_of(run, stage="bpe"):
    return read_bpe(file_of(run, stage))


def artifact(run, name):
    return json.loads((run.path / name).read_bytes())


def warnings_of(capsys):
    lines = capsys.readouterr().err.splitlines()
    return "\n".join(line for line in lines if line.startswith("warning:"))


def encode_naively(bpe, word):
    ids = {token: i for i, token in enumerate(bpe.tokens) if i not in bpe.special_tokens.values()}
    if bpe.ignore_merges and word in ids:
        return [ids[word]]
    ranks = {pair: rank for rank, pair in enumerate(bpe.merges)}
    symbols = [ids[bytes([byte])] for byte in word]
    while found := [(ranks[p], at) for at, p in enumerate(pairwise(symbols)) if p in ranks]:
        at = min(found)[1]
        symbols[at : at + 2] = [ids[bpe.tokens[symbols[at]] + bpe.tokens[symbols[at + 1]]]]
    return symbols


def train_naively(bpe, documents, vocab_size, **rules):
    split = regex.compile(bpe.pattern.regex or "(?s).+").findall
    counts = Counter(word for document in documents for word in split(document))
    words = [(encode_naively(bpe, word.encode()), count) for word, count in counts.items()]
    rules = MergeRules(taken=set(bpe.tokens), **rules)
    tokens, merges, _ = learn_naively(words, bpe.tokens, vocab_size, rules)
    return replace(bpe, tokens=tokens, merges=[*bpe.merges, *merges])
