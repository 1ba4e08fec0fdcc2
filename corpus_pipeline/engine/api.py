"""Running a config from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpus_pipeline.config.loader import ConfigSource, load_config
from corpus_pipeline.engine import DEFAULT_CACHE
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.display import messages_on_stderr
from corpus_pipeline.engine.execution import Run, execute
from corpus_pipeline.engine.executors import ThreadExecutor
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.stages.plugins import PluginFiles


def run(
    config: ConfigSource,
    *,
    overrides: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    plugins: PluginFiles = (),
) -> Run:
    """Run a config, given as a path or as a mapping.

    `overrides` takes the keys of `--set`, as in `{"vars.corpus": "data/hi"}`, and `plugins`
    the Python files that define stages of your own. A mistake in the config raises ConfigError,
    and a failed stage PipelineError. A failed check raises nothing: see `Run.passed`.
    """
    if workers is not None and workers < 1:
        raise ConfigError(f"workers must be at least 1, not {workers}.")
    cache = Cache(Path(cache_dir or DEFAULT_CACHE))
    with messages_on_stderr(quiet=True):
        loaded = load_config(config, overrides, plugins)
        return execute(loaded, cache, ThreadExecutor(workers), Path(out) if out else None)
