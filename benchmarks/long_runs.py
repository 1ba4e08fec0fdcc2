"""Encoding a document of 10 MB that is one word, which a quadratic encoder would never finish."""

import random
import string

from benchmarks.corpora import of_documents
from benchmarks.encoding import GIGATOKEN, TOKENIZERS, contenders
from benchmarks.tables import print_races
from benchmarks.tokenizer_files import GPT2, published

RUN_BYTES = 10_000_000
ALPHABETS = {
    "one letter": "a",
    "hyphens": "-",
    "random letters": string.ascii_lowercase,
    "random kana": "".join(map(chr, range(0x3041, 0x3094))),
}


def run(bench):
    races = {}
    for label, alphabet in ALPHABETS.items():
        length = RUN_BYTES // len(alphabet[0].encode())
        corpus = of_documents("run", ["".join(random.Random(0).choices(alphabet, k=length))])
        peers = [TOKENIZERS, GIGATOKEN]
        races[label] = bench.race(contenders("encode", published(GPT2), corpus, peers), repeats=1)
    print_races("One word of 10 MB, with GPT-2", races)
