"""Local threads against Dask workers on the same cores; and 100 million documents."""

import json
import os
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.corpora import tiled
from benchmarks.harness import Contender, pipeline
from benchmarks.peers import WORK
from benchmarks.tables import mebibytes, print_table
from corpus_pipeline.units import show_bytes
from tests.engine.dask_cluster import Cluster

DOCUMENTS = 100_000_000


def run(bench):
    _race_cluster(bench)
    _sample_many_documents(bench)


def _artifacts(folder):
    stages = json.loads((folder / "out" / "manifest.json").read_bytes())["stages"]
    return {name: stage["artifacts"] for name, stage in stages.items()}


def _race_cluster(bench):
    corpus = tiled(bench.corpora[0], 2 * bench.large_bytes)
    stages = {
        "corpus": {"kind": "load", "path": corpus.path},
        "bpe": {"kind": "train_bpe", "input": "corpus", "vocab_size": 32_000},
        "counts": {"kind": "count", "input": "corpus", "tokenizer": "bpe"},
        "dataset": {"kind": "tokenize", "input": "corpus", "tokenizer": "bpe"},
    }
    rounds = []
    for _ in range(bench.repeats):
        # New workers each time, so that they too pay for imports and start with empty tables.
        with TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
            cluster.add_workers(len(os.sched_getaffinity(0)))
            remote = pipeline(stages, "--scheduler", cluster.address)
            contenders = [
                Contender("local threads", pipeline(stages), answer=_artifacts),
                Contender("Dask workers", remote, answer=_artifacts),
            ]
            rounds.append(bench.race(contenders, repeats=1))
    if failures := [result.failure for results in rounds for result in results if result.failure]:
        bench.problems += failures
        return
    local_seconds = median(results[0].seconds for results in rounds)
    rows = []
    for runs in zip(*rounds, strict=True):
        seconds, peak = median(r.seconds for r in runs), median(r.peak_bytes for r in runs)
        ratio = f"{seconds / local_seconds:.2f}"
        rows.append([runs[0].name, f"{seconds:.3g} s", ratio, mebibytes(peak)])
    title = f"Load, train, count and tokenize {show_bytes(corpus.bytes)} ({corpus.name})"
    print_table(title, ["", "time", "ratio", "the driver's peak memory"], rows)


def _sample_many_documents(bench):
    with TemporaryDirectory(dir=WORK) as name:
        lines, cache = Path(name, "lines.txt"), Path(name, "cache")
        lengths = np.random.default_rng(0).integers(1, 10, 1_000_000)
        block = b"".join(b"a" * length + b"\n" for length in lengths.tolist())
        with lines.open("wb") as file:
            file.writelines([block] * (DOCUMENTS // len(lengths)))
        load = {"corpus": {"kind": "load", "path": lines, "document_per": "line"}}
        both = load | {"sample": {"kind": "sample", "input": "corpus", "bytes": "250MB"}}
        sample = pipeline(both, "--cache-dir", cache)
        steps = {
            "load": pipeline(load, "--cache-dir", cache),
            "plan": ["-m", "corpus_pipeline", "plan", sample[3], "--cache-dir", cache],
            "sample half": sample,
        }
        results = [bench.race([Contender(*step)], repeats=1)[0] for step in steps.items()]
    rows = [
        [r.name, f"{r.seconds:.3g} s", mebibytes(r.peak_bytes)] for r in results if not r.failure
    ]
    print_table(f"{DOCUMENTS:,} short documents", ["", "time", "peak memory"], rows)
