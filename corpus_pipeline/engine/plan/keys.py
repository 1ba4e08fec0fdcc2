"""Cache keys: digests of everything that can change a stage's output, and of nothing else."""

import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib import metadata
from typing import Any

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.digests import digest_value
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Identity, Stage

CACHE_FORMAT = 2  # raise it when entries are laid out differently; old ones are then never found


@cache
def version_of(library: str) -> str | None:
    if library == "unicodedata":
        return unicodedata.unidata_version
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@dataclass(frozen=True)
class Recipe:
    kind: str
    revision: int
    settings: dict[str, Any]
    libraries: dict[str, str | None]
    sources: list[list[str]]  # name, digest
    inputs: list[list[str]]  # setting, content key, part
    printed: Any  # names that appear in the output but cannot change what later stages read
    notes: str | None = None  # a digest

    @cached_property
    def content_key(self) -> str:
        """What later stages are keyed by."""
        content = [self.settings, self.libraries, self.sources, self.inputs, self.notes]
        return digest_value([CACHE_FORMAT, self.kind, self.revision, *content])[:32]

    @cached_property
    def key(self) -> str:
        if self.printed is None:
            return self.content_key
        return digest_value([self.content_key, self.printed])[:32]


def recipe_for(
    stage: Stage, identity: Identity, config: Config, earlier: Mapping[str, Recipe]
) -> Recipe:
    settings = stage.keyed_settings()
    return Recipe(
        kind=stage.kind,
        revision=stage.output_revision,
        settings={key: value for key, value in settings.items() if key not in identity.unused},
        libraries={name: version_of(name) for name in (*stage.libraries(), *identity.libraries)},
        sources=[[source.name, source.digest] for source in identity.sources],
        inputs=[
            [setting, earlier[stage_of(reference)].content_key, reference.partition(".")[2]]
            for setting, reference in stage.references()
        ],
        printed=_printed(stage, config, earlier) if stage.prints_names else None,
        notes=None if identity.notes is None else digest_value(identity.notes),
    )


def _printed(stage: Stage, config: Config, earlier: Mapping[str, Recipe]) -> Any:
    references = [reference for _, reference in stage.references()]
    if not stage.after_checks:
        return {"inputs": references}
    return {
        "inputs": references,
        "run": config.name,
        "graph": [
            [earlier[name].key, *(read for _, read in config.stages[name].references())]
            for name in map(stage_of, references)
        ],
        "origins": [config.stages[name].origin() for name in map(stage_of, references)],
        "checks": [
            [asdict(check), [earlier[name].key for name in check.stages]] for check in config.checks
        ],
    }
