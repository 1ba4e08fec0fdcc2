"""From a large JSON Lines file to token files: whole commands, from start-up and an empty cache."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import xxhash

from benchmarks.contenders.tokenize_file import END_OF_TEXT_ID
from benchmarks.corpora import tiled
from benchmarks.encoding import GIGATOKEN
from benchmarks.harness import OURS, Contender, pipeline, script
from benchmarks.peers import ROOT, WORK
from benchmarks.tables import cell, print_table, ratio
from benchmarks.tokenizer_files import END_OF_TEXT, GPT2, published
from corpus_pipeline.units import show_bytes


def stages(path, kind=None, **load_settings):
    """Load a file or a folder, and then `count` or `tokenize` it with GPT-2."""
    load = {"corpus": {"kind": "load", "path": path, **load_settings}}
    if kind is None:
        return load
    last = {"kind": kind, "input": "corpus", "tokenizer": "gpt2"}
    last |= {"eod": END_OF_TEXT} if kind == "tokenize" else {}
    return load | {"gpt2": {"kind": "load_tokenizer", "path": published(GPT2)}, kind: last}


def ours(path, name=OURS, **load_settings):
    return Contender(name, pipeline(stages(path, "tokenize", **load_settings)), answer=digest)


def peer(tool, requirements, path):
    return Contender(
        tool, script("tokenize_file", tool, published(GPT2), path), requirements, digest
    )


def digest(folder):
    """Digest the ids without the end-of-text tokens, which gigatoken's script does not write."""
    [path] = [*folder.glob("*.bin"), *folder.glob("out/*/*.bin")]
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        while len(ids := np.frombuffer(file.read(1 << 18), "<u2")):
            state.update(ids[ids != END_OF_TEXT_ID])
    return state.hexdigest()


def disk_use(folder):
    """The bytes allocated under a folder. A file with several names counts once."""
    blocks = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.stat(os.path.join(parent, name))
                blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())


def peak_disk(contender):
    """The most disk that a run takes, over the size of its token files. Sampling costs time."""
    with TemporaryDirectory(dir=WORK) as folder:
        command = [sys.executable, *map(str, contender.arguments)]
        process = subprocess.Popen(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)})
        peak = 0
        while process.poll() is None:
            peak = max(peak, disk_use(folder))
            time.sleep(0.005)
        return peak / sum(file.stat().st_size for file in Path(folder).glob("out/*/tokens.*"))


def run(bench):
    rows, ratios = [], []
    for corpus in (tiled(corpus, bench.large_bytes) for corpus in bench.corpora):
        contender = ours(corpus.path, cache_text=False)
        results = bench.race([contender, peer("gigatoken", GIGATOKEN, corpus.path)])
        ratios += [lead] if (lead := ratio(results)) else []
        disk = "" if results[0].failure else f"{peak_disk(contender):.2f}"
        rows.append([corpus.name, *map(cell, results), f"{lead:.2f}" if lead else "", disk])
    if len(ratios) > 1:
        rows.append(["geometric mean", "", "", f"{geometric_mean(ratios):.2f}", ""])
    title = f"Load with cache_text: false and tokenize, {show_bytes(bench.large_bytes)} of each"
    print_table(title, ["", OURS, "gigatoken", "ratio", "peak disk over token files"], rows)
