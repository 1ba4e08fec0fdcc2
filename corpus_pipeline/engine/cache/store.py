"""The cache: one folder for each result, named by its key.

A run locks the key, looks for the entry, builds it in work/ if it is missing, and renames it.

    entries/KEY/record       the digest of every file; an entry without a valid one does not exist
    entries/KEY/artifacts/   what a run directory shows
    entries/KEY/data/ and parts/   what only later stages read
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

from corpus_pipeline.engine.cache.digests import digest_named, digest_value, files_under, signature
from corpus_pipeline.engine.cache.locks import Lock
from corpus_pipeline.engine.cache.records import read_record, write_record
from corpus_pipeline.engine.executors.local import Executor

_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# The cache of corpus-pipeline.\n"


@dataclass(frozen=True)
class Entry:
    folder: Path
    files: Mapping[str, str]  # digests
    warnings: list[str]

    @property
    def artifacts(self) -> dict[str, str]:
        return {
            name.removeprefix("artifacts/"): digest
            for name, digest in self.files.items()
            if name.startswith("artifacts/")
        }

    def signatures(self) -> dict[str, list[int]]:
        return {name: signature(f"{self.folder}/{name}") for name in self.files}

    def accept_links(self) -> None:
        """A new hard link moves a file's ctime, which is no reason to digest it again."""
        seen = read_record(self.folder / "seen") or {}
        for name, now in self.signatures().items():
            if name.startswith("artifacts/") and seen.get(name, [])[:3] == now[:3]:
                seen[name] = now
        write_record(self.folder / "seen", seen)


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
        self.folders = {self.entries, self.work, self.leases, self.memos, self.trash, self._locks}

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
        """The entry, if each of its files still has the digest that was recorded."""
        folder = self.entries / key
        record = read_record(folder / "record")
        if record is None or record["key"] != key:
            return None
        entry = Entry(folder, record["files"], record["warnings"])
        try:
            now = entry.signatures()
        except (FileNotFoundError, NotADirectoryError):
            return None
        seen = read_record(folder / "seen") or {}
        if changed := [name for name in now if seen.get(name) != now[name]]:
            if _digests(folder, changed, executor).items() - entry.files.items():
                return None
            write_record(folder / "seen", now)
        return entry

    def commit(
        self,
        key: str,
        built: Path,
        known: Mapping[str, str],
        notes: Mapping[str, Any],
        executor: Executor,
    ) -> Entry:
        """Turn a folder into the key's entry.

        `known` has the digests that tasks have taken, and `notes` the `kind` and `warnings`.
        """
        warnings = notes["warnings"]
        names = [name for name in files_under(built) if name.startswith(("artifacts/", "data/"))]
        files = {**_digests(built, [n for n in names if n not in known], executor), **known}
        for name in names:
            (built / name).chmod((built / name).stat().st_mode & 0o555)
        write_record(built / "seen", Entry(built, files, warnings).signatures())
        write_record(built / "record", {"key": key, "files": files, **notes})
        self.discard(self.entries / key)
        built.rename(self.entries / key)
        return Entry(self.entries / key, files, warnings)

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
