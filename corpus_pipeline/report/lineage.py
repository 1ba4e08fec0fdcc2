"""Where a tokenizer came from: how it was made, and which text it has seen."""

from collections.abc import Iterable
from itertools import product

from corpus_pipeline.names import stage_of
from corpus_pipeline.report.formats import named
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.units import listed, show_bytes

# A stage, and the parts (such as `split.train`) that its text then passed through.
_Route = tuple[str, frozenset[str]]

_RECIPES = {
    "none": "no pattern",
    "regex": "a custom pattern",
    "sentencepiece": "the SentencePiece style",
}


def describe(summary: Summary, name: str) -> str:
    """Say how a tokenizer was made, to follow "The tokenizer was"."""
    stage = summary.stages[name]
    if not stage.inputs:
        source = f"`{stage.origin}` on the Hugging Face Hub" if stage.origin else "local files"
        return f"loaded from {source}"
    parents = [ref for ref in stage.references if ref in summary.returning("tokenizer")]
    parent = f"`{parents[0]}`, which was {describe(summary, parents[0])}" if parents else ""
    if "curve" not in stage.profile:
        return f"made by a `{stage.kind}` stage from {parent or named(stage.references)}"
    size, corpus = _training_size(summary, stage), training_corpus(summary, stage)
    made = f"trained on {size} of the corpus `{corpus}` with {_recipe(stage)}"
    return f"{made}, extending {parent}" if parent else made


def unconfigured(summary: Summary, name: str) -> StageSummary | None:
    """Return the stage that made a tokenizer's merges, before any that only configured it."""
    stage = summary.stages.get(name)
    if not stage or stage.returns != "tokenizer" or stage.metrics.get("removed_tokens"):
        return stage
    parent = summary.returning("tokenizer").get(stage.input("input") or "")
    return unconfigured(summary, parent.name) if parent else stage


def training_corpus(summary: Summary, stage: StageSummary) -> str:
    """Return the corpus that a training read, or whose word counts it read."""
    name = stage.input("input") or ""
    counted = summary.returning("word counts").get(name)
    return (counted and counted.input("input")) or name


def describe_briefly(summary: Summary, name: str) -> str:
    stage = summary.stages.get(name)
    if stage and "curve" in stage.profile:
        return f"{_training_size(summary, stage)}, {_recipe(stage).removeprefix('the ')}"
    if stage and stage.inputs:
        return f"{stage.kind} ← {stage.references[0]}"
    return (stage and stage.origin) or ""


def _training_size(summary: Summary, stage: StageSummary) -> str:
    """Prefer the input's size: the training's own is of text that it may have reweighted."""
    name, _, part = (stage.input("input") or "").partition(".")
    size = summary.stages.get(name, stage).metrics.get(f"{part}.bytes" if part else "bytes")
    return show_bytes(size or stage.metrics.get("bytes") or 0)


def _recipe(stage: StageSummary) -> str:
    name = stage.profile["curve"]["pattern"]
    pattern = _RECIPES.get(name, f"the {name} pattern")
    if scripts := stage.settings.get("scripts"):
        pattern = f"the base's pattern, adapted to {listed(scripts)}"
    extras = ["superwords"] * ("superwords" in stage.metrics)
    return listed([pattern, *extras, *["balanced languages"] * ("balance" in stage.profile)])


def trained_on(summary: Summary, tokenizer: str, corpus: str) -> bool:
    """Whether a tokenizer, or one that it was made from, may have learned from this text."""
    return _overlap(summary, [tokenizer], corpus)


def balanced_on(summary: Summary, tokenizer: str, corpus: str) -> bool:
    """Whether the weights of a tokenizer's languages may have been tuned on this text."""
    stages = (summary.stages[stage_of(name)] for name, _ in _routes(summary, [tokenizer]))
    tuned_on = [name for stage in stages for name in stage.inputs.get("balance_on", ())]
    return _overlap(summary, tuned_on, corpus)


def _overlap(summary: Summary, references: Iterable[str], corpus: str) -> bool:
    """Whether both draw on the same loaded text, other than through different parts of a stage."""
    ours, theirs = (
        [
            (stage, parts)
            for name, parts in _routes(summary, names)
            if (stage := summary.stages[stage_of(name)]).returns == "corpus" and not stage.inputs
        ]
        for names in (references, [corpus])
    )
    return any(
        _share_text(loader, other)
        and not any(a != b and stage_of(a) == stage_of(b) for a, b in product(parts, other_parts))
        for (loader, parts), (other, other_parts) in product(ours, theirs)
    )


def _share_text(one: StageSummary, other: StageSummary) -> bool:
    """Whether two loaders read the same field of a file with the same content."""
    same_field = one.settings.get("text_field") == other.settings.get("text_field")
    return same_field and (one is other or bool({*one.source_digests} & {*other.source_digests}))


def _routes(summary: Summary, references: Iterable[str]) -> set[_Route]:
    """Walk back from the references to every stage that their content came from."""
    routes: set[_Route] = set()
    waiting: list[_Route] = [(reference, frozenset()) for reference in references]
    while waiting:
        route = name, parts = waiting.pop()
        if route not in routes and (stage := summary.stages.get(stage_of(name))):
            routes.add(route)
            passed = parts if name == stage.name else parts | {name}
            waiting += [(earlier, passed) for earlier in stage.document_inputs]
    return routes
