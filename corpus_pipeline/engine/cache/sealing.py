"""Sealed folders: a folder whose `record` lists the digest of each file, so that damage shows.

The record also keeps each file's signature, so only a file that has been touched is read again.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpus_pipeline.engine.cache.digests import matching, signature
from corpus_pipeline.engine.cache.records import read_record, write_record
from corpus_pipeline.engine.executors import Executor

RECORD = "record"

Record = dict[str, Any]  # `files` maps names to digests; the other keys are the caller's


def seal(folder: Path, files: Mapping[str, str], **notes: Any) -> Record:
    record = {"files": dict(files), "seen": _signatures(folder, files), **notes}
    write_record(folder / RECORD, record)
    return record


def intact_record(folder: Path, executor: Executor | None = None) -> Record | None:
    """Return the folder's record, or None if it or any of its files is missing or changed."""
    record: Record | None = read_record(folder / RECORD)
    if record is None:
        return None
    files = record["files"]
    try:
        now = _signatures(folder, files)
        touched = {name: files[name] for name in files if record["seen"][name] != now[name]}
        if touched:
            if matching(folder, touched, executor) != touched.keys():
                return None
            write_record(folder / RECORD, record | {"seen": now})
    except (FileNotFoundError, NotADirectoryError):
        return None
    return record


def accept_links(folder: Path) -> None:
    """A new hard link moves a file's ctime, which is no reason to digest it again."""
    if record := read_record(folder / RECORD):
        for name, now in _signatures(folder, record["files"]).items():
            if name.startswith("artifacts/") and record["seen"][name][:3] == now[:3]:
                record["seen"][name] = now
        write_record(folder / RECORD, record)


def _signatures(folder: Path, names: Mapping[str, str]) -> dict[str, list[int]]:
    return {name: signature(f"{folder}/{name}") for name in names}
