"""One task of a map, as a worker runs it: built, digested and renamed, so a resume keeps it."""

import json
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_pipeline.engine.cache.digests import digest_named, files_under
from corpus_pipeline.engine.cache.records import read_record
from corpus_pipeline.engine.cache.sealing import RECORD, seal


@dataclass(frozen=True)
class KeptTask:
    work: Callable[[Any, Path], Any]
    task: Any
    folder: Path
    temporary: Path  # where folders are built
    may_be_freed: bool = False  # see `Stage.frees_parts`


def run_kept(kept: KeptTask) -> tuple[Any, dict[str, str], bool]:
    """Return the task's value, its files' digests, and whether it had been done before.

    Two workers may run one task at once. The first rename wins, and both return what it holds.
    """
    if record := _finished(kept):
        return record["value"], record["files"], True
    # No parents are made: a task that outlives its stage must not bring the work folder back.
    built = kept.temporary / uuid.uuid4().hex
    built.mkdir()
    try:
        value = json.loads(json.dumps(kept.work(kept.task, built)))
        record = seal(built, digest_named(built, files_under(built), algorithm="xxh3"), value=value)
        try:
            built.rename(kept.folder)
        except OSError:
            if winner := _finished(kept):
                record = winner
            else:
                shutil.rmtree(kept.folder, ignore_errors=True)
                built.rename(kept.folder)
    finally:
        shutil.rmtree(built, ignore_errors=True)
    return record["value"], record["files"], False


def _finished(kept: KeptTask) -> Any:
    """Every file is digested again, since the machine may have lost power while it was written."""
    record = read_record(kept.folder / RECORD)
    if record is None:
        return None
    names = [name for name in files_under(kept.folder) if name != RECORD]
    found, recorded = digest_named(kept.folder, names, algorithm="xxh3"), record["files"]
    intact = found.items() <= recorded.items() if kept.may_be_freed else found == recorded
    return record if intact else None
