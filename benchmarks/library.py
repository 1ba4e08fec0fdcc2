"""Tokenizers that the compiled encoder leaves to the library, against calling that directly."""

from benchmarks.corpora import tiled
from benchmarks.encoding import contenders
from benchmarks.tables import print_races
from benchmarks.tokenizer_files import published
from corpus_pipeline.tokenizer.encoders.huggingface import VERSION

MODELS = {"BERT": "google-bert/bert-base-uncased", "XLM-R": "FacebookAI/xlm-roberta-base"}
TEXT_BYTES = 30_000_000


def run(bench):
    races = {
        f"{corpus.name}, {label}": bench.race(
            contenders(
                "encode", published(name), tiled(corpus, TEXT_BYTES), [f"tokenizers=={VERSION}"]
            )
        )
        for corpus in bench.corpora
        for label, name in MODELS.items()
    }
    print_races("Tokenizers left to the library, on 30 MB", races)
