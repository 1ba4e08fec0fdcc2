"""Every stage and command, once, on 1 MB and on the large size of a text that nothing was tuned on.

That is the Russian corpus, with new words arriving all the way.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.corpora import SHARED, from_file, growing
from benchmarks.harness import environment
from benchmarks.peers import WORK
from benchmarks.tables import print_table
from benchmarks.tokenizer_files import END_OF_TEXT, GPT2, published
from corpus_pipeline.errors import PipelineError
from corpus_pipeline.units import show_bytes

SMALL_BYTES = 1_000_000
COMMAND = [sys.executable, "-m", "corpus_pipeline"]
PYTHON = """
import corpus_pipeline
corpus_pipeline.run("load.yml", out="loaded")
corpus_pipeline.run("all.yml", out="all")
"""


def stages_for(corpus):
    """Most read the whole corpus. Each has the name of its kind, or of its kind and a variant."""
    whole, half = {"input": "load"}, corpus.bytes // 2
    news = SHARED.parent / "parallel" / "rus.txt"
    stages = {
        "load": {"path": str(corpus.path)},
        "load-news": {"path": str(news), "document_per": "line"},
        "load_tokenizer": {"path": str(published(GPT2))},
        "clean": whole | {"normalize": "nfc", "strip_lines": True},
        "clean-dedup": whole | {"dedup": True},
        "filter": whole | {"drop_regex": r"https?://\S+"},
        "annotate": whole,
        "profile": {"input": "annotate"},
        "near_dedup": whole,
        "remove_repeated_lines": whole | {"min_documents": 1000},
        "decontaminate": whole | {"against": ["load-news"]},
        "split": whole | {"holdout": 0.1},
        "sample": whole | {"bytes": half},
        "mix": {"weights": {"split.train": 9, "split.holdout": 1}, "bytes": half // 4},
        "truncate": whole | {"max_document_lines": 10},
        "count_words": whole,
        "train_bpe": {
            "input": "count_words",
            "vocab_size": 16_000,
            "special_tokens": [END_OF_TEXT],
        },
        "configure_tokenizer": {"input": "train_bpe", "roles": {"eos": END_OF_TEXT}},
        "count": whole | {"tokenizer": "train_bpe"},
        "prune_tokenizer": {"input": "load_tokenizer", "corpus": "load", "vocab_size": 25_000},
        "tokenize": whole | {"tokenizer": "train_bpe", "eod": END_OF_TEXT},
        "tokenize-shuffle": whole | {"tokenizer": "train_bpe", "shuffle": True},
        "count-tokens": {"input": "tokenize"},
        "compare": {"inputs": ["count", "count-tokens"]},
        "evaluate": {"inputs": ["load"], "tokenizers": ["train_bpe"]},
        "infer_mixture": {"inputs": ["load", "load-news"], "tokenizer": "train_bpe"},
        "export": whole | {"format": "jsonl"},
        "report": {},
    }
    return {name: {"kind": name.partition("-")[0], **own} for name, own in stages.items()}


def _seconds(command, folder):
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)
    if done.returncode:
        raise PipelineError(done.stderr[-1000:])
    return time.perf_counter() - start


def _stage_times(folder):
    loaded, rest = (
        json.loads(Path(folder, run, "manifest.json").read_bytes()) for run in ("loaded", "all")
    )
    return {name: stage["seconds"] for name, stage in (rest["stages"] | loaded["stages"]).items()}


def measure(corpus, through_python):
    """`load` runs first and alone, so that no other stage's work is done in its pass."""
    stages = stages_for(corpus)
    with TemporaryDirectory(dir=WORK) as folder:
        for name, own in (("load", {"load": stages["load"]}), ("all", stages)):
            Path(folder, f"{name}.yml").write_text(json.dumps({"stages": own}))
        if through_python:
            _seconds([sys.executable, "-c", PYTHON], folder)
            return _stage_times(folder)
        _seconds([*COMMAND, "run", "load.yml", "--out", "loaded"], folder)
        _seconds([*COMMAND, "run", "all.yml", "--out", "all"], folder)
        tokens = {"kind": "load_tokens", "path": "all/tokenize"}
        Path(folder, "tokens.yml").write_text(json.dumps({"stages": {"load_tokens": tokens}}))
        commands = {
            "run, of load_tokens": ["run", "tokens.yml"],
            "run, all cached": ["run", "all.yml"],
            "validate": ["validate", "all.yml"],
            "plan": ["plan", "all.yml"],
            "verify": ["verify", "all"],
            "rerun, of load": ["rerun", "loaded"],
            "diff": ["diff", "loaded", "all"],
            "count": ["count", corpus.path, "all/train_bpe"],
            "inspect, of tokens": ["inspect", "all/tokenize", "--vocab-size", "16000"],
            "inspect, of a tokenizer": ["inspect", "all/train_bpe"],
            "encode": ["encode", "all/train_bpe", "Привет"],
            "decode": ["decode", "all/train_bpe", "300"],
            "gc": ["gc", "--max-size", "0"],
        }
        times = {f"command {n}": _seconds([*COMMAND, *a], folder) for n, a in commands.items()}
        return _stage_times(folder) | times


def run(bench):
    russian = from_file(SHARED / "rus.jsonl.zst")
    corpora = [growing(russian, size) for size in (SMALL_BYTES, bench.large_bytes)]
    columns = {
        f"{show_bytes(corpus.bytes)}, {way}": measure(corpus, way == "Python")
        for corpus in corpora
        for way in ("command line", "Python")
    }
    names = next(iter(columns.values()))
    rows = [[n, *(f"{c[n]:.2f}" if n in c else "" for c in columns.values())] for n in names]
    print_table("Seconds for each stage and command", ["", *columns], rows)
