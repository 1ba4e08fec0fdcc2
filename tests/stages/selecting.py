"""Reading what a corpus stage returned."""

import json

from corpus_pipeline.corpus.index import read_index


def documents_of(run, reference):
    name, _, part = reference.partition(".")
    entry = run.path.parent.parent / ".cache" / "entries" / run.manifest["stages"][name]["key"]
    corpus = read_index(entry / "data", entry.parent)[part]
    return [text for shard in corpus.shards for text in shard.texts().strings()]


def dropped_rows(run, name):
    lines = (run.path / name / "dropped.jsonl").read_text().splitlines()
    return [tuple(json.loads(line).values()) for line in lines]
