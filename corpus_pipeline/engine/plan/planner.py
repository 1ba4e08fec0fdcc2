"""Which key each stage has, and whether the cache holds it. `run` and `plan` both ask here."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.store import Cache, Entry
from corpus_pipeline.engine.executors.local import Executor
from corpus_pipeline.engine.plan.explanations import why_different
from corpus_pipeline.engine.plan.keys import Recipe, recipe_for
from corpus_pipeline.engine.plan.probe import InputProbe
from corpus_pipeline.stages.base import Identity, Stage


@dataclass(frozen=True)
class Step:
    name: str
    stage: Stage
    identity: Identity
    recipe: Recipe
    forced: bool


class Planner:
    def __init__(
        self, config: Config, cache: Cache, executor: Executor, force: Collection[str] = ()
    ) -> None:
        self._config, self._cache, self._executor = config, cache, executor
        self._force = set(config.members(force, "--force"))
        self._recipes: dict[str, Recipe] = {}

    def step(self, name: str, stage: Stage) -> Step:
        """Stages must be asked for after their inputs."""
        identity = stage.identify(InputProbe(name, self._cache, self._executor))
        recipe = self._recipes[name] = recipe_for(stage, identity, self._config, self._recipes)
        return Step(name, stage, identity, recipe, name in self._force)

    def reusable(self, step: Step) -> Entry | None:
        return None if step.forced else self._cache.find(step.recipe.key, self._executor)

    def why_run(self, step: Step) -> str:
        """For a step that is not reusable."""
        if step.forced:
            return "forced"
        if (self._cache.entries / step.recipe.key).exists():
            return "its cache entry is damaged"
        if (self._cache.work / step.recipe.key).exists():
            return "an earlier run left it unfinished"
        if (last := self._cache.recall(self._topic(step))) is None:
            return "new"
        return why_different(Recipe(**last), step.recipe, step.stage) or "no longer in the cache"

    def note_done(self, step: Step) -> None:
        """Keep the recipe, to tell next time what has changed."""
        if step.name not in self._config.stages:  # a derived stage's settings are not the user's
            return
        last = self._cache.recall(self._topic(step))
        if last is None or Recipe(**last).key != step.recipe.key:
            self._cache.remember(self._topic(step), asdict(step.recipe))

    def _topic(self, step: Step) -> Any:
        return ["recipe", self._config.name, step.name]
