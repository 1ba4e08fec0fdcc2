"""From a large JSON Lines file to token files: whole commands, from start-up and an empty cache."""

from hashlib import file_digest

from benchmarks.corpora import tiled
from benchmarks.encoding import GIGATOKEN, TOKENIZERS
from benchmarks.harness import OURS, Contender, pipeline, script
from benchmarks.tables import cell, print_table, ratio
from benchmarks.tokenizer_files import END_OF_TEXT, GPT2, published
from corpus_pipeline.units import show_bytes

SCRIPTS = {"tokenizers": f"{TOKENIZERS} orjson==3.13.0", "gigatoken": GIGATOKEN}


def stages(corpus, kind=None):
    """Load a corpus, and then `count` or `tokenize` it with GPT-2."""
    load = {"corpus": {"kind": "load", "path": corpus.path}}
    if kind is None:
        return load
    last = {"kind": kind, "input": "corpus", "tokenizer": "gpt2"}
    last |= {"eod": END_OF_TEXT} if kind == "tokenize" else {}
    return load | {"gpt2": {"kind": "load_tokenizer", "path": published(GPT2)}, kind: last}


def digest(folder):
    path = folder / "out" / "tokenize" if (folder / "out").exists() else folder
    with (path / "tokens.bin").open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def run(bench):
    rows = []
    for corpus in (tiled(corpus, bench.large_bytes) for corpus in bench.corpora):
        contenders = [Contender(OURS, pipeline(stages(corpus, "tokenize")), answer=digest)]
        for tool, peer in SCRIPTS.items():
            arguments = script("tokenize_file", tool, published(GPT2), corpus.path)
            contenders.append(Contender(tool, arguments, peer, digest))
        ours, *peers = results = bench.race(contenders)
        ratios = [ratio([ours, peer]) for peer in peers]
        rows.append([corpus.name, *map(cell, results), *(f"{r:.2f}" if r else "" for r in ratios)])
    title = f"Load and tokenize, each corpus repeated to {show_bytes(bench.large_bytes)}"
    print_table(title, ["", OURS, *SCRIPTS, *(f"ratio to {tool}" for tool in SCRIPTS)], rows)
