"""Filling in `${name}`. It substitutes text and nothing else: no value is ever evaluated."""

import re
from collections.abc import Mapping
from dataclasses import replace

from corpus_pipeline.config.nodes import MAX_DEPTH, Node, Problems
from corpus_pipeline.errors import ConfigError, did_you_mean

MAX_FILLED_VALUES = 500_000
MAX_FILLED_CHARACTERS = 20_000_000

_REFERENCE = re.compile(r"\$\$\{|\$\{([^${}]*)(\}?)")


def escaped(text: str) -> str:
    return text.replace("${", "$${")


class Unresolved(Exception):
    """The value could not be filled in, and the problem has been noted."""


class Variables:
    def __init__(self, definitions: Mapping[str, Node], problems: Problems) -> None:
        self._definitions, self._problems = definitions, problems
        self._values = self._characters = 0
        self.unused = dict(definitions)

    def fill(self, node: Node, where: str, bound: Mapping[str, Node] | None = None) -> Node:
        """`bound` holds a family member's own values, which are filled in already."""
        return self._fill(node, where, bound or {}, (), 0)

    def _fill(
        self, node: Node, where: str, bound: Mapping[str, Node], via: tuple[str, ...], depth: int
    ) -> Node:
        if depth > 2 * MAX_DEPTH:
            raise ConfigError(f"{node.place}: {where}: vars are nested over {MAX_DEPTH} deep.")
        self._spend(node, 1, 0)

        def fill(child: Node) -> Node:
            return self._fill(child, where, bound, via, depth + 1)

        if isinstance(node.value, list):
            return replace(node, value=[fill(item) for item in node.value])
        if isinstance(node.value, dict):
            entries, places = {}, {}
            for written, child in node.value.items():
                place = node.key_place(written)
                key = self._text_of(fill(Node(written, place, node.folder)), written, node, where)
                if key in entries:
                    self._problems.add(place, where, f"{key!r} is given twice.")
                entries[key], places[key] = fill(child), place
            return Node(entries, node.place, node.folder, places)
        if node.value is None:
            return node

        def look_up(reference: re.Match[str]) -> Node:
            name = self._name_in(reference, node, where, [*bound, *self._definitions], via)
            if name in bound:
                return bound[name]
            self.unused.pop(name, None)
            return self._fill(self._definitions[name], where, bound, (*via, name), depth + 1)

        head, pieces, end = replace(node, heads=()), [], 0
        for reference in _REFERENCE.finditer(node.value):
            text = "${"
            if reference[1] is not None:
                found = look_up(reference)
                if reference[0] == node.value:
                    return replace(found, place=node.place, heads=(node, *found.heads))
                head = found if reference.start() == 0 else head
                text = self._text_of(found, reference[0], node, where)
            self._spend(node, 0, len(text))
            pieces += [node.value[end : reference.start()], text]
            end = reference.end()
        self._spend(node, 0, len(node.value))
        text = "".join(pieces) + node.value[end:]
        return Node(text, node.place, head.folder, heads=(node, *head.heads))

    def _name_in(
        self, match: re.Match[str], node: Node, where: str, known: list[str], via: tuple[str, ...]
    ) -> str:
        name = match[1].strip()
        if not match[2]:
            message = "a ${ is never closed. Write ${name}, or $${ for the two characters."
        elif name in via:
            message = f"vars refer to each other in a circle: {' → '.join([*via, name])}."
        elif name not in known:
            hint = did_you_mean(name, known) or " Add it under vars, or write $${ for a plain ${."
            message = f"no var is called {name!r}.{hint}"
        else:
            return name
        self._problems.add(node.place, where, message)
        raise Unresolved

    def _text_of(self, found: Node, reference: str, user: Node, where: str) -> str:
        if not isinstance(found.value, str):
            message = f"{reference} is {found.described}, which cannot be part of a text."
            self._problems.add(user.place, where, message)
            raise Unresolved
        return found.value

    def _spend(self, node: Node, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_FILLED_VALUES or self._characters > MAX_FILLED_CHARACTERS:
            raise ConfigError(
                f"{node.place}: with its vars and families written out, the config passes the "
                f"limit of {MAX_FILLED_VALUES:,} values or {MAX_FILLED_CHARACTERS:,} characters."
            )
