"""Doing later stages' tasks for a shard while its loader has it in memory.

Each result is left in a folder under the task's key, where its stage finds it as if an earlier
attempt had finished it. So nothing depends on this work: if it fails, or if the stage turns out to
want another task, the stage does its own and reports any error with the right place.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpus_pipeline.engine.cache.records import read_record
from corpus_pipeline.engine.cache.sealing import intact_record
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.cache.tasks import KeptTask, run_kept
from corpus_pipeline.engine.plan.keys import Recipe
from corpus_pipeline.progress import listening
from corpus_pipeline.stages.base import Part, ShardWork

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from corpus_pipeline.corpus.shards import Shard
    from corpus_pipeline.corpus.texts import Texts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FollowerWork:
    name: str
    part: str  # of the output that it reads
    recipe: Recipe
    work: ShardWork
    followers: Sequence[FollowerWork]


@dataclass(frozen=True)
class _InMemory:
    texts: Texts

    def read(self, which: NDArray[np.int64]) -> Texts:
        return self.texts.take(which)

    def to_json(self) -> Any:
        raise TypeError("text in memory cannot be stored in an index")


@dataclass(frozen=True)
class InPassing:
    """Called by a loader's task for each shard that it has written. It pickles."""

    cache: Cache
    folder: Path
    followers: Sequence[FollowerWork]
    failed: set[str] = field(default_factory=set)  # not to be tried on every shard

    def __call__(self, shard: Shard, texts: Texts) -> None:
        with listening(lambda amount: None):  # the bar counts the loader's bytes
            self._follow(self.followers, {"": replace(shard, store=_InMemory(texts))})

    def _follow(self, followers: Sequence[FollowerWork], parts: dict[str, Shard]) -> None:
        for follower in followers:
            shard = parts[follower.part]
            if not shard.documents or follower.name in self.failed:
                continue
            try:
                value, folder = self._done(follower, shard)
                outputs = follower.work.outputs
                made = dict(outputs(shard, value, folder)) if outputs else {}
            except Exception as error:
                log.debug("%s: not done in passing: %s", follower.name, type(error).__name__)
                self.failed.add(follower.name)
            else:
                self._follow(follower.followers, made)

    def _done(self, follower: FollowerWork, shard: Shard) -> Part:
        work, key = follower.work.task_for(shard)
        name = follower.recipe.task_key(key)
        record = read_record(self.cache.tasks / name)
        if record and intact_record(folder := self.cache.shards / record["folder"]):
            return Part(record["value"], folder)
        value, _, _ = run_kept(KeptTask(work, shard, self.folder / name, self.folder))
        return Part(value, self.folder / name)
