"""From a file or a mapping to a validated config."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from corpus_pipeline.config.checks import Check, CheckReader
from corpus_pipeline.config.families import Drafts, draft_stages
from corpus_pipeline.config.graph import build_graph
from corpus_pipeline.config.nodes import Node, Place, Problems
from corpus_pipeline.config.overrides import apply_overrides
from corpus_pipeline.config.variables import Unresolved, Variables
from corpus_pipeline.config.yaml_text import read_yaml
from corpus_pipeline.errors import ConfigError, did_you_mean
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.fields import Integer
from corpus_pipeline.stages.plugins import PluginFiles
from corpus_pipeline.stages.registry import Kinds, available_kinds

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

_KEYS = ("name", "seed", "vars", "stages", "checks")
_FOLDER_NAME = r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*"


@dataclass(frozen=True)
class Config:
    name: str
    seed: int
    stages: Mapping[str, Stage]  # each after its inputs
    checks: list[Check]
    root: Node  # as written, with overrides applied
    drafts: Drafts
    kinds: Kinds
    warnings: list[str]
    unused_vars: list[Node]

    def members(self, names: Iterable[str], option: str) -> list[str]:
        """The stages that a command's option names; a family stands for its members."""
        known = {name: [name] for name in self.drafts.stages} | self.drafts.families
        found = []
        for name in names:
            if name not in known:
                hint = did_you_mean(name, known) or f" There are: {', '.join(known)}."
                raise ConfigError(f"{option}: {self.name} has no stage called {name!r}.{hint}")
            found += known[name]
        return found

    def only(self, names: Iterable[str]) -> "Config":
        """Just these stages, what they need, and the checks that these can answer."""
        needed = set(self.members(names, "--only"))
        for name, stage in reversed(list(self.stages.items())):
            if name in needed:
                needed |= {stage_of(reference) for _, reference in stage.references()}
                if stage.after_checks:
                    needed |= {name for check in self.checks for name in check.stages}
        return replace(
            self,
            stages={name: stage for name, stage in self.stages.items() if name in needed},
            checks=[check for check in self.checks if needed.issuperset(check.stages)],
        )


def load_config(
    source: ConfigSource, overrides: Mapping[str, Any] | None = None, plugins: PluginFiles = ()
) -> Config:
    """Raises ConfigError with all of the config's mistakes."""
    kinds, problems = available_kinds(plugins), Problems()
    if isinstance(source, Mapping):
        root, name = Node.of(source, Place("config"), Path.cwd()), "run"
    else:
        root, name = read_yaml(Path(source), problems), Path(source).stem.lstrip(".") or "run"
    if not problems.expect_mapping(root, "", "a config, with its stages under 'stages:'"):
        problems.raise_any()
    return build_config(apply_overrides(root, overrides or {}, problems), name, kinds, problems)


def written_stages(path: Path) -> dict[str, Any]:
    """Each stage's settings in a valid config, with vars filled in, and not yet validated."""
    problems = Problems()
    given = read_yaml(path, problems).entries
    variables = Variables(given["vars"].mapping if "vars" in given else {}, problems)
    drafts = draft_stages(given["stages"], variables, problems)
    return {name: draft.body.plain() for name, draft in drafts.stages.items()}


def build_config(root: Node, default_name: str, kinds: Kinds, problems: Problems) -> Config:
    given = dict(problems.known_entries(root, "", _KEYS))
    definitions: dict[str, Node] = {}
    if "vars" in given and problems.expect_mapping(given["vars"], "vars", "'name: value' lines"):
        definitions = given["vars"].mapping
    variables = Variables(definitions, problems)
    name, seed = default_name, 0
    with suppress(Unresolved):
        name = _name(variables.fill(given["name"], "name"), problems) if "name" in given else name
    with suppress(Unresolved):
        seed = _seed(variables.fill(given["seed"], "seed"), problems) if "seed" in given else seed
    if "stages" not in given or not given["stages"].value:
        problems.add(root.place, "", "the config has no stages. List them under 'stages:'.")
    else:
        problems.expect_mapping(given["stages"], "stages", "'name:' lines, each with its settings")
    if "stages" not in given or not isinstance(given["stages"].value, dict):
        problems.raise_any()
    drafts = draft_stages(given["stages"], variables, problems)
    stages = build_graph(drafts, seed, kinds, problems)
    reader = CheckReader(drafts, stages, problems)
    checks = reader.read(given["checks"], variables) if "checks" in given else []
    problems.raise_any()
    unused = list(variables.unused.values())
    return Config(name, seed, stages, checks, root, drafts, kinds, problems.warnings, unused)


def _name(node: Node, problems: Problems) -> str:
    name = node.value
    if isinstance(name, str) and re.fullmatch(_FOLDER_NAME, name) and len(os.fsencode(name)) < 250:
        return name
    rule = "It names a folder, so keep it short, with no / \\ : and no leading dot."
    problems.add(node.place, "name", f"{node.described} cannot name a run. {rule}")
    raise Unresolved


def _seed(node: Node, problems: Problems) -> int:
    try:
        return TypeAdapter[int](Integer).validate_python(node.plain())
    except ValidationError:
        message = f"expected a whole number of 64 bits, but found {node.described}."
        problems.add(node.place, "seed", message)
        raise Unresolved from None
