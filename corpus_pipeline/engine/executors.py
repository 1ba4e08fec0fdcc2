"""Where tasks run. Results always come back in the order of the tasks."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Protocol, TypeVar

Task = TypeVar("Task")
Value = TypeVar("Value")

# Tasks handed out per worker: enough to ride out a slow one, few enough to bound memory.
TASKS_AHEAD = 4


class Executor(Protocol):
    workers: int
    in_process: bool

    def map(self, work: Callable[[Task], Value], tasks: Iterable[Task]) -> Generator[Value]:
        """Lazy and bounded. Once it is closed, none of its tasks is still at work here."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class ThreadExecutor:
    """Threads suffice: the kernels, Arrow, hashing and the tokenizers library release the GIL."""

    in_process = True

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or usable_cores()

    def map(self, work: Callable[[Task], Value], tasks: Iterable[Task]) -> Generator[Value]:
        waiting = iter(tasks)
        pool = ThreadPoolExecutor(self.workers, "worker")
        running: deque[Future[Value]] = deque()
        wait = True
        try:
            while True:
                room = TASKS_AHEAD * self.workers - len(running)
                running.extend(pool.submit(work, task) for task in islice(waiting, room))
                if not running:
                    return
                yield running.popleft().result()
        except KeyboardInterrupt:
            wait = False
            raise
        finally:
            pool.shutdown(wait, cancel_futures=True)
