"""Whether a tokenizer may have learned from the text that it is measured on."""

from corpus_pipeline.names import stage_of
from corpus_pipeline.report.summary import Summary

# The stage that loaded some text, and the sides of splits that the text then passed through.
_Route = tuple[str, frozenset[str]]
_OTHER_SIDE = {"train": "holdout", "holdout": "train"}


def trained_on(summary: Summary, tokenizer: str, corpus: str) -> bool:
    """True when both draw on one `load` stage, and no split keeps them apart."""
    return any(
        source == other_source and not any(_opposite(side) in other_sides for side in sides)
        for source, sides in _routes(summary, tokenizer)
        for other_source, other_sides in _routes(summary, corpus)
    )


def _opposite(side: str) -> str:
    split, _, part = side.partition(".")
    return f"{split}.{_OTHER_SIDE[part]}"


def _routes(summary: Summary, reference: str) -> set[_Route]:
    routes: set[_Route] = set()
    waiting: list[_Route] = [(reference, frozenset())]
    while waiting:
        route = name, sides = waiting.pop()
        if route not in routes and (stage := summary.stages.get(stage_of(name))):
            routes.add(route)
            passed = sides if name == stage.name else sides | {name}
            waiting += [(earlier, passed) for earlier in stage.references]
    return {route for route in routes if summary.stages[stage_of(route[0])].kind == "load"}
