"""A lock between runs that also works where `flock` is missing or local to a node.

`flock` ends with its process, so on one machine a crash leaves nothing to wait for. Lustre and NFS
can be mounted without it, or with locks that other nodes do not see. So the holder also creates
a file `NAME.holder` that names it, and touches that file every few seconds. A holder on another
machine is taken for dead only when it has stopped doing so.
"""

import json
import logging
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.progress import advance

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5
SILENT_SECONDS = 90  # NFS clients cache a file's times for up to 60 s


class Lock:
    def __init__(self, path: Path, label: str = "") -> None:
        """`label` says in messages what the lock guards."""
        self._path, self._holder, self._label = path, path.with_suffix(".holder"), label
        self._flock_works = True
        self._released = threading.Event()
        who = {"host": socket.gethostname(), "pid": os.getpid(), "machine": _machine()}
        self._who = who | {"token": uuid.uuid4().hex}

    def __enter__(self) -> Self:
        announced = False
        while not self.try_acquire():
            if not announced and (who := self._read_holder()):
                nearby = who.get("machine") == _machine() and self._flock_works
                log.log(
                    logging.INFO if nearby else logging.WARNING, "%s", self._waiting_message(who)
                )
                announced = True
            advance(0)  # raises after an interrupt
            time.sleep(0.1)
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    def try_acquire(self) -> bool:
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        acquired = False
        try:
            self._flock_works = _flock(self._descriptor)
            if self._holder.exists() and self._holder_is_dead():
                self._holder.unlink(missing_ok=True)
            with self._holder.open("x") as file:
                json.dump(self._who, file)
            acquired = True
        except (BlockingIOError, FileExistsError):
            return False
        finally:
            if not acquired:
                os.close(self._descriptor)
        threading.Thread(target=self._beat, daemon=True).start()
        return True

    def confirm(self) -> None:
        """Call this before publishing work: a job that was suspended may have lost its lock."""
        if not self._is_ours():
            raise PipelineError(
                f"another run took over the lock {self._holder}, since this one showed no sign of "
                f"life for {SILENT_SECONDS} s. Run again, which reuses that run's work."
            )

    def release(self) -> None:
        self._released.set()
        try:
            if self._is_ours():
                self._holder.unlink(missing_ok=True)
        finally:
            os.close(self._descriptor)

    def _is_ours(self) -> bool:
        return self._read_holder() == self._who

    def _read_holder(self) -> dict[str, object]:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._holder.read_bytes()))
        return {}

    def _holder_is_dead(self) -> bool:
        who = self._read_holder()
        if self._flock_works and who.get("machine") == _machine():
            return True
        # Both times come from the file system's clock, since nodes' clocks may differ.
        os.utime(self._path)
        try:
            silent = self._path.stat().st_mtime - self._holder.stat().st_mtime
        except FileNotFoundError:
            return False
        # A holder writes its name at once, so a file without one was left by a crash.
        return silent > (SILENT_SECONDS if who else 1)

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._holder)

    def _waiting_message(self, who: dict[str, object]) -> str:
        return (
            f"{self._label}: waiting for another run that is computing it (process "
            f"{who.get('pid')} on {who.get('host')}, lock {self._holder}). If that process has "
            f"ended, the lock is taken over within {SILENT_SECONDS} s. To run without waiting, "
            "use another --cache-dir."
        )


def _flock(descriptor: int) -> bool:
    """Return False where the system has no `flock`, and raise BlockingIOError if it is taken."""
    try:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except (ImportError, OSError):
        return False
    return True


@cache
def _machine() -> str:
    """Names the running kernel, which all processes that share its `flock`s have in common."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return boot.read_text().strip() if boot.exists() else socket.gethostname()
