"""Reading what a corpus stage returned."""

import json

from corpus_pipeline.config.loader import load_config
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.executors import ThreadExecutor
from corpus_pipeline.engine.runner import Runner


def corpus_of(run, reference, cache=None, plugins=()):
    """Open a corpus as a later stage would, from the cache that the run filled."""
    name, _, part = reference.partition(".")
    config = load_config(run.path / "config.yml", plugins=plugins).only([name])
    runner = Runner(config, Cache(cache or run.path.parent.parent / ".cache"), ThreadExecutor(1))
    outcomes = []
    runner.run(outcomes.append)
    assert all(outcome.cached for outcome in outcomes)
    return runner.results[name].output.parts[part]


def documents_of(run, reference):
    return [text for shard in corpus_of(run, reference).shards for text in shard.texts().strings()]


def dropped_rows(run, name):
    lines = (run.path / name / "dropped.jsonl").read_text().splitlines()
    return [tuple(json.loads(line).values()) for line in lines]


def records_of(run, reference):
    """Each document's text, and a mapping of its fields."""
    corpus = corpus_of(run, reference)
    tables = [shard.fields(corpus.field_schema()).to_pylist() for shard in corpus.shards]
    texts = [text for shard in corpus.shards for text in shard.texts().strings()]
    return list(zip(texts, (row for own in tables for row in own), strict=True))


def rows_of(run, reference, *fields):
    return [(text, *(row[name] for name in fields)) for text, row in records_of(run, reference)]
