"""Every built-in kind of stage. Kind `x_y` is the class `XY` in the module `GROUP.x_y`."""

from importlib import import_module

from corpus_pipeline.stages import analysis, corpus, output, tokenizer, tokens
from corpus_pipeline.stages.base import Stage

KINDS = {
    kind: group.__name__
    for group in (corpus, tokenizer, tokens, analysis, output)
    for kind in group.KINDS
}


def stage_class(kind: str) -> type[Stage]:
    module = import_module(f"{KINDS[kind]}.{kind}")
    found: type[Stage] = getattr(module, kind.title().replace("_", ""))
    return found
