"""Summaries of runs that never ran, for testing what is said about them."""

from dataclasses import asdict

from corpus_pipeline.report.summary import StageSummary, Summary

RETURNS = dict.fromkeys(["load", "split", "sample", "mix", "drop_shouting"], "corpus") | {
    "train_bpe": "tokenizer",
    "load_tokenizer": "tokenizer",
    "configure_tokenizer": "tokenizer",
    "count": "counts",
}


def stage(name, kind, metrics=None, *, settings=None, origin=None, profile=None, **inputs):
    inputs = {key: [value] if isinstance(value, str) else value for key, value in inputs.items()}
    parts = ("train", "holdout") if kind == "split" else ()
    return StageSummary(
        name, kind, RETURNS.get(kind, "metrics"), parts, origin, inputs, settings or {},
        metrics or {}, ("*",), [], {}, [], profile or {},
    )  # fmt: skip


def training(name, tokens, **inputs):
    """`tokens` is {vocabulary size: count}, and the first count is also the text's bytes."""
    size = next(iter(tokens.values()))
    curve = {"pattern": "o200k", "vocab_size": list(tokens), "tokens": list(tokens.values())}
    curve["bytes_per_token"] = [size / count for count in tokens.values()]
    metrics = {"vocab_size": max(tokens), "bytes": size}
    return stage(name, "train_bpe", metrics, profile={"curve": curve}, **inputs)


def evaluation(tokens, sizes=None, profiles=None, baseline=(), **extra):
    """`tokens` is {tokenizer: {corpus: count}}; `extra` is {metric: {tokenizer: value}}."""
    metrics, pairs = {}, {}
    for tokenizer, by_corpus in tokens.items():
        for corpus, count in by_corpus.items():
            figures = {"documents": 10, "bytes": 500, "words": 100, "tokens": count}
            figures |= {"tokens_per_word": count / 100, "bytes_per_token": 500 / count}
            figures |= {key: values.get(tokenizer, 0) for key, values in extra.items()}
            metrics |= {f"{tokenizer}.{corpus}.{key}": value for key, value in figures.items()}
            pairs.setdefault(tokenizer, {})[corpus] = (profiles or {}).get(tokenizer, {})
    vocabularies = {name: {"size": (sizes or {}).get(name, 1000)} for name in tokens}
    profile = {"pairs": pairs, "vocabularies": vocabularies}
    corpora = list(next(iter(tokens.values())))
    inputs = {"tokenizers": list(tokens), "inputs": corpora, "baseline": baseline}
    return stage("scores", "evaluate", metrics, profile=profile, **inputs)


def failed(metric):
    figures = {"value": 2e6, "min": None, "max": 1e6, "relative_to": {}}
    return {"metric": metric, "passed": False, "message": f"{metric} is too high", **figures}


def checked(checks, stages):
    return [asdict(check.evaluate({s.name: s.metrics for s in stages})) for check in checks]


def summary(*stages, checks=(), name="run", model=None):
    return Summary.of(name, checks, stages, model)
