"""Time and heap of whole commands at one size of input, and at ten times that."""

from benchmarks.commands import stages
from benchmarks.corpora import tiled
from benchmarks.harness import OURS, Contender, pipeline
from benchmarks.tables import cell, mebibytes, print_table
from corpus_pipeline.units import show_bytes

COMMANDS = {"load": None, "load, count": "count", "load, tokenize": "tokenize"}


def time_and_heap(result):
    return (
        cell(result)
        if result.failure
        else f"{result.seconds:.3g} s, {mebibytes(result.heap_bytes)}"
    )


def run(bench):
    sizes, rows = (bench.large_bytes // 10, bench.large_bytes), []
    for corpus in bench.corpora:
        for label, kind in COMMANDS.items():
            commands = [pipeline(stages(tiled(corpus, size).path, kind)) for size in sizes]
            small, large = (bench.race([Contender(OURS, command)])[0] for command in commands)
            growth = (
                "" if small.failure or large.failure else f"{large.seconds / small.seconds:.1f}"
            )
            rows.append([f"{corpus.name}: {label}", *map(time_and_heap, (small, large)), growth])
    print_table("Time and heap at two sizes", ["", *map(show_bytes, sizes), "growth in time"], rows)
