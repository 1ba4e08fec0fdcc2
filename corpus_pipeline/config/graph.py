"""From drafts to a typed graph of stages. No data is read."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from pathlib import Path
from typing import Any

from corpus_pipeline.config.families import Draft, Drafts
from corpus_pipeline.config.locations import anchored, path_nodes, plain_with
from corpus_pipeline.config.nodes import Node, Problems
from corpus_pipeline.config.settings import build_stage, class_of, note_at_setting
from corpus_pipeline.errors import did_you_mean
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Stage, Upstream
from corpus_pipeline.stages.corpus.base import CorpusStage
from corpus_pipeline.stages.fields import HIDDEN, Location, Ref, written_name
from corpus_pipeline.stages.outputs import DROPPED, CorpusOutput, TokenizerOutput
from corpus_pipeline.stages.plugin_settings import values_in
from corpus_pipeline.stages.plugins import PluginStage
from corpus_pipeline.stages.registry import Kinds


def build_graph(drafts: Drafts, seed: int, kinds: Kinds, problems: Problems) -> dict[str, Stage]:
    """The stages that are valid, each after its inputs and otherwise in the file's order."""
    linker = _Linker(drafts, kinds, problems)
    built = {name: linker.build(name, seed) for name in drafts.stages if name in linker.models}
    stages = {name: stage for name, stage in built.items() if stage is not None}
    for name, stage in stages.items():
        references = [reference for _, reference in stage.references()]
        if all(stage_of(reference) in stages for reference in references):
            inputs = {reference: stages[stage_of(reference)] for reference in references}
            for setting, message in stage.conflicts(inputs):
                note_at_setting(drafts.stages[name], setting, message, problems)
    ordered = {name: stages[name] for name in linker.order() if name in stages}
    upstream = _upstream_in(ordered)
    for name, stage in ordered.items():
        stage.salt_draws(upstream)
        for setting, message in stage.upstream_conflicts(upstream):
            note_at_setting(drafts.stages[name], setting, message, problems)
    return ordered


def _upstream_in(stages: Mapping[str, Stage]) -> Upstream:
    @cache
    def upstream(reference: str) -> dict[str, Stage]:
        found: dict[str, Stage] = {}
        waiting = [reference]
        while waiting:
            if (reference := waiting.pop()) not in found and stage_of(reference) in stages:
                stage = found[reference] = stages[stage_of(reference)]
                waiting += stage.document_inputs()
        return found

    return upstream


class _Linker:
    def __init__(self, drafts: Drafts, kinds: Kinds, problems: Problems) -> None:
        self._drafts, self._problems = drafts, problems
        found = {name: class_of(draft, kinds, problems) for name, draft in drafts.stages.items()}
        self.models = {name: model for name, model in found.items() if model is not None}
        self._reads: dict[str, list[str]] = {name: [] for name in drafts.stages}

    def build(self, name: str, seed: int) -> Stage | None:
        draft, model = self._drafts.stages[name], self.models[name]
        _write_default_paths(draft, model)
        given = draft.body.entries
        values: dict[str, Any] = {"seed": seed} | {key: n.plain() for key, n in given.items()}
        for setting, paths in path_nodes(model, given).items():
            where = f"{draft.where}.{setting}"
            absolute = {id(path): anchored(path, where, self._problems) for path in paths}
            values[setting] = plain_with(given[setting], absolute)
        valid = True
        for setting, ref in model.marked(Ref).items():
            if setting in given:
                values[setting], linked = self._link(name, setting, ref)
                valid &= linked
            elif model.after_checks:
                values[setting] = [key for key, m in self.models.items() if not m.after_checks]
        hidden = [setting for setting, node in given.items() if node.value == HIDDEN]
        if hidden and issubclass(model, PluginStage):
            for setting in hidden:
                note_at_setting(
                    draft, setting, _secret_advice(name, setting, given), self._problems
                )
            return None
        stage = build_stage(model, draft, values, self._problems)
        return stage if valid else None

    def _link(self, name: str, setting: str, ref: Ref) -> tuple[Any, bool]:
        """The setting's value with families listed, and whether its references are valid."""
        draft, model = self._drafts.stages[name], self.models[name]
        node = draft.body.entries[setting]
        if isinstance(node.value, dict) and ref.in_values:
            written = list(node.value.values())
        elif isinstance(node.value, dict):
            written = [Node(key, node.key_place(key), node.folder) for key in node.value]
        else:
            written = node.items
        takes_list = "list[" in str(model.model_fields[setting].annotation)
        takes_list &= not isinstance(node.value, dict)
        references: dict[str, None] = {}
        valid = True
        for item in written:
            if not isinstance(item.value, str):
                return node.plain(), False
            for reference in self._members(item.value) if takes_list else [item.value]:
                references[reference] = None
                if (problem := self._problem(reference, ref, model)) is None:
                    self._reads[name].append(stage_of(reference))
                    continue
                valid = False
                if problem:
                    self._problems.add(item.place, f"{draft.where}.{setting}", problem)
        return list(references) if takes_list else node.plain(), valid

    def _members(self, reference: str) -> list[str]:
        name, dot, part = reference.partition(".")
        return [member + dot + part for member in self._drafts.families.get(name, [name])]

    def _problem(self, reference: str, ref: Ref, reader: type[Stage]) -> str | None:
        """What is wrong with a reference; empty if that follows from a problem noted elsewhere."""
        name, dot, part = reference.partition(".")
        if members := self._drafts.families.get(name):
            return f"{name!r} is a family, and one stage is needed here, such as {members[0]!r}."
        if name not in self._drafts.stages and not self._drafts.is_broken(name):
            hint = did_you_mean(name, [*self._drafts.stages, *self._drafts.families])
            if not hint and ("/" in reference or dot):
                hint = " To read a file, give it a stage of its own, such as load."
                if TokenizerOutput in ref.accepts and CorpusOutput not in ref.accepts:
                    hint = " Give a file or a Hub name a stage of its own: load_tokenizer."
            return f"no stage is called {name if '/' not in reference else reference!r}.{hint}"
        if (model := self.models.get(name)) is None:
            return ""
        if not issubclass(model.output_type, ref.accepts):
            wanted = " or ".join(kind.label for kind in ref.accepts)
            fit = [key for key, m in self.models.items() if issubclass(m.output_type, ref.accepts)]
            hint = f" These fit: {', '.join(fit[:5])}." if fit else ""
            found = model.output_type.label
            return f"{name!r} returns {found}, but this setting takes {wanted}.{hint}"
        if model.after_checks:
            return f"{name!r} runs last, so no stage can read it."
        return _part_problem(name, part if dot else None, model, reader)

    def order(self) -> list[str]:
        names = list(self._drafts.stages)
        position = {name: index for index, name in enumerate(names)}
        sorter = TopologicalSorter(self._reads)
        try:
            sorter.prepare()
        except CycleError as error:
            _note_cycle(error.args[1], self._drafts.stages, self._problems)
            return names
        order: list[str] = []
        ready: list[tuple[bool, int]] = []
        while sorter.is_active():
            for name in sorter.get_ready():
                last = name in self.models and self.models[name].after_checks
                heappush(ready, (last, position[name]))
            order.append(names[heappop(ready)[1]])
            sorter.done(order[-1])
        return order


def _write_default_paths(draft: Draft, model: type[Stage]) -> None:
    """A relative default is relative to the config too, so it counts as written there."""
    for name, info in model.model_fields.items():
        setting = written_name(name, info)
        if setting in model.marked(Location) and setting not in draft.body.entries:
            default = None if info.is_required() else info.get_default(call_default_factory=True)
            if any(not path.is_absolute() for path in values_in(default, Path)):
                node = Node.of(default, draft.place, draft.body.folder)
                draft.body = replace(draft.body, value=draft.body.mapping | {setting: node})


def _secret_advice(name: str, setting: str, given: Mapping[str, Node]) -> str:
    heads = [str(head.value) for head in given[setting].heads]
    key = f"vars.{heads[-2][2:-1].strip()}" if len(heads) > 1 else f"stages.{name}.{setting}"
    return f"this is a secret, which a run does not record. Give it with --set {key}=VALUE."


def _part_problem(
    name: str, part: str | None, model: type[Stage], reader: type[Stage]
) -> str | None:
    if part in model.parts or (part is None and (reader.after_checks or not model.parts)):
        return None
    drops = issubclass(model, CorpusStage) and model.drops
    if part == DROPPED and drops:
        return None
    if part == DROPPED:
        return f"{name!r} gives no dropped documents. Stages such as filter and near_dedup do."
    if drops:
        return f"{name!r} has no output {part!r}. Write {name!r} or '{name}.{DROPPED}'."
    if not model.parts:
        return f"{name!r} has one output. Write just {name!r}."
    return f"say which output of {name!r}: {' or '.join(f'{name}.{p}' for p in model.parts)}."


def _note_cycle(cycle: list[str], drafts: Mapping[str, Draft], problems: Problems) -> None:
    draft = drafts[cycle[0]]
    message = f"these stages form a cycle: {' → '.join(cycle)}. Give one of them another input."
    problems.add(draft.place, draft.where, message)
