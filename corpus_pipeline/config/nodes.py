"""A config as a tree whose every value knows where it was written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from corpus_pipeline.errors import ConfigError, did_you_mean
from corpus_pipeline.reading.sources.urls import scrubbed
from corpus_pipeline.units import abridged

MAX_DEPTH = 32
MAX_PROBLEMS_SHOWN = 50


class Place(NamedTuple):
    """`source` is a file, or a label such as `--set vars.corpus`, which has no lines."""

    source: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.source}:{self.line}:{self.column}" if self.line else self.source


@dataclass(frozen=True, eq=False)
class Node:
    """Every scalar is text, until the setting that takes it gives it a type."""

    value: str | list[Node] | dict[str, Node] | None
    place: Place
    folder: Path  # what a path in this value is relative to
    key_places: Mapping[str, Place] = field(default_factory=dict)
    # After `${...}` is filled in: the written values that this text starts with, outermost first.
    heads: tuple[Node, ...] = ()

    @classmethod
    def of(cls, value: Any, place: Place, folder: Path, depth: int = 0) -> Node:
        """The tree for values that come from Python."""
        if depth > MAX_DEPTH:
            raise ConfigError(f"{place}: values are nested over {MAX_DEPTH} deep.")
        if isinstance(value, Mapping):
            value = {str(k): cls.of(v, place, folder, depth + 1) for k, v in value.items()}
        elif isinstance(value, list | tuple):
            value = [cls.of(item, place, folder, depth + 1) for item in value]
        elif isinstance(value, bool):
            value = str(value).lower()
        elif isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif value is not None:
            value = str(value)
        return cls(value, place, folder)

    @property
    def mapping(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def entries(self) -> dict[str, Node]:
        """A mapping's entries, less those left blank, which count as not given."""
        return {key: node for key, node in self.mapping.items() if node.value is not None}

    @property
    def items(self) -> list[Node]:
        """A list's items. One value stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    @property
    def leaves(self) -> list[Node]:
        """Every scalar within it."""
        if isinstance(self.value, list | dict):
            children = self.value if isinstance(self.value, list) else self.value.values()
            return [leaf for child in children for leaf in child.leaves]
        return [] if self.value is None else [self]

    @property
    def described(self) -> str:
        if isinstance(self.value, str):
            return repr(self.value if len(self.value) <= 80 else self.value[:77] + "...")
        if self.value is None:
            return "nothing"
        return "a list" if isinstance(self.value, list) else "a mapping"

    def key_place(self, key: str) -> Place:
        return self.key_places.get(key) or self.mapping[key].place

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


class Problems:
    """Collects a config's mistakes, so that its author sees them all at once."""

    def __init__(self) -> None:
        # The members of a family repeat a mistake at one place, which is reported once.
        self._lines: dict[tuple[Place, str], str] = {}
        self.warnings: list[str] = []

    def add(self, place: Place, where: str, message: str) -> None:
        line = ": ".join(filter(None, [str(place), where, message]))
        self._lines.setdefault((place, message if place.line else line), scrubbed(line))

    def warn(self, place: Place, where: str, message: str) -> None:
        """Note something that is valid, but probably not what its author meant."""
        if (line := scrubbed(f"{place}: {where}: {message}")) not in self.warnings:
            self.warnings.append(line)

    def warn_of_billions(self, node: Node, where: str) -> None:
        """Where a size is read, `2B` is two bytes, though token counts use B for a billion."""
        if match := re.fullmatch(r"(\d{1,3}) ?B", str(node.value).strip()):
            remedy = f"For billions write {match[1]}e9 or {match[1]}GB; for bytes, just {match[1]}."
            self.warn(node.place, where, f"{node.described} means {match[1]} bytes. {remedy}")

    def expect_mapping(self, node: Node, where: str, example: str) -> bool:
        if not isinstance(node.value, dict):
            hint = " Put a space after the colon." if ":" in node.described else ""
            self.add(node.place, where, f"expected {example}, but found {node.described}.{hint}")
        return isinstance(node.value, dict)

    def known_entries(
        self, node: Node, where: str, known: tuple[str, ...]
    ) -> Iterator[tuple[str, Node]]:
        for key in node.mapping:
            if key not in known:
                hint = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
                self.add(node.key_place(key), where, f"unknown key {key!r}.{hint}")
        return ((key, value) for key, value in node.entries.items() if key in known)

    def raise_any(self) -> None:
        lines = [self._lines[key] for key in sorted(self._lines, key=lambda key: key[0])]
        if lines:
            raise ConfigError("\n".join(abridged(lines, MAX_PROBLEMS_SHOWN)))
