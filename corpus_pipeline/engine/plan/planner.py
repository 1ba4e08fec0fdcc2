"""Which key each stage has, and whether the cache holds it. `run` and `plan` both ask here."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from corpus_pipeline.config.loader import Config
from corpus_pipeline.engine.cache.digests import digest_value
from corpus_pipeline.engine.cache.store import Cache, Entry
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.engine.plan.explanations import why_different
from corpus_pipeline.engine.plan.keys import CACHE_FORMAT, Made, Recipe, recipe_for, version_of
from corpus_pipeline.engine.plan.passes import Passes
from corpus_pipeline.engine.plan.probe import InputProbe
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Identity, Stage
from corpus_pipeline.stages.outputs import DROPPED


@dataclass(frozen=True)
class Step:
    name: str
    stage: Stage
    identity: Identity
    recipe: Recipe
    forced: bool
    probe: InputProbe

    @property
    def is_provisional(self) -> bool:
        """Whether its key is known only once it has run."""
        return self.identity.provisional is not None or self.probe.has_unread

    @property
    def outline(self) -> str:
        """A key for files of these names and this size, whatever they hold."""
        return digest_value([self.recipe.outline, self.identity.bytes])[:32]

    @cached_property
    def stamp(self) -> str:
        """A key for these very files until they are touched, which needs no digest either."""
        return digest_value([self.outline, self.recipe.text, self.probe.signatures])[:32]

    @property
    def work_key(self) -> str:
        """The name of its work folder, which a resume must find again."""
        if (token := self.identity.provisional) is not None:
            recipe = self.recipe
            return digest_value([recipe.kind, recipe.revision, recipe.settings, token])[:32]
        return self.stamp if self.probe.has_unread else self.recipe.key


class Planner:
    def __init__(
        self, config: Config, cache: Cache, executor: Executor, force: Collection[str] = ()
    ) -> None:
        self._config, self._cache, self._executor = config, cache, executor
        self._force = set(config.members(force, "--force"))
        self.passes = Passes(config.stages)
        self.made: dict[str, Made] = {}

    def identify(self, name: str, stage: Stage) -> tuple[Identity, InputProbe]:
        """Find and digest the files that a stage reads, which needs no earlier stage."""
        probe = InputProbe(name, self._cache, self._executor)
        return stage.identify(probe), probe

    def step(self, name: str, stage: Stage, forced: bool = False, may_wait: bool = True) -> Step:
        """Each of the stage's inputs must have been noted as done or as pending.

        With `may_wait`, large files stay unread unless the cache may have their result.
        """
        identity, probe = self.identify(name, stage)
        recipe = recipe_for(stage, identity, self._config, self.made)
        step = Step(name, stage, identity, recipe, forced or name in self._force, probe)
        if probe.has_unread and (not may_wait or self._cache.recall(["done", step.outline])):
            step = self._with_digests(step)
        if identity.text == "auto":
            stored = replace(step.recipe, text="stored")
            is_cached = not step.forced and (self._cache.entries / stored.key).exists()
            if is_cached or not self.passes.of(name).reads_all:
                step = replace(step, identity=replace(step.identity, text="stored"), recipe=stored)
        return step

    def final(self, step: Step) -> Step:
        """Return a step that has run, with its true key."""
        if step.identity.provisional is not None:
            return self.step(step.name, step.stage)
        return self._with_digests(step) if step.probe.has_unread else step

    def _with_digests(self, step: Step) -> Step:
        identity = replace(step.identity, sources=step.probe.completed(step.identity.sources))
        recipe = recipe_for(step.stage, identity, self._config, self.made)
        return replace(step, identity=identity, recipe=recipe)

    def follower_recipe(self, name: str) -> Recipe | None:
        """Return a recipe that has the stage's task keys, before its corpus `input` is there.

        Returns None if another input has yet to run, or if `--force` wants the work done anew.
        """
        stage = self._config.stages[name]
        others = {stage_of(reference) for key, reference in stage.references() if key != "input"}
        if name in self._force or not others <= self.made.keys():
            return None
        source, _, part = dict(stage.references())["input"].partition(".")
        made = self.made | {source: Made({part: "pending"}, "pending")}
        return recipe_for(stage, self.identify(name, stage)[0], self._config, made)

    def reusable(self, step: Step) -> Entry | None:
        return None if step.forced else self._cache.find(step.recipe.key, self._executor)

    def why_run(self, step: Step) -> str:
        """Return why a stage must run again."""
        if step.forced:
            return "forced"
        if (self._cache.entries / step.recipe.key).exists():
            return "its cache entry is damaged"
        if any((self._cache.work / key).exists() for key in (step.work_key, step.stamp)):
            return "an earlier run left it unfinished"
        if (last := self._cache.recall(self._topic(step))) is None:
            return "new"
        return why_different(Recipe(**last), step.recipe, step.stage) or "no longer in the cache"

    def note_found(self, step: Step, entry: Entry) -> None:
        """Make a result's digests known to the keys of later stages."""
        contents, recipe = dict(entry.corpora), step.recipe
        if "" not in contents:
            # Word counts and token files mean something only with the settings that made them.
            output = step.stage.output_type
            unsaid = None if output.self_contained else recipe.own_key
            readers = list(map(version_of, output.read_with(entry.files)))
            contents[""] = digest_value([entry.files, entry.corpora, unsaid, readers])[:32]
        everything = digest_value([recipe.own_key, entry.files, entry.corpora, entry.warnings])
        self.made[step.name] = Made(contents, everything)

    def note_pending(self, step: Step) -> None:
        """For `plan`: stand in for a result that is yet to be computed."""
        parts = ("", DROPPED, *step.stage.parts)
        stand_ins = {part: f"pending {step.recipe.key}.{part}" for part in parts}
        self.made[step.name] = Made(stand_ins, stand_ins[""])

    def note_done(self, step: Step) -> None:
        """Keep the recipe, to tell next time what has changed."""
        if step.name not in self._config.stages:  # a derived stage's settings are not the user's
            return
        if step.identity.tasks and not self._cache.recall(["done", step.outline]):
            self._cache.remember(["done", step.outline], True)
        last = self._cache.recall(self._topic(step))
        if last is None or Recipe(**last).key != step.recipe.key:
            recipe = {field.name: getattr(step.recipe, field.name) for field in fields(Recipe)}
            self._cache.remember(self._topic(step), recipe)

    def _topic(self, step: Step) -> Any:
        return ["recipe", CACHE_FORMAT, self._config.name, step.name]
