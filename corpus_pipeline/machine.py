"""The cores and memory that this process may use, which a container or Slurm may limit."""

import ctypes
import gc
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ROOT = Path("/")
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h


def usable_cores() -> int:
    """The cores in the affinity mask, or fewer under a cgroup's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for group in _cgroups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:  # "max" and -1 mean no quota, and are not read as numbers
                limits.append(math.ceil(quota / period))
    return min(limits)


def available_memory() -> int:
    """The bytes that can still be allocated before the machine swaps or kills a process."""
    import psutil

    memory = psutil.virtual_memory()
    # macOS compresses idle memory on demand, and counts little of that as available.
    limits: list[int] = [memory.total - memory.wired if psutil.MACOS else memory.available]
    for group in _cgroups("memory"):
        for limit in _numbers(group, "memory.max", "memory.limit_in_bytes"):
            # Cached file pages count towards the limit too, but the kernel can drop them.
            used = _field(group / "memory.stat", "anon") or _field(
                group / "memory.stat", "total_rss"
            )
            limits.append(max(limit - (used or 0), 0))
    return min(limits)


def reuse_freed_memory() -> None:
    """Let glibc keep freed blocks of up to 32 MiB. It affects the whole process.

    By default each shard's buffers go back to the kernel, under the GIL, and the next shard faults
    them in again.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        # Other threads have heaps of 64 MiB, and only a pad of that size keeps an empty one.
        mallopt(_M_TOP_PAD, 64 << 20)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Make many long-lived objects, such as a list for each merge, with no garbage collection.

    Collections would find nothing, and take as long as the work.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup and its ancestors, in version 2 and in version 1."""
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (_ROOT / "sys/fs/cgroup" / controllers / p for p in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    return [int(word) for name in names for word in _read(folder / name).split() if word.isdigit()]


def _field(path: Path, name: str) -> int | None:
    rows = map(str.split, _read(path).splitlines())
    return next((int(row[1]) for row in rows if row[:1] == [name]), None)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
