"""Listing and removing what the cache holds, safely beside running jobs."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from corpus_pipeline.engine.cache.digests import files_under
from corpus_pipeline.engine.cache.locks import Lock
from corpus_pipeline.engine.cache.records import read_record
from corpus_pipeline.engine.cache.sealing import RECORD
from corpus_pipeline.engine.cache.shard_store import LOCK, USES
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.errors import ConfigError


@dataclass(frozen=True)
class Item:
    """An entry, or the work that a stopped run left."""

    folder: Path
    kind: str
    bytes: int  # with the shards that no more recent item uses
    idle_seconds: float


def list_items(cache: Cache) -> list[Item]:
    """The least recently used first. Shards that nothing uses are one item, before all others."""
    if not cache.root.exists() or not any(cache.root.iterdir()):
        return []
    if not (cache.entries.is_dir() or cache.memos.is_dir()):
        raise ConfigError(f"{cache.root} is not a cache of corpus-pipeline. Check --cache-dir.")
    idle = {}
    for folder in [*_ours(cache.entries), *_ours(cache.work)]:
        with suppress(FileNotFoundError):  # a run has just renamed it
            idle[folder] = time.time() - folder.stat().st_mtime
    shards = {folder.name: sum(_sizes(folder)) for folder in _ours(cache.shards)}
    items = []
    for folder in sorted(idle, key=idle.__getitem__):
        record = read_record(folder / RECORD) or {"kind": "unfinished"}
        size = sum(_sizes(folder)) + sum(shards.pop(name, 0) for name in _shards_of(folder))
        items.append(Item(folder, record["kind"], size, idle[folder]))
    if shards := {name: shards[name] for name in shards.keys() - _claimed_keys(cache)}:
        items.append(Item(cache.shards, "unused shards", sum(shards.values()), 0))
    return items[::-1]


def _shards_of(folder: Path) -> list[str]:
    """The folders of the shard store that an entry or a work folder uses."""
    with suppress(FileNotFoundError):
        return (folder / USES).read_text().split()
    return list((read_record(folder / RECORD) or {}).get("shards", ()))


def _ours(folder: Path) -> list[Path]:
    """Only what is named by a digest, in case the cache shares its folder with a user's files."""
    return [path for path in folder.glob("*") if re.fullmatch("([0-9a-f]{32}){1,2}", path.name)]


def _sizes(folder: Path) -> Iterator[int]:
    for name in files_under(folder):
        with suppress(FileNotFoundError):
            yield os.lstat(os.path.join(folder, name)).st_size


def trim(
    cache: Cache, items: list[Item], max_idle: float | None, max_bytes: int | None, dry_run: bool
) -> tuple[list[Item], list[Item]]:
    """The items removed, and those that were due but are in use."""
    if items:
        cache.create()
    removed, in_use = [], []
    size = sum(item.bytes for item in items)
    for item in items:
        too_old = max_idle is not None and item.idle_seconds >= max_idle
        if item.folder == cache.shards:
            removed.append(item)
            size -= item.bytes
        elif too_old or (max_bytes is not None and size > max_bytes):
            if _remove(cache, item, dry_run):
                removed.append(item)
                size -= item.bytes
            else:
                in_use.append(item)
    if items and not dry_run:
        _free_shards(cache)
    if not dry_run:
        _sweep(cache, max_idle)
    return removed, in_use


def _remove(cache: Cache, item: Item, dry_run: bool) -> bool:
    """A run claims a key before it takes that key's lock, so under the lock no claim is missed."""
    key = item.folder.name
    if not (lock := cache.lock(key)).try_acquire():
        return False
    try:
        if key in _claimed_keys(cache):
            return False
        if not dry_run:
            cache.discard(item.folder)
        return True
    finally:
        lock.release()


def _free_shards(cache: Cache) -> None:
    """Work folders are read first, since a stage's entry appears before its work folder goes."""
    with cache.lock(LOCK, "the cache's shards"):
        used = {name for folder in _ours(cache.work) for name in _shards_of(folder)}
        used |= {name for folder in _ours(cache.entries) for name in _shards_of(folder)}
        used |= _claimed_keys(cache)
        for folder in _ours(cache.shards):
            if folder.name not in used:
                folder.rename(cache.trash / uuid.uuid4().hex)  # `_sweep` deletes it
    for task in _ours(cache.tasks):
        if not (record := read_record(task)) or not (cache.shards / record["folder"]).exists():
            task.unlink(missing_ok=True)


def _claimed_keys(cache: Cache) -> set[str]:
    keys: set[str] = set()
    for lease in _ours(cache.leases):
        if (lock := Lock(lease.with_suffix(".lock"))).try_acquire():  # its run has died
            lease.unlink(missing_ok=True)
            lock.release()
            lease.with_suffix(".lock").unlink(missing_ok=True)
        else:
            with suppress(FileNotFoundError):
                keys.update(lease.read_text().split())
    return keys


def _sweep(cache: Cache, max_idle: float | None) -> None:
    for leftover in _ours(cache.trash):
        shutil.rmtree(leftover, ignore_errors=True)
    for memo in _ours(cache.memos) if max_idle is not None else ():
        with suppress(FileNotFoundError):
            # A running job reads back what it has just noted, so fresh memos stay.
            if time.time() - memo.stat().st_mtime > max(max_idle or 0, 86_400):
                memo.unlink()
