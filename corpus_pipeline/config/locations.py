"""Where a config's paths lead."""

import os
from pathlib import Path
from typing import Any

from corpus_pipeline.config.nodes import Node, Problems
from corpus_pipeline.errors import did_you_mean
from corpus_pipeline.reading.sources.urls import is_url

_BUILTIN = "builtin:"
_BUILTIN_TEXT = Path(__file__).parent.parent / "builtin" / "text"


def is_relative(text: str) -> bool:
    special = is_url(text) or text.startswith(_BUILTIN)
    return bool(text) and not special and not os.path.isabs(os.path.expanduser(text))


def anchored(node: Node, where: str, problems: Problems) -> Any:
    """A setting's value with each path made absolute."""
    if isinstance(node.value, list):
        return [anchored(item, where, problems) for item in node.value]
    if isinstance(node.value, dict):
        return {key: anchored(item, where, problems) for key, item in node.value.items()}
    if (text := node.value) is None:
        return None
    if "\0" in text:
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
