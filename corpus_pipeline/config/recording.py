"""The config as a run directory keeps it: it runs from any folder, and holds no credentials."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from corpus_pipeline.config.loader import Config, build_config
from corpus_pipeline.config.locations import folder_and_rest, is_relative
from corpus_pipeline.config.nodes import Node, Place, Problems
from corpus_pipeline.config.variables import escaped
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.reading.sources.urls import without_credentials
from corpus_pipeline.stages.fields import Location, Ref

_NOWHERE = Path(os.devnull)  # a path that stayed relative comes out wrong against it


def recorded_text(config: Config) -> str:
    """Keeps vars and references where that yields the same stages, so `--set` works on a rerun.

    A path is anchored in the var that it starts with or, if that var has other uses, in the
    setting. Where neither works, or a var holds part of a secret, every stage is written out.
    """
    paths = list(_paths(config))
    for depth in () if any(map(_has_split_secret, paths)) else (-1, 0):
        heads = {
            id(node.heads[depth]): node.folder
            for node in paths
            if node.heads and is_relative(str(node.value))
        }
        document = _plain(config.root, heads)
        document = {"name": escaped(config.name)} | document | {"name": escaped(config.name)}
        with suppress(ConfigError):
            again = build_config(
                Node.of(document, Place(""), _NOWHERE), "", config.kinds, Problems()
            )
            if _meaning(again) == _meaning(config):
                return _dump(document)
    return _dump(_written_out(config))


def _paths(config: Config) -> Iterator[Node]:
    for name, stage in config.stages.items():
        given = config.drafts.stages[name].body.entries
        for setting in stage.marked(Location).keys() & given.keys():
            yield from given[setting].items


def _has_split_secret(node: Node) -> bool:
    url = str(node.value)
    return without_credentials(url) != url and not any(head.value == url for head in node.heads)


def _anchored(text: str, folder: Path) -> str:
    start, rest = folder_and_rest(folder, text)
    return os.path.join(escaped(start), rest)


def _plain(node: Node, heads: Mapping[int, Path]) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(child, heads) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(child, heads) for child in node.value]
    if node.value is None:
        return None
    if id(node) in heads:
        return _anchored(node.value, heads[id(node)])
    return without_credentials(node.value)


def _each_text(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _meaning(config: Config) -> Any:
    stages = {name: stage.json_settings() for name, stage in config.stages.items()}
    return _each_text(stages, without_credentials), config.checks


def _written_out(config: Config) -> Any:
    stages: dict[str, dict[str, Any]] = {}
    for name, stage in config.stages.items():
        settings = stages[name] = {}
        for setting, node in config.drafts.stages[name].body.entries.items():
            settings[setting] = node.plain()
            if setting in stage.marked(Ref):
                settings[setting] = getattr(stage, setting)
            elif setting in stage.marked(Location):
                paths = [_absolute(item) for item in node.items]
                settings[setting] = paths if isinstance(node.value, list) else paths[0]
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
