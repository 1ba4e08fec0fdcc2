"""Listing and removing what the cache holds, safely beside running jobs."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from corpus_pipeline.engine.cache import TAG, TAG_TEXT, Cache
from corpus_pipeline.engine.records import read_record
from corpus_pipeline.errors import ConfigError


@dataclass(frozen=True)
class Item:
    """An entry, or the work that a stopped run left."""

    folder: Path
    kind: str
    bytes: int
    idle_seconds: float


def list_items(cache: Cache) -> list[Item]:
    """The least recently used first."""
    if not cache.root.exists():
        return []
    if not (cache.root / TAG).is_file() or (cache.root / TAG).read_text() != TAG_TEXT:
        raise ConfigError(f"{cache.root} is not a cache of corpus-pipeline. Check --cache-dir.")
    cache.create()
    items = []
    for folder in [*cache.entries.iterdir(), *cache.work.iterdir()]:
        if re.fullmatch("[0-9a-f]{32}", folder.name):
            with suppress(FileNotFoundError):  # a run has just renamed it
                record = read_record(folder / "record") or {"kind": "unfinished"}
                idle = time.time() - folder.stat().st_mtime
                items.append(Item(folder, record["kind"], sum(_sizes(folder)), idle))
    return sorted(items, key=lambda item: -item.idle_seconds)


def _sizes(folder: Path) -> Iterator[int]:
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(FileNotFoundError):
                yield os.lstat(os.path.join(parent, name)).st_size


def trim(
    cache: Cache, items: list[Item], max_idle: float | None, max_bytes: int | None, dry_run: bool
) -> tuple[list[Item], list[Item]]:
    """The items removed, and those that were due but are in use."""
    removed, in_use = [], []
    size = sum(item.bytes for item in items)
    for item in items:
        too_old = max_idle is not None and item.idle_seconds >= max_idle
        if too_old or (max_bytes is not None and size > max_bytes):
            if _remove(cache, item, dry_run):
                removed.append(item)
                size -= item.bytes
            else:
                in_use.append(item)
    if cache.root.exists() and not dry_run:
        _sweep(cache, max_idle)
    return removed, in_use


def _remove(cache: Cache, item: Item, dry_run: bool) -> bool:
    """A run claims a key before it takes that key's lock, so under the lock no claim is missed."""
    key = item.folder.name
    try:
        with cache.lock(key).acquire(blocking=False):
            if key in _claimed_keys(cache):
                return False
            if not dry_run:
                cache.discard(item.folder)
    except Timeout:
        return False
    return True


def _claimed_keys(cache: Cache) -> set[str]:
    keys: set[str] = set()
    for lease in [path for path in cache.leases.iterdir() if not path.suffix]:
        try:
            with FileLock(lease.with_suffix(".lock"), blocking=False):  # its run has died
                lease.unlink(missing_ok=True)
            lease.with_suffix(".lock").unlink(missing_ok=True)
        except Timeout:
            with suppress(FileNotFoundError):
                keys.update(lease.read_text().split())
    return keys


def _sweep(cache: Cache, max_idle: float | None) -> None:
    for leftover in cache.trash.iterdir():
        shutil.rmtree(leftover, ignore_errors=True)
    for memo in cache.memos.glob("[0-9a-f]*") if max_idle is not None else ():
        with suppress(FileNotFoundError):
            # A running job reads back what it has just noted, so fresh memos stay.
            if time.time() - memo.stat().st_mtime > max(max_idle or 0, 86_400):
                memo.unlink()
