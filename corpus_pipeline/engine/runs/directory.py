"""Making a run directory, and putting artifacts into it."""

import fcntl
import logging
import os
import shutil
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from corpus_pipeline.engine import RUNS
from corpus_pipeline.engine.cache.sealing import accept_links
from corpus_pipeline.engine.cache.store import Entry
from corpus_pipeline.errors import ConfigError

log = logging.getLogger(__name__)

LINK_ABOVE_BYTES = 32 << 20  # more than any tokenizer, which people edit in place
_FICLONE = 0x40049409  # Linux; fcntl names it only from Python 3.12


def create_run_directory(name: str, out: Path | None) -> Path:
    if out is not None:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise ConfigError(f"--out: {out} is not an empty folder. Name a new one.")
        out.mkdir(parents=True, exist_ok=True)
        return out.absolute()
    (RUNS / name).mkdir(parents=True, exist_ok=True)
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
    for number in count(1):
        folder = RUNS / name / (stamp if number == 1 else f"{stamp}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder.absolute()


def publish(entry: Entry, target: Path) -> None:
    """The stage's folder appears whole or not at all."""
    partial = target.with_name(f".{target.name}.partial")
    linked = False
    try:
        for name in entry.artifacts:
            source, copy = entry.folder / "artifacts" / name, partial / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.stat().st_size > LINK_ABOVE_BYTES:
                linked = True
                _link(source, copy)
            if not copy.exists():
                _copy(source, copy)
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    if linked:
        accept_links(entry.folder)


def _link(source: Path, copy: Path) -> None:
    """Make a hard link, unless an edit through it could reach another run.

    Being read-only does not stop root. Then only one run may share the cache's file, which is
    rebuilt if it is edited.
    """
    with suppress(OSError):  # another file system, or one without hard links
        os.link(source, copy)
        if os.access(copy, os.W_OK) and copy.stat().st_nlink > 2:
            copy.unlink()


def _copy(source: Path, copy: Path) -> None:
    """Make a reflink, which takes no space, where the file system can."""
    try:
        with source.open("rb") as original, copy.open("wb") as clone:
            fcntl.ioctl(clone, _FICLONE, original.fileno())
    except OSError:
        shutil.copyfile(source, copy)


def point_latest_at(folder: Path) -> None:
    link = folder.with_name(f".{uuid.uuid4().hex}")
    try:
        link.symlink_to(folder.name, target_is_directory=True)
        link.replace(folder.with_name("latest"))
    except OSError as error:
        link.unlink(missing_ok=True)
        log.warning("cannot make the link %s: %s", folder.with_name("latest"), error.strerror)
