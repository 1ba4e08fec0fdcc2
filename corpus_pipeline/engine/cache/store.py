"""The cache: one folder for each result, named by its key.

A run locks the key, looks for the entry, builds it in work/ if it is missing, and renames it.

    entries/KEY/record       the digest of every file; an entry without a valid one does not exist
    entries/KEY/artifacts/   what a run directory shows
    entries/KEY/data/        what only later stages read
    shards/ and tasks/       the work on single shards, which entries share (see `shard_store`)
    work/KEY/                an entry being built, with the finished tasks that a resume keeps
    locks/                   who is building or reading each key
    leases/                  the keys that each live run uses, so that `gc` leaves them alone
    memos/                   digests of input files, and what each stage was last time

Deleting any of it, while no run is using it, is always a valid repair.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_pipeline.engine.cache.digests import digest_named, digest_value, files_under
from corpus_pipeline.engine.cache.locks import Lock
from corpus_pipeline.engine.cache.records import read_record, write_record
from corpus_pipeline.engine.cache.sealing import RECORD, Record, intact_record, seal
from corpus_pipeline.engine.executors import Executor

_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# The cache of corpus-pipeline.\n"


@dataclass(frozen=True)
class Entry:
    folder: Path
    files: Mapping[str, str]  # digests
    warnings: list[str]
    corpora: Mapping[str, str]  # the digest of each corpus that it returns, by part
    shards: list[str]  # the folders of the shard store that it uses

    @classmethod
    def of(cls, folder: Path, record: Record) -> "Entry":
        return cls(folder, record["files"], record["warnings"], record["corpora"], record["shards"])

    @property
    def artifacts(self) -> dict[str, str]:
        return {
            name.removeprefix("artifacts/"): digest
            for name, digest in self.files.items()
            if name.startswith("artifacts/")
        }


def _digests(entry: Path, names: list[str], executor: Executor) -> dict[str, str]:
    shown = [name for name in names if name.startswith("artifacts/")]
    hidden = [name for name in names if not name.startswith("artifacts/")]
    return digest_named(entry, shown, executor) | digest_named(entry, hidden, executor, "xxh3")


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.entries, self.work = self.root / "entries", self.root / "work"
        self.leases, self.memos = self.root / "leases", self.root / "memos"
        self.trash, self._locks = self.root / "trash", self.root / "locks"
        self.shards, self.tasks = self.root / "shards", self.root / "tasks"
        self.folders = {self.entries, self.work, self.leases, self.memos, self.trash, self._locks}
        self.folders |= {self.shards, self.tasks}

    def create(self) -> None:
        for folder in self.folders:
            folder.mkdir(parents=True, exist_ok=True)
        # The tag tells `load` and backup tools to skip a folder, so a shared one gets none.
        if set(self.root.iterdir()) == self.folders:
            (self.root / "CACHEDIR.TAG").write_text(_TAG)

    def lock(self, key: str, label: str = "") -> Lock:
        return Lock(self._locks / key, label)

    @contextmanager
    def lease(self) -> Iterator[Callable[[str], None]]:
        """Yield a function that claims a key until the lease ends. Claim before looking."""
        path = self.leases / uuid.uuid4().hex

        def claim(key: str) -> None:
            with path.open("a") as file:
                print(key, file=file)

        with Lock(path.with_suffix(".lock")):
            try:
                yield claim
            finally:
                path.unlink(missing_ok=True)
        path.with_suffix(".lock").unlink(missing_ok=True)

    def find(self, key: str, executor: Executor) -> Entry | None:
        """Return the entry, if each of its files and shards has the digest that was recorded."""
        record = intact_record(self.entries / key, executor)
        if record is None or record["key"] != key:
            return None
        if not all(intact_record(self.shards / name, executor) for name in record["shards"]):
            return None
        return Entry.of(self.entries / key, record)

    def own_keys(self) -> set[str]:
        """Return the `Recipe.own_key` of every entry."""
        records = map(read_record, self.entries.glob(f"*/{RECORD}"))
        return {record.get("own_key") for record in records if record}

    def commit(
        self,
        key: str,
        built: Path,
        known: Mapping[str, str],
        notes: Mapping[str, Any],
        executor: Executor,
    ) -> Entry:
        """Turn a folder into the key's entry.

        `known` has the digests that tasks have taken, and `notes` the rest of the record.
        """
        names = [name for name in files_under(built) if name.startswith(("artifacts/", "data/"))]
        digests = {**_digests(built, [n for n in names if n not in known], executor), **known}
        for name in names:
            (built / name).chmod((built / name).stat().st_mode & 0o555)
        record = seal(built, dict(sorted(digests.items())), key=key, **notes)
        self.discard(self.entries / key)
        built.rename(self.entries / key)
        return Entry.of(self.entries / key, record)

    def discard(self, folder: Path) -> None:
        """Rename first, so that a crash never leaves half a folder under a live name."""
        with suppress(FileNotFoundError):
            aside = folder.rename(self.trash / uuid.uuid4().hex)
            shutil.rmtree(aside, ignore_errors=True)

    def recall(self, topic: Any) -> Any:
        path = self.memos / digest_value(topic)
        with suppress(OSError):
            os.utime(path)  # `gc` goes by the time of last use
        return read_record(path)

    def remember(self, topic: Any, value: Any) -> None:
        write_record(self.memos / digest_value(topic), value)
