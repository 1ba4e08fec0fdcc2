"""Faults at a chosen change to the file system, which Python's audit events announce.

As a program, it is the real command, killed at that change: STAGE NUMBER ARGUMENT...
"""

import errno
import os
import signal
import sys
import threading
from collections import Counter
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from corpus_pipeline.cli.main import main
from corpus_pipeline.engine.plan.planner import Planner

_CHANGES = {"open", "os.mkdir", "os.rename", "os.link", "os.chmod"}
_watchers = []


def _audit(event, arguments):
    if _watchers and event in _CHANGES:
        _watchers[0](event, arguments)


sys.addaudithook(_audit)


@contextmanager
def watching(on_change):
    """Calls `on_change(stage, number, takes_space)` before each change under the working folder."""
    counts, lock, current = Counter(), threading.Lock(), [None]
    reusable = Planner.reusable

    def note_stage(planner, step):
        current[0] = step.name
        return reusable(planner, step)

    def watcher(event, arguments):
        if isinstance(arguments[0], int) or (event == "open" and not arguments[2] & os.O_CREAT):
            return
        if os.path.abspath(arguments[0]).startswith(os.getcwd()):
            with lock:
                counts[current[0]] += 1
                number = counts[current[0]]
            is_new = event in ("open", "os.mkdir") and not os.path.exists(arguments[0])
            on_change(current[0], number, is_new)

    _watchers.append(watcher)
    try:
        with patch.object(Planner, "reusable", note_stage):
            yield counts
    finally:
        _watchers.clear()


def reaching(point):
    """Return a test of whether that change has come, or its stage has ended with fewer."""
    entered, reached = [], []

    def has_come(stage, number):
        if stage == point[0]:
            entered.append(True)
        if (stage, number) == point or (entered and not str(stage).startswith(point[0])):
            reached.append(True)
        return bool(reached)

    return has_come


def filling_disk(point):
    """From that point on, nothing new can be made."""
    has_come = reaching(point)

    def on_change(stage, number, takes_space):
        if has_come(stage, number) and takes_space:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return watching(on_change)


if __name__ == "__main__":
    has_come = reaching((sys.argv.pop(1), int(sys.argv.pop(1))))

    def kill(stage, number, takes_space):
        if has_come(stage, number):
            os.kill(os.getpid(), signal.SIGKILL)

    blocks = nullcontext()
    if "BLOCK_BYTES" in os.environ:
        from tests.engine.runs import small_blocks

        blocks = small_blocks(int(os.environ["BLOCK_BYTES"]))
    with blocks, watching(kill):
        main()
