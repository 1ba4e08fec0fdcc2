"""The part of the cache that results share: what each keyed task wrote, stored by its content.

`tasks/KEY` names a folder in `shards/`, which is named by the digest of its files. So a folder
never changes under a result that uses it, even when `--force` gives a task another output.

A running stage lists the folders that it uses in its work folder, before it looks at them, and a
finished one lists them in its record. `gc` frees a folder that is in neither kind of list.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpus_pipeline.engine.cache.digests import digest_value
from corpus_pipeline.engine.cache.records import read_record, write_record
from corpus_pipeline.engine.cache.sealing import intact_record
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.stages.base import Part

USES = "uses"  # the list in a work folder
LOCK = "shards"  # held while a list grows, and while `gc` reads the lists and frees folders


class ShardStore:
    """One stage's view of the store. `work` is its work folder, or None if it only looks."""

    def __init__(self, cache: Cache, executor: Executor, work: Path | None = None) -> None:
        self._cache, self._executor, self._work = cache, executor, work

    def find(self, path: Path) -> Part | None:
        """Return the task that this record notes, if it is finished and intact."""
        if not (record := read_record(path)):
            return None
        self._claim(record["folder"])
        folder = self._cache.shards / record["folder"]
        return Part(record["value"], folder) if intact_record(folder, self._executor) else None

    def add(self, built: Path, files: Mapping[str, str], value: Any) -> Part:
        """Move a task's sealed folder into the store, unless an equal one is there."""
        folder = self._cache.shards / digest_value(files)[:32]
        self._claim(folder.name)
        try:
            built.rename(folder)
        except OSError:
            if not folder.exists():
                raise
            if intact_record(folder, self._executor):
                self._cache.discard(built)
            else:
                self._cache.discard(folder)
                built.rename(folder)
        return Part(value, folder)

    def note(self, record: Path, part: Part) -> None:
        """Let later runs find this task."""
        write_record(record, {"folder": part.folder.name, "value": part.value})

    def _claim(self, name: str) -> None:
        if self._work:
            with (
                self._cache.lock(LOCK, "the cache's shards"),
                (self._work / USES).open("a") as file,
            ):
                file.write(f"\n{name}")
