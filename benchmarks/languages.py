"""Tokens per word in eleven languages, balanced at 68,096 tokens, beside published tokenizers."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

from benchmarks.balance import gini, read_languages
from benchmarks.peers import WORK
from benchmarks.tables import print_table
from corpus_pipeline import Tokenizer, train_bpe

VOCAB_SIZE = 68_096
MISTRAL = "mistral-common==1.13.1"


def published():
    llama = Path(find_spec("llama_models").origin).parent / "llama4" / "tokenizer.model"
    if not (folder := WORK / MISTRAL.replace("==", "-")).exists():  # only its data is needed
        install = ["-m", "pip", "install", "-q", "--no-deps", "--target", folder, MISTRAL]
        subprocess.run([sys.executable, *install], check=True)
    tekken = folder / "mistral_common" / "data" / "tekken_240911.json"
    return {
        "Llama 4": Tokenizer.load(llama, pattern="o200k"),
        "Tekken": Tokenizer.load(tekken),
        "XLM-R": Tokenizer.load("FacebookAI/xlm-roberta-base"),
    }


def run(bench):
    if not (languages := read_languages()):
        return
    texts = {name: language["documents"] for name, language in languages.items()}
    settings = {"pattern": "indic", "balance_on": [own["balance"] for own in languages.values()]}
    tokenizers = {
        "balanced": train_bpe(texts, VOCAB_SIZE, **settings),
        "with superwords": train_bpe(
            texts, VOCAB_SIZE, superwords_from=VOCAB_SIZE * 4 // 5, **settings
        ),
        **published(),
    }
    held_out = [language["held_out"] for language in languages.values()]
    costs = [
        [sum(map(len, tokenizer.encode_batch(lines))) for lines in held_out]
        for tokenizer in tokenizers.values()
    ]
    words = [len(" ".join(lines).split()) for lines in held_out]
    rows = [
        ["vocabulary", *(f"{tokenizer.vocab_size:,}" for tokenizer in tokenizers.values())],
        *(
            [name, *(f"{own[i] / words[i]:.2f}" for own in costs)]
            for i, name in enumerate(languages)
        ),
        ["mean tokens", *(f"{mean(own):,.0f}" for own in costs)],
        ["Gini", *(f"{gini(own):.3f}" for own in costs)],
    ]
    print_table("Tokens per word on held-out lines", ["", *tokenizers], rows)
