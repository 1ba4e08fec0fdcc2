"""Tokenizers that are encoded word by word, against calling their own library on the documents."""

from benchmarks.corpora import tiled
from benchmarks.encoding import TOKENIZERS, contenders
from benchmarks.tables import print_races
from benchmarks.tokenizer_files import mistral, published, trained

SENTENCEPIECE = "sentencepiece==0.2.3"
TEXT_BYTES = 30_000_000  # at most: no text repeats, which would flatter a cache of words
# Like DeepSeek's, and not one that the compiled encoder knows.
OWN_REGEX = r"\p{N}{1,3}|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s+(?!\S)|\s+"


def models(corpus):
    """Return each tokenizer's file, and its library."""
    return {
        "BERT": (published("google-bert/bert-base-uncased"), TOKENIZERS),
        "XLM-R": (published("FacebookAI/xlm-roberta-base"), TOKENIZERS),
        "Mistral": (mistral(), SENTENCEPIECE),
        "own regex": (trained(corpus, pattern={"regex": OWN_REGEX}), TOKENIZERS),
    }


def run(bench):
    races = {}
    for corpus in bench.corpora:
        for label, (file, peer) in models(corpus).items():
            # XLM-R is slow on a word that it has not seen, and those grow rarer as text goes on.
            text = corpus if label == "XLM-R" else tiled(corpus, min(corpus.bytes, TEXT_BYTES))
            races[f"{corpus.name}, {label}"] = bench.race(contenders("encode", file, text, [peer]))
    print_races("Other tokenizers, on 30 MB (XLM-R: on the whole corpus)", races)
