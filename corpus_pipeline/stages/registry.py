"""Every kind of stage. The built-in kind `x_y` is the class `XY` in the module `GROUP.x_y`."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module

from corpus_pipeline.stages import analysis, corpus, output, tokenizer, tokens
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.plugins import PluginFiles, plugin_classes

# Each kind's class is behind a call, so that a config imports only the stages that it uses.
Kinds = Mapping[str, Callable[[], type[Stage]]]

KINDS = {
    kind: group.__name__
    for group in (corpus, tokenizer, tokens, analysis, output)
    for kind in group.KINDS
}


def stage_class(kind: str) -> type[Stage]:
    module = import_module(f"{KINDS[kind]}.{kind}")
    found: type[Stage] = getattr(module, kind.title().replace("_", ""))
    return found


BUILT_IN: Kinds = {kind: partial(stage_class, kind) for kind in KINDS}


def available_kinds(files: PluginFiles = ()) -> Kinds:
    """The built-in kinds, those of installed plug-ins, and those that `files` define."""
    plugins = plugin_classes(files, reserved=KINDS)
    return {**BUILT_IN, **{kind: partial(plugins.__getitem__, kind) for kind in plugins}}
