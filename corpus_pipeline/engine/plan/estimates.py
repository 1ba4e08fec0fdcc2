"""What a run would do, why, and roughly how much disk it would take. Nothing is computed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.store import Cache, Entry
from corpus_pipeline.engine.executors.local import Executor
from corpus_pipeline.engine.plan.planner import Planner
from corpus_pipeline.errors import PipelineError
from corpus_pipeline.files import read_json


@dataclass(frozen=True)
class Forecast:
    stage: str
    kind: str
    key: str
    cached: bool
    reason: str | None
    disk_bytes: int = 0
    disk_saved_bytes: int = 0
    memory_bytes: int = 0


def forecast(
    config: Config, cache: Cache, executor: Executor, force: Collection[str] = ()
) -> list[Forecast]:
    cache.create()
    planner = Planner(config, cache, executor, force)
    text_bytes: dict[str, float] = {}  # of each corpus, by reference
    forecasts: list[Forecast] = []
    due: dict[str, str] = {}  # the first stage that will compute each key
    for name, stage in config.stages.items():
        try:
            step = planner.step(name, stage)
        except PipelineError as error:
            error.stage = name
            raise
        key, entry = step.recipe.key, planner.reusable(step)
        read = sum(text_bytes.get(reference, 0) for _, reference in stage.references())
        estimate = stage.estimate(read, step.identity)
        sizes = _measured_text(entry, estimate.text) if entry else estimate.text
        text_bytes |= {f"{name}.{part}".rstrip("."): size for part, size in sizes.items()}
        if entry or (key in due and not step.forced):
            reason = None if entry else f"the same as {due[key]}"
            forecasts.append(Forecast(name, stage.kind, key, True, reason))
        else:
            due[key] = name
            costs = map(round, (estimate.disk, estimate.disk_saved, estimate.memory))
            forecasts.append(Forecast(name, stage.kind, key, False, planner.why_run(step), *costs))
    return forecasts


def _measured_text(entry: Entry, parts: Iterable[str]) -> dict[str, float]:
    metrics = read_json(entry.folder / "artifacts" / "metrics.json")
    return {part: metrics[f"{part}.bytes".lstrip(".")] for part in parts}
