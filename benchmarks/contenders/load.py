"""Read one JSON Lines file: `load` with its digests and shards, or a bare `json.loads` loop."""

import json
import sys
from pathlib import Path

from benchmarks.contenders.timing import report, timed


def ours(path):
    import corpus_pipeline
    from corpus_pipeline.corpus.formats.json_lines import read_lines_compiled
    from corpus_pipeline.corpus.formats.options import ReadOptions

    def load(file):
        return corpus_pipeline.run({"stages": {"corpus": {"kind": "load", "path": file}}})

    # Imports and kernel loading are off the clock. So small a file needs no kernel.
    Path("first.jsonl").write_text('{"text": "A first call"}')
    load("first.jsonl")
    read_lines_compiled(b"", ReadOptions())
    with timed():
        run = load(path)
    return run.metrics["corpus"]["documents"], run.metrics["corpus"]["bytes"]


def bare(path):
    with timed(), open(path, "rb") as lines:
        for line in lines:
            json.loads(line)["text"]
    with open(path, "rb") as lines:
        sizes = [len(json.loads(line)["text"].encode()) for line in lines]
    return len(sizes), sum(sizes)


if __name__ == "__main__":
    report(answer={"ours": ours, "bare": bare}[sys.argv[1]](sys.argv[2]))
