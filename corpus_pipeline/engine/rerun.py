"""Computing a recorded run again, from nothing but its config and its inputs."""

import logging
import shlex
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from corpus_pipeline.config.loader import Config, load_config, written_stages
from corpus_pipeline.engine.cache.digests import digest_named
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.execution import Run, execute
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.engine.runs.manifest import Manifest
from corpus_pipeline.errors import ConfigError, InputError, PipelineError
from corpus_pipeline.stages.plugins import PluginFiles
from corpus_pipeline.stages.registry import Kinds, available_kinds

log = logging.getLogger(__name__)


def recorded_config(
    folder: Path, manifest: Manifest, overrides: Mapping[str, Any], plugins: PluginFiles
) -> Config:
    """The run's own stages, with each Hub revision pinned to the commit that it had."""
    if manifest["status"] not in ("complete", "checks_failed"):
        raise InputError(
            f"{folder}: the run did not finish, so there is nothing to compare with. "
            f"To go on with it: corpus-pipeline run {folder / 'config.yml'}"
        )
    _require_plugins(folder, manifest, available_kinds(plugins))
    config = load_config(folder / "config.yml", overrides, plugins)
    if digest_named(folder, ["config.yml"])["config.yml"] != manifest["config_digest"]:
        log.warning("%s was edited after the run", folder / "config.yml")
    stages = dict(config.stages)
    as_recorded = written_stages(folder / "config.yml")
    for name, stage in config.stages.items():
        pins = manifest["stages"].get(name, {}).get("pins")
        # An override outranks a pin.
        if pins and config.drafts.stages[name].body.plain() == as_recorded.get(name):
            stages[name] = stage.model_copy(update=pins)
    return replace(config, stages=stages).only(
        name for name in manifest["stages"] if name in stages
    )


def _require_plugins(folder: Path, manifest: Manifest, kinds: Kinds) -> None:
    """The manifest only says where a plug-in was. Loading it is the user's decision."""
    for name, stage in manifest["stages"].items():
        if (plugin := stage.get("plugin")) and stage["kind"] not in kinds:
            remedy = (
                f"Install the package {plugin['package']} {plugin['version']}."
                if plugin["package"]
                else f"If you trust it, pass --plugin {shlex.quote(plugin['file'])}"
            )
            raise ConfigError(
                f"{folder}: stage {name!r} needs the plug-in {stage['kind']!r}, and a run "
                f"directory never loads code. {remedy}"
            )


def recompute(config: Config, cache: Cache, executor: Executor, out: Path | None) -> Run:
    """Reads nothing from `cache`. It works in an empty one inside it, where `gc` can find it."""
    cache.create()
    key = uuid.uuid4().hex
    with cache.lock(key):
        try:
            run = execute(config, Cache(cache.work / key), executor, out, is_rerun=True)
        except PipelineError as error:
            cache.discard(cache.work / key)
            if error.stage and not any(config.stages[error.stage].references()):
                error.args = (f"{error}\nIf the data has moved, give its new place with --set.",)
            raise
        cache.discard(cache.work / key)
    return run
