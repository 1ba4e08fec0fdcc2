"""Reading what a corpus stage returned."""

import json

from corpus_pipeline.corpus.index import read_index


def corpus_of(run, reference, cache=None):
    name, _, part = reference.partition(".")
    entries = (cache or run.path.parent.parent / ".cache") / "entries"
    return read_index(entries / run.manifest["stages"][name]["key"] / "data", entries)[part]


def documents_of(run, reference):
    return [text for shard in corpus_of(run, reference).shards for text in shard.texts().strings()]


def dropped_rows(run, name):
    lines = (run.path / name / "dropped.jsonl").read_text().splitlines()
    return [tuple(json.loads(line).values()) for line in lines]
