"""`--set KEY=VALUE`, and its Python form."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from corpus_pipeline.config.nodes import Node, Place, Problems
from corpus_pipeline.config.yaml_text import NULLS, parse_yaml
from corpus_pipeline.errors import ConfigError, did_you_mean
from corpus_pipeline.reading.sources.urls import scrubbed


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """A value is text as typed, unless it is null or a YAML list, mapping or quoted string."""
    overrides: dict[str, Any] = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not (key and equals):
            example = "as in --set vars.corpus=data/hi"
            raise ConfigError(scrubbed(f"--set {argument}: write KEY=VALUE, {example}."))
        key = key.strip()
        overrides[key] = None if text in NULLS else text
        if text.startswith(("[", "{", '"', "'")):
            with suppress(ConfigError):  # then it is text, such as the regex [a-z]+
                overrides[key] = parse_yaml(text, key, Path(), Problems()).plain()
    return overrides


def apply_overrides(root: Node, overrides: Mapping[str, Any], problems: Problems) -> Node:
    for key, value in _flattened(overrides):
        node = Node.of(value, Place(f"--set {key}"), Path.cwd())
        try:
            root = _with_value(root, _steps(key), 0, node)
        except LookupError as error:
            problems.add(node.place, "", str(error))
    return root


def _steps(key: str) -> list[str]:
    """Split at dots, except within double quotes: `where."meta.score".min` has three steps."""
    return next(csv.reader([key], delimiter=".")) or [""]


def _flattened(overrides: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`{"vars": {"a": 1}}` sets one var and leaves the others; likewise a stage's settings."""
    for key, value in overrides.items():
        steps = f"{prefix}{key}".split(".")
        if isinstance(value, Mapping) and (steps == ["vars"] or steps[:-1] in ([], ["stages"])):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _with_value(node: Node, steps: list[str], depth: int, value: Node) -> Node:
    """A copy of `node`, since an alias may share it with another part of the config."""
    if depth == len(steps):
        return value
    step = steps[depth]
    if isinstance(node.value, list):
        if not (step.isdecimal() and int(step) < len(node.value)):
            where = ".".join(steps[:depth])
            raise LookupError(f"{where} is a list of {len(node.value)}, numbered from 0.")
        items = list(node.value)
        items[int(step)] = _with_value(items[int(step)], steps, depth + 1, value)
        return replace(node, value=items)
    if depth > 1 and isinstance(node.value, str) and "${" in node.value:
        raise LookupError(f"{'.'.join(steps[:depth])} is {node.value}. Set that var instead.")
    entries = node.mapping
    # A key that the config has may hold dots itself, as the field `meta.score` does.
    stops = [
        stop for stop in range(depth + 1, len(steps) + 1) if ".".join(steps[depth:stop]) in entries
    ]
    if stops:
        step = ".".join(steps[depth : stops[-1]])
        steps = [*steps[:depth], step, *steps[stops[-1] :]]
    else:
        _refuse_unknown(node, steps[:depth], step)
    child = entries.get(step) or Node(None, value.place, value.folder)
    return replace(node, value=entries | {step: _with_value(child, steps, depth + 1, value)})


def _refuse_unknown(parent: Node, path: list[str], name: str) -> None:
    """Setting a var or a stage that is not there would otherwise change nothing, unseen."""
    if not path and name not in ("name", "seed", "vars", "stages", "checks"):
        raise LookupError(f"a key starts with vars. or stages., as in vars.{name}.")
    if path in (["vars"], ["stages"]):
        known = parent.mapping
        hint = did_you_mean(name, known) or f" It has: {', '.join(known) or 'none'}."
        raise LookupError(f"the config has no {path[0][:-1]} called {name!r}.{hint}")
