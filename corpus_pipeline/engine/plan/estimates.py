"""What a run would do, why, and roughly how much disk it would take. Nothing is computed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.shard_store import ShardStore
from corpus_pipeline.engine.cache.store import Cache, Entry
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.engine.plan.planner import Planner, Step
from corpus_pipeline.errors import PipelineError
from corpus_pipeline.files import read_json
from corpus_pipeline.names import stage_of
from corpus_pipeline.units import listed


@dataclass(frozen=True)
class Forecast:
    stage: str
    kind: str
    key: str | None  # unknown until its inputs have run
    cached: bool
    action: Literal["reuse", "run", "may run"]
    reason: str | None
    reused_share: float | None = None  # of its input's bytes, where that can be known
    disk_bytes: int = 0
    disk_saved_bytes: int = 0
    memory_bytes: int = 0


def forecast(
    config: Config, cache: Cache, executor: Executor, force: Collection[str] = ()
) -> list[Forecast]:
    cache.create()
    planner, cached_stages = Planner(config, cache, executor, force), cache.own_keys()
    text_bytes: dict[str, float] = {}  # of each corpus, by reference
    forecasts: list[Forecast] = []
    due: dict[str, str] = {}  # the first stage that will compute each key
    pending: set[str] = set()
    for name, stage in config.stages.items():
        try:
            step = planner.step(name, stage, may_wait=False)
        except PipelineError as error:
            error.stage = name
            raise
        entry = planner.reusable(step)
        read = sum(text_bytes.get(reference, 0) for _, reference in stage.references())
        estimate = stage.estimate(read, step.identity)
        sizes = _measured_text(entry, estimate.text) if entry else estimate.text
        text_bytes |= {f"{name}.{part}".rstrip("."): size for part, size in sizes.items()}
        awaited = [other for other in _needed(step, config) if other in pending]
        known = name, stage.kind, None if awaited else step.recipe.key
        if entry:
            planner.note_found(step, entry)
            forecasts.append(Forecast(*known, True, "reuse", None, 1))
            continue
        planner.note_pending(step)
        pending.add(name)
        if (twin := due.setdefault(step.recipe.key, name)) != name and not step.forced:
            forecasts.append(Forecast(*known, True, "reuse", f"the same as {twin}", 1))
            continue
        share = _reused_share(step, cache, executor)
        disk = estimate.disk * (1 - (share or 0))
        costs = map(round, (disk, estimate.disk_saved, estimate.memory))
        # An input that runs may come out as it was, or as it once was.
        if awaited and step.recipe.own_key in cached_stages and not step.forced:
            reason = f"if {listed(awaited)} {'changes' if len(awaited) == 1 else 'change'}"
            forecasts.append(Forecast(*known, False, "may run", reason, share, *costs))
        else:
            forecasts.append(Forecast(*known, False, "run", planner.why_run(step), share, *costs))
    return forecasts


def _needed(step: Step, config: Config) -> list[str]:
    """The stages whose results enter this one's key."""
    names = [stage_of(reference) for _, reference in step.stage.references()]
    if step.stage.after_checks:
        names += [name for check in config.checks for name in check.stages]
    return list(dict.fromkeys(names))


def _reused_share(step: Step, cache: Cache, executor: Executor) -> float | None:
    if step.forced:
        return 0
    if step.identity.tasks is None:
        return None
    keyed = step.identity.tasks(step.identity.text)
    tasks = [(cache.tasks / step.recipe.task_key(key), size) for key, size in keyed]
    store = ShardStore(cache, executor)
    return sum(size for record, size in tasks if store.find(record)) / (
        sum(s for _, s in tasks) or 1
    )


def _measured_text(entry: Entry, parts: Iterable[str]) -> dict[str, float]:
    metrics = read_json(entry.folder / "artifacts" / "metrics.json")
    return {part: metrics[f"{part}.bytes".lstrip(".")] for part in parts}
