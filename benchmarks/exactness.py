"""Our encoders' ids against the reference's, on more text than a test can take.

Run it once under each version of `tokenizers`.
"""

import math
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.contenders.encode import batches
from benchmarks.contenders.timing import read_documents
from benchmarks.library import other_models
from benchmarks.tables import print_table
from benchmarks.tokenizer_files import GPT2, gemma_shaped, imported, mistral, published, trained
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.encoders import word_by_word
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.encoders.huggingface import VERSION
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer

MISTRAL_V7 = "mistral_instruct_tokenizer_241114.model.v7"  # it has user-defined pieces

# Inside a word, before and after a capital, in punctuation, after an apostrophe, after spaces,
# among digits, and on both sides of a combining mark.
CONTEXTS = "a{0}A{0}a!!{0} I'{0}  {0}1{0}\u0301{0}\n"


def tokenizers(corpora):
    """A file of each kind: between them they have every pattern and every preparing step."""
    corpus = corpora[0]
    files = {
        "GPT-2": published(GPT2),
        "Pythia": published("EleutherAI/pythia-70m"),
        "SmolLM2": published("HuggingFaceTB/SmolLM2-135M-Instruct"),
        "o200k": trained(corpus),
        "indic": trained(corpus, pattern="indic"),
        "qwen2, NFC": trained(corpus, pattern="qwen2", normalize="nfc"),
        "cl100k, NFKC": trained(corpus, pattern="cl100k", normalize="nfkc"),
        "superwords": trained(corpus, superwords_from=25_600),
        "qwen35": trained(corpus, pattern="qwen35"),
        "tekken": trained(corpus, pattern="tekken"),
        "T5": published("google-t5/t5-small"),
        **other_models(corpus),
        "Mistral's tokenizer.json": imported("mistral", path=str(mistral())),
        "Mistral v1's model": locate_tokenizer(str(mistral())),
        "Mistral v7's model": locate_tokenizer(str(mistral(MISTRAL_V7))),
        "Gemma's shape": gemma_shaped(corpora),
    }
    if package := find_spec("llama_models"):
        ranks = Path(package.origin).parent / "llama3" / "tokenizer.model"
        files["Llama 3"] = imported("llama3", path=str(ranks), pattern="cl100k")
    return files


def every_code_point():
    """Sixteen to a document, so that one that is deferred takes few others along."""
    lines = (CONTEXTS.format(chr(code)) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    return list(iter(lambda: "".join(islice(lines, 16)), ""))


def verdict(compiled, reference, batched):
    tokens = 0
    for texts in batched:
        ours, theirs = compiled.encode(texts), reference.encode(texts)
        if not all(map(np.array_equal, ours, theirs)):
            return None
        tokens += len(ours[0])
    return f"{tokens:,} equal"


# Otherwise text with many new words would go to the reference whole, and agree with it trivially.
@patch.multiple(word_by_word, FIRST_CREDIT=math.inf, MAX_CREDIT=math.inf)
def run(bench):
    sources = {corpus.name: read_documents(corpus.path) for corpus in bench.corpora}
    sources["every code point"] = every_code_point()
    sources = {name: list(map(Texts.of, batches(texts))) for name, texts in sources.items()}
    rows = []
    for label, file in tokenizers(bench.corpora).items():
        encoders = (encoder := open_encoder(file)), encoder.reference
        verdicts = {name: verdict(*encoders, batched) for name, batched in sources.items()}
        bench.problems += [f"{label} differs on {name}" for name, ok in verdicts.items() if not ok]
        rows.append([label, *(found or "DIFFERENT" for found in verdicts.values())])
    print_table(f"Ids against tokenizers {VERSION}", ["", *sources], rows)
