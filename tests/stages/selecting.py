"""Reading what a corpus stage returned."""

import json

from corpus_pipeline.config.loader import load_config
from corpus_pipeline.corpus.index import read_index
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.executors.local import ThreadExecutor
from corpus_pipeline.engine.plan.probe import InputProbe


class _Found(dict):
    """Where a `load` that stores no text finds its files, by its key."""

    def __init__(self, run, entries):
        self._run, self._probe = run, InputProbe("", Cache(entries.parent), ThreadExecutor(1))

    def __missing__(self, key):
        (name,) = [n for n, stage in self._run.manifest["stages"].items() if stage["key"] == key]
        return load_config(self._run.path / "config.yml").stages[name].identify(self._probe).found


def corpus_of(run, reference, cache=None):
    name, _, part = reference.partition(".")
    entries = (cache or run.path.parent.parent / ".cache") / "entries"
    return read_index(
        entries / run.manifest["stages"][name]["key"] / "data", entries, _Found(run, entries)
    )[part]


def documents_of(run, reference):
    return [text for shard in corpus_of(run, reference).shards for text in shard.texts().strings()]


def dropped_rows(run, name):
    lines = (run.path / name / "dropped.jsonl").read_text().splitlines()
    return [tuple(json.loads(line).values()) for line in lines]
