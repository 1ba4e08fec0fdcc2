"""Whether a tokenizer may have been trained on the text that it is measured on."""

from corpus_pipeline.names import stage_of
from corpus_pipeline.report.summary import Summary

# A stage, and the parts (such as `split.train`) that its text then passed through.
_Route = tuple[str, frozenset[str]]


def trained_on(summary: Summary, tokenizer: str, corpus: str) -> bool:
    """Whether both draw on one loaded corpus, other than through different parts of one stage."""
    return any(
        source == other_source
        and not any(a != b and stage_of(a) == stage_of(b) for a in parts for b in other_parts)
        for source, parts in _routes(summary, tokenizer)
        for other_source, other_parts in _routes(summary, corpus)
    )


def _routes(summary: Summary, reference: str) -> set[_Route]:
    """Return every route to `reference` from a stage that loads text."""
    routes: set[_Route] = set()
    waiting: list[_Route] = [(reference, frozenset())]
    while waiting:
        route = name, parts = waiting.pop()
        if route not in routes and (stage := summary.stages.get(stage_of(name))):
            routes.add(route)
            passed = parts if name == stage.name else parts | {name}
            waiting += [(earlier, passed) for earlier in stage.references]
    return {route for route in routes if stage_of(route[0]) in summary.loading("corpus")}
