"""Cache keys: digests of everything that can change a stage's output, and of nothing else.

A stage is keyed by what its inputs hold, and not by how they were made. So work on unchanged
content is never redone, and an input that comes out differently is never hidden.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from importlib import metadata
from typing import Any

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.digests import digest_value
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Identity, Stage, TextStorage
from corpus_pipeline.stages.outputs import CorpusOutput

CACHE_FORMAT = 3  # raise it when entries are laid out differently; old ones are then never found


@cache
def version_of(library: str) -> str | None:
    if library == "unicodedata":
        return unicodedata.unidata_version
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@dataclass(frozen=True)
class Made:
    """The digests of an earlier stage's result, which later keys are made of."""

    contents: Mapping[str, str]  # of what later stages read, by part; "" is the whole
    everything: str  # also of how it was made and what it warned of, which a report shows


@dataclass(frozen=True)
class Recipe:
    kind: str
    revision: int
    settings: dict[str, Any]
    libraries: dict[str, str | None]
    sources: list[list[str]]  # name, digest
    inputs: list[list[str]]  # setting, the digest of its content, the label of its type
    printed: Any  # names and other stages' details that appear in the output
    notes: str | None = None  # a digest
    text: TextStorage = "stored"

    @property
    def _code(self) -> list[Any]:
        return [CACHE_FORMAT, self.kind, self.revision, self.settings, self.libraries]

    @cached_property
    def own_key(self) -> str:
        """A digest of all that is known before any earlier stage has run."""
        return digest_value([self._code, self.sources, self.notes, self.text])[:32]

    @cached_property
    def outline(self) -> str:
        """A digest of all that is known before any file has been read."""
        return digest_value([self._code, [name for name, _ in self.sources], self.notes])[:32]

    @cached_property
    def key(self) -> str:
        return digest_value([self.own_key, self.inputs, self.printed])[:32]

    @cached_property
    def _task_scope(self) -> str:
        """What all of a stage's keyed tasks depend on. A loader's tasks name their own files."""
        others = [link for link in self.inputs if link[2] != CorpusOutput.label]
        # A setting that is off joins a loader's key with the first file that it could affect.
        settings = {name: value for name, value in self.settings.items() if value is not False}
        code = replace(self, settings=settings)._code
        return digest_value([code, self.sources if self.inputs else None, others])

    def task_key(self, key: Any) -> str:
        return digest_value([self._task_scope, key])[:32]


def recipe_for(
    stage: Stage, identity: Identity, config: Config, earlier: Mapping[str, Made]
) -> Recipe:
    settings = stage.keyed_settings()
    inputs = []
    for setting, reference in stage.references():
        name, _, part = reference.partition(".")
        label = config.stages[name].output_type.label
        inputs.append([setting, earlier[name].contents[part], label])
    return Recipe(
        kind=stage.kind,
        revision=stage.output_revision,
        settings={key: value for key, value in settings.items() if key not in identity.unused},
        libraries={name: version_of(name) for name in (*stage.libraries(), *identity.libraries)},
        sources=[[source.name, source.digest] for source in identity.sources],
        inputs=inputs,
        printed=_printed(stage, config, earlier) if stage.prints_names else None,
        notes=None if identity.notes is None else digest_value(identity.notes),
        text=identity.text,
    )


def _printed(stage: Stage, config: Config, earlier: Mapping[str, Made]) -> Any:
    references = [reference for _, reference in stage.references()]
    if not stage.after_checks:
        return {"inputs": references}
    return {
        "inputs": references,
        "run": config.name,
        "graph": [
            [earlier[name].everything, *(read for _, read in config.stages[name].references())]
            for name in map(stage_of, references)
        ],
        "origins": [config.stages[name].origin() for name in map(stage_of, references)],
        "checks": [
            [asdict(check), [earlier[name].everything for name in check.stages]]
            for check in config.checks
        ],
    }
