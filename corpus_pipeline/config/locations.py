"""Where a config's paths lead."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from corpus_pipeline.config.nodes import Node, Problems
from corpus_pipeline.errors import did_you_mean
from corpus_pipeline.reading.sources.urls import is_url
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.fields import Location, NestedLocation

_BUILTIN = "builtin:"
_BUILTIN_TEXT = Path(__file__).parent.parent / "builtin" / "text"


def is_relative(text: str) -> bool:
    special = is_url(text) or text.startswith(_BUILTIN)
    return bool(text) and not special and not os.path.isabs(os.path.expanduser(text))


def path_nodes(model: type[Stage], given: Mapping[str, Node]) -> dict[str, list[Node]]:
    """Return the values that are paths, for each given setting that may have some."""
    found = {name: list(given[name].leaves) for name in model.marked(Location) if name in given}
    for name, marker in model.marked(NestedLocation).items():
        if name in given:
            values = given[name].mapping.values()
            found[name] = [leaf for node in values for leaf in _under(marker.key, node)]
    return found


def _under(key: str, node: Node) -> Iterator[Node]:
    for name, child in node.mapping.items():
        yield from child.leaves if name == key else _under(key, child)


def plain_with(node: Node, changed: Mapping[int, str]) -> Any:
    """Return a node's plain value, with other values for some of its leaves, by their ids."""
    if isinstance(node.value, dict):
        return {key: plain_with(child, changed) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [plain_with(child, changed) for child in node.value]
    return changed.get(id(node), node.value)


def anchored(node: Node, where: str, problems: Problems) -> str:
    """Return a path made absolute."""
    if "\0" in (text := str(node.value)):
        problems.add(node.place, where, "a path cannot hold a null character.")
    elif text.startswith(_BUILTIN):
        return _builtin(node, text.removeprefix(_BUILTIN), where, problems)
    elif is_relative(text):
        return os.path.join(*folder_and_rest(node.folder, text))
    return os.path.expanduser(text)


def folder_and_rest(folder: Path, text: str) -> tuple[str, str]:
    """Leading `../` go into the folder, so a recorded path does not need the config's folder."""
    while text.startswith(("./", "../")):
        step, _, text = text.partition("/")
        folder, text = folder.resolve().parent if step == ".." else folder, text.lstrip("/")
    return str(folder), text


def _builtin(node: Node, path: str, where: str, problems: Problems) -> str:
    names = sorted(folder.name for folder in _BUILTIN_TEXT.iterdir() if folder.is_dir())
    name = path.partition("/")[0]
    if name not in names:
        hint = did_you_mean(name, names) or f" There are: {', '.join(names)}."
        problems.add(node.place, where, f"no built-in text is called {name!r}.{hint}")
    return str(_BUILTIN_TEXT / path)
