"""Read one file: `load` with its digests and shards, or a bare loop over its records."""

import csv
import json
import sys
from pathlib import Path

from benchmarks.contenders.timing import report, timed


def ours(path, settings):
    import pyarrow.parquet  # noqa: F401

    import corpus_pipeline
    from corpus_pipeline.reading.formats.json.lines import read_lines_compiled
    from corpus_pipeline.reading.formats.options import ReadOptions

    def load(file, **settings):
        stage = {"kind": "load", "path": file, **settings}
        return corpus_pipeline.run({"stages": {"corpus": stage}})

    # Imports and kernel loading are off the clock. So small a file needs no kernel.
    Path("first.jsonl").write_text('{"text": "A first call", "id": 1}')
    load("first.jsonl", keep_fields="id")
    list(read_lines_compiled(b"", ReadOptions(keep_fields=("id",))))
    with timed():
        run = load(path, **json.loads(settings))
    return run.metrics["corpus"]["documents"], run.metrics["corpus"]["bytes"]


def bare(path, field):
    def text_of(record):
        if field == "text":
            return record["text"]
        return "\n".join(message["content"] for message in record["messages"])

    with timed(), open(path, "rb") as lines:
        for line in lines:
            text_of(json.loads(line))
    with open(path, "rb") as lines:
        sizes = [len(text_of(json.loads(line)).encode()) for line in lines]
    return len(sizes), sum(sizes)


def table(path):
    import pyarrow.parquet as pq

    csv.field_size_limit(2**30)
    with timed(), open(path, encoding="utf-8", newline="") as file:
        if path.endswith(".csv"):
            texts = [row["text"] for row in csv.DictReader(file)]
        else:
            batches = pq.ParquetFile(path).iter_batches()
            texts = [text for batch in batches for text in batch["text"].to_pylist()]
    return len(texts), sum(len(text.encode()) for text in texts)


if __name__ == "__main__":
    report(answer={"ours": ours, "bare": bare, "table": table}[sys.argv[1]](*sys.argv[2:]))
