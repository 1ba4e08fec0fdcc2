"""The config as a run directory keeps it: it runs from any folder, and holds no credentials."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from corpus_pipeline.config.loader import Config, build_config
from corpus_pipeline.config.locations import folder_and_rest, is_relative, path_nodes, plain_with
from corpus_pipeline.config.nodes import Node, Place, Problems
from corpus_pipeline.config.variables import escaped
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.reading.sources.urls import without_credentials
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.fields import HIDDEN, Ref, Unkeyed

_NOWHERE = Path(os.devnull)  # a path that stayed relative comes out wrong against it


def recorded_text(config: Config) -> str:
    """Keeps vars and references where that yields the same stages, so `--set` works on a rerun.

    A path is anchored in the var that it starts with or, if that var has other uses, in the
    setting. Where neither works, or a var holds part of a secret, every stage is written out.
    """
    paths = [n for name in config.stages for nodes in _paths(config, name).values() for n in nodes]
    public = _public_forms(config, paths)
    for depth in () if public is None else (-1, 0):
        changed = {
            id(node.heads[depth]): _anchored(str(node.heads[depth].value), node.folder)
            for node in paths
            if node.heads and is_relative(str(node.value))
        }
        changed |= public or {}
        with suppress(ConfigError):
            trial = _document(config, {key: v for key, v in changed.items() if v != HIDDEN})
            again = build_config(Node.of(trial, Place(""), _NOWHERE), "", config.kinds, Problems())
            if _meaning(again) == _meaning(config):
                return _dump(_document(config, changed))
    return _dump(_written_out(config))


def _paths(config: Config, name: str) -> dict[str, list[Node]]:
    return path_nodes(type(config.stages[name]), config.drafts.stages[name].body.entries)


def _settings(config: Config, chosen: Callable[[Stage], Iterable[str]]) -> Iterator[Node]:
    for name, stage in config.stages.items():
        given = config.drafts.stages[name].body.entries
        yield from (given[setting] for setting in chosen(stage) if setting in given)


def _public_forms(config: Config, paths: list[Node]) -> dict[int, str] | None:
    """What to write in place of each written value that holds a secret, by the value's id.

    Returns None if a secret is not written in one place. A setting is redacted by its type, since
    a regex may look like a URL. A var has no type, and may be unused, so it goes by its look; the
    caller notices if that changes a stage.
    """
    variables = config.root.mapping.get("vars")
    forms = {
        id(node): without_credentials(str(node.value))
        for node in (variables.leaves if variables else ())
        if without_credentials(str(node.value)) != node.value
    }
    secrets = [(node, HIDDEN) for node in _settings(config, lambda s: s.secret_settings())]
    if secrets:  # after an override, a var that held the secret may be left unused
        forms |= {id(leaf): HIDDEN for node in config.unused_vars for leaf in node.leaves}
    for node, public in [(n, without_credentials(str(n.value))) for n in paths] + secrets:
        if public != node.value:
            whole = [head for head in node.heads if head.value == node.value]
            if not (whole and isinstance(node.value, str)):
                return None
            forms |= {id(head): public for head in whole}
    return forms


def _document(config: Config, changed: Mapping[int, str]) -> Any:
    name = {"name": escaped(config.name)}
    return name | plain_with(config.root, changed) | name


def _anchored(text: str, folder: Path) -> str:
    start, rest = folder_and_rest(folder, text)
    return os.path.join(escaped(start), rest)


def _each_text(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _meaning(config: Config) -> Any:
    stages = {name: stage.json_settings() for name, stage in config.stages.items()}
    for name, settings in stages.items():
        for setting in config.stages[name].marked(Unkeyed):
            settings[setting] = _each_text(settings[setting], without_credentials)
    return stages, config.checks


def _written_out(config: Config) -> Any:
    stages: dict[str, dict[str, Any]] = {}
    for name, stage in config.stages.items():
        settings = stages[name] = {}
        for setting, node in config.drafts.stages[name].body.entries.items():
            settings[setting] = node.plain()
            if setting in stage.marked(Ref):
                settings[setting] = getattr(stage, setting)
            elif setting in stage.secret_settings():
                settings[setting] = HIDDEN
            elif paths := _paths(config, name).get(setting):
                settings[setting] = plain_with(node, {id(n): _absolute(n) for n in paths})
    checks = [
        {"metric": check.metric}
        | {
            side: {"metric": bound["metric"], "times": bound["number"]}
            if bound["metric"]
            else bound["number"]
            for side, bound in asdict(check)["bounds"].items()
        }
        for check in config.checks
    ]
    document = {"name": config.name, "seed": config.seed, "stages": stages, "checks": checks}
    return _each_text(document, escaped)


def _absolute(node: Node) -> str:
    text = str(node.value)
    if is_relative(text):
        return os.path.join(*folder_and_rest(node.folder, text))
    return without_credentials(text)


class _Dumper(yaml.SafeDumper):
    """Our scalars are all text, so only what would read as null needs quotes for its type."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Double quotes escape line breaks of every kind, and shield curly quotes.
        tame = text.isprintable() and text[:1] not in "“„‘"
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if tame else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _dump(document: Any) -> str:
    texts = Node.of(document, Place(""), _NOWHERE).plain()
    return yaml.dump(texts, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1 << 20)
