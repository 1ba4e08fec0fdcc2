"""Read one JSON Lines file: `load` with its digests and shards, or a bare `json.loads` loop."""

import json
import sys

from benchmarks.contenders.timing import report, timed


def ours(path):
    import corpus_pipeline
    from corpus_pipeline.corpus.readers import json_lines, storing  # noqa: F401
    from corpus_pipeline.corpus.readers.sources import ReadOptions

    json_lines.read_lines_compiled(b"", ReadOptions())  # loads the kernels
    with timed():
        run = corpus_pipeline.run({"stages": {"corpus": {"kind": "load", "path": path}}})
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
