"""Every kind of stage. Kind `x_y` is the class `XY` in the module `stages.x_y`."""

from importlib import import_module

from corpus_pipeline.stages.base import Stage

KINDS = (
    "load",
    "sample",
    "truncate",
    "split",
    "mix",
    "clean",
    "count_words",
    "train_bpe",
    "load_tokenizer",
    "tokenize",
    "load_tokens",
    "count",
    "compare",
    "evaluate",
    "export",
    "report",
)


def stage_class(kind: str) -> type[Stage]:
    module = import_module(f"corpus_pipeline.stages.{kind}")
    found: type[Stage] = getattr(module, kind.title().replace("_", ""))
    return found
