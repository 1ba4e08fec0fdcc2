"""The stages that compare documents, on one core, beside rensa and datatrove."""

import json
import os
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.contenders.timing import read_documents
from benchmarks.corpora import of_documents, tiled
from benchmarks.harness import OURS, Contender, pipeline, script
from benchmarks.tables import print_table

RENSA = "rensa==0.5.0"
DATATROVE = "datatrove==0.10.1 spacy==3.8.21 tokenizers==0.23.3 xxhash==3.8.2 regex orjson"
_DATATROVE_BYTES = 3_000_000  # it would take minutes on a whole corpus
_STAGES = [
    {"kind": "near_dedup"},
    {"kind": "remove_repeated_lines", "min_documents": 10},
    {"kind": "decontaminate", "against": ["items"]},
]


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def time_stage(bench, inputs, stage, *options):
    """Run a stage after its inputs, from an empty cache. `seconds` is its time in the manifest."""
    seconds = []

    def metrics(folder):
        manifest = json.loads((folder / "out/manifest.json").read_bytes())
        seconds.append(manifest["stages"]["timed"]["seconds"])
        return json.loads((folder / "out/timed/metrics.json").read_bytes())

    stages = inputs | {"timed": {"input": "corpus", **stage}}
    (result,) = bench.race([Contender(OURS, pipeline(stages, *options), answer=metrics)])
    return result if result.failure else replace(result, seconds=median(seconds))


def _time_peer(name, requirements, text, bench):
    return bench.race([Contender(name, script("near_dedup", name, text.path), requirements)])[0]


def speed(result, size):
    return f"fails: {result.failure}" if result.failure else f"{size / result.seconds / 1e6:.3g}"


def measure(bench, corpus):
    # A test set of about 1,000 items of 300 characters. One in ten has leaked, and the rest are
    # reversed so that they have not.
    documents = read_documents(corpus.path)
    heads = [text[:300] for text in documents[:: len(documents) // 1000 + 1]]
    items = [text[::-1] if number % 10 else text for number, text in enumerate(heads)]
    inputs = {
        "corpus": {"kind": "load", "path": corpus.path},
        "items": {"kind": "load", "path": of_documents("items", items).path},
    }
    peers = [("rensa", RENSA, corpus)] if corpus.name != "jpn" else []  # which has no spaces
    if corpus.name == "eng":
        peers.append(("datatrove", DATATROVE, tiled(corpus, _DATATROVE_BYTES)))
    timers = [partial(time_stage, inputs=inputs, stage=stage) for stage in _STAGES]
    timers += [partial(_time_peer, *peer) for peer in peers]
    near, lines, leaks, *others = bench.take_turns(timers)
    cells = [corpus.name, *(speed(result, corpus.bytes) for result in (near, lines, leaks))]
    for (_, _, text), result in zip(peers, others, strict=True):
        cells.append(speed(result, text.bytes))
        if not (result.failure or near.failure):
            cells[-1] += f" ({corpus.bytes / near.seconds / (text.bytes / result.seconds):.3g}×)"
    return cells + [""] * (2 - len(peers))


def run(bench):
    with one_core():
        rows = [measure(bench, corpus) for corpus in bench.corpora]
    stages = [f"`{stage['kind']}`" for stage in _STAGES]
    peers = [f"{peer.split()[0].replace('==', ' ')} (our lead)" for peer in (RENSA, DATATROVE)]
    print_table("Comparing documents on one core, in MB/s", ["", *stages, *peers], rows)
