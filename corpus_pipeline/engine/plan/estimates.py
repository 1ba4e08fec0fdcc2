"""What a run would do, why, and roughly how much disk it would take. Nothing is computed."""

from collections.abc import Collection
from dataclasses import dataclass

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.store import Cache, Entry
from corpus_pipeline.engine.executors.local import Executor
from corpus_pipeline.engine.plan.planner import Planner, Step
from corpus_pipeline.errors import PipelineError
from corpus_pipeline.files import read_json

_COMPRESSED = (".gz", ".zst", ".bz2", ".xz", ".parquet")
_COMPRESSION_RATIO = 4
_BYTES_PER_TOKEN = 3
_TOKENIZER_BYTES = 10_000_000


@dataclass(frozen=True)
class Forecast:
    stage: str
    kind: str
    key: str
    cached: bool
    reason: str | None
    disk_bytes: int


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
        text_bytes |= _measured_text(step, entry) if entry else _expected_text(step, read)
        if entry or (key in due and not step.forced):
            reason = None if entry else f"the same as {due[key]}"
            forecasts.append(Forecast(name, stage.kind, key, True, reason, 0))
        else:
            due[key] = name
            disk = round(_disk_bytes(step, read, text_bytes[name]))
            forecasts.append(Forecast(name, stage.kind, key, False, planner.why_run(step), disk))
    return forecasts


def _measured_text(step: Step, entry: Entry) -> dict[str, float]:
    metrics = read_json(entry.folder / "artifacts" / "metrics.json")
    size = metrics.get("bytes", 0) if step.stage.gives == "corpus" else 0
    parts = {f"{step.name}.{part}": metrics[f"{part}.bytes"] for part in step.stage.parts}
    return {step.name: size} | parts


def _expected_text(step: Step, read: float) -> dict[str, float]:
    settings, name = step.recipe.settings, step.name
    if step.stage.gives != "corpus":
        return {name: 0}
    if step.stage.kind == "load":
        packed = any(source.name.lower().endswith(_COMPRESSED) for source in step.identity.sources)
        read = step.identity.bytes * (_COMPRESSION_RATIO if packed else 1)
    if share := settings.get("holdout"):
        return {name: read, f"{name}.holdout": read * share, f"{name}.train": read * (1 - share)}
    budget = settings.get("bytes") or settings.get("max_bytes") or read
    return {name: budget if settings.get("when_short") == "repeat" else min(read, budget)}


def _disk_bytes(step: Step, read: float, text: float) -> float:
    match step.stage.kind:
        case "load" | "clean":
            return text
        case "tokenize":
            # The shards' ids and the final file are both on disk for a time; a shuffle adds a copy.
            width = 4 if step.recipe.settings.get("dtype") == "int32" else 2
            return (
                read / _BYTES_PER_TOKEN * width * (3 if step.recipe.settings.get("shuffle") else 2)
            )
        case "export":
            return 2 * read or _TOKENIZER_BYTES
        case "train_bpe" | "count_words":
            return min(read / 5, 10**9) + 100 * int(step.recipe.settings.get("vocab_size", 0))
        case "load_tokenizer":
            return step.identity.bytes
    return 0
