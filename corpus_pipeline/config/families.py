"""From the `stages` of a config to one draft for each stage: `for_each` and vars are applied."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from corpus_pipeline.config.nodes import Node, Place, Problems
from corpus_pipeline.config.variables import Unresolved, Variables
from corpus_pipeline.errors import ConfigError

MAX_STAGES = 10_000
NAME = r"[A-Za-z0-9_-]{1,120}"
_NAME_RULE = "a name has up to 120 of A-Z, a-z, 0-9, _ and -"


@dataclass
class Draft:
    """A stage whose settings are not yet checked."""

    place: Place
    where: str  # `stages.NAME`, with the name as it is written
    body: Node
    unresolved: set[str] = field(default_factory=set)  # settings whose problem is noted already


@dataclass
class Drafts:
    stages: dict[str, Draft] = field(default_factory=dict)
    families: dict[str, list[str]] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)  # names that could not be drafted

    def is_broken(self, name: str) -> bool:
        return any(name == other or name.startswith(f"{other}-") for other in self.broken)


def draft_stages(stages: Node, variables: Variables, problems: Problems) -> Drafts:
    drafts = Drafts()
    taken: dict[str, str] = {}
    for name, body in stages.mapping.items():
        place, where = stages.key_place(name), f"stages.{name}"
        try:
            members = _members(name, place, body, variables, problems)
        except Unresolved:
            drafts.broken.add(name)
            continue
        if len(drafts.stages) + len(members) > MAX_STAGES:
            raise ConfigError(f"{place}: {where}: the limit is {MAX_STAGES:,} stages in a config.")
        names = [member for member, _ in members]
        if "for_each" in body.entries:
            drafts.families[name] = names
            names = [name, *names]
        # Each stage gets a folder, and some file systems ignore letter case.
        for claimed in names:
            if other := taken.get(claimed.lower()):
                message = f"the name {claimed!r} clashes with {other!r}. Rename one."
                problems.add(place, where, message)
            taken[claimed.lower()] = claimed
        for member, bound in members:
            drafts.stages[member] = _draft(place, where, body, bound, variables)
    return drafts


def _draft(
    place: Place, where: str, body: Node, bound: dict[str, Node], variables: Variables
) -> Draft:
    settings, unresolved = {}, set()
    for setting, node in body.mapping.items():
        try:
            if setting != "for_each":
                settings[setting] = variables.fill(node, f"{where}.{setting}", bound)
        except Unresolved:
            unresolved.add(setting)
    return Draft(place, where, replace(body, value=settings), unresolved)


def _members(
    name: str, place: Place, body: Node, variables: Variables, problems: Problems
) -> list[tuple[str, dict[str, Node]]]:
    """Each member's name and bound values. A stage without `for_each` is its only member."""
    if not re.fullmatch(NAME, name):
        problems.add(place, "stages", f"{name!r} cannot name a stage: {_NAME_RULE}.")
        raise Unresolved
    if not problems.expect_mapping(body, f"stages.{name}", "indented settings, 'kind' among them"):
        raise Unresolved
    if "for_each" not in body.entries:
        return [(name, {})]
    where = f"stages.{name}.for_each"
    for_each = variables.fill(body.entries["for_each"], where)
    members = [(f"{name}-{suffix}", bound) for suffix, bound in _bindings(for_each, where)]
    if not members:
        forms = "{lang: [hin, eng]} or {hindi: {field: text}, code: {field: content}}"
        problems.add(for_each.place, where, f"this makes no members. Write it like {forms}.")
        raise Unresolved
    for member, _ in members:
        if not re.fullmatch(NAME, member):
            remedy = "Name the members yourself: for_each: {hindi: {file: data/hi.txt}}"
            message = f"{member!r} cannot name a stage: {_NAME_RULE}. {remedy}."
            problems.add(for_each.place, where, message)
            raise Unresolved
    return members


def _bindings(for_each: Node, where: str) -> Iterator[tuple[str, dict[str, Node]]]:
    entries = for_each.mapping
    if all(isinstance(node.value, dict) for node in entries.values()):
        for suffix, node in entries.items():
            yield suffix, node.mapping
        return
    axes = [node.items for node in entries.values()]
    if (size := math.prod(map(len, axes))) > MAX_STAGES:
        raise ConfigError(
            f"{for_each.place}: {where}: this makes {size:,} stages; the limit is {MAX_STAGES:,}."
        )
    if all(isinstance(node.value, str) for axis in axes for node in axis):
        for values in product(*axes):
            # Without heads, since a value that is part of a name must never be made absolute.
            bound = {key: replace(n, heads=()) for key, n in zip(entries, values, strict=True)}
            yield "-".join(str(node.value) for node in values), bound
