"""Reading what a corpus stage gave."""

import json

from corpus_pipeline.engine.corpus_index import read_index


def documents_of(run, reference):
    name, _, part = reference.partition(".")
    entry = run.path.parent.parent / ".cache" / "entries" / run.manifest["stages"][name]["key"]
    return [text for shard in read_index(part, entry).shards for text in shard.texts().strings()]


def dropped_rows(run, name):
    lines = (run.path / name / "dropped.jsonl").read_text().splitlines()
    return [tuple(json.loads(line).values()) for line in lines]
