"""Where tasks run. Results always come back in the order of the tasks."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Protocol, TypeVar

from corpus_pipeline.engine.display import with_messages
from corpus_pipeline.machine import usable_cores

Task = TypeVar("Task")
Value = TypeVar("Value")

# Tasks handed out per worker: enough to ride out a slow one, few enough to bound memory.
TASKS_AHEAD = 4


class Executor(Protocol):
    workers: int
    in_process: bool

    def map(self, work: Callable[[Task], Value], tasks: Iterable[Task]) -> Generator[Value]:
        """Lazy and bounded. Once it is closed, none of its tasks is still at work here."""


def call_in_thread(work: Callable[[], Value], seconds: float = math.inf) -> Value:
    """Call `work` on a thread that can be left behind, at Ctrl-C or with a TimeoutError.

    Python handles signals on the main thread only, so that thread must do nothing but wait.
    """
    ended: Future[Value] = Future()

    def call() -> None:
        try:
            ended.set_result(work())
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=with_messages(call), daemon=True).start()
    deadline = time.monotonic() + seconds
    while not ended.done() and time.monotonic() < deadline:
        wait([ended], timeout=0.2)  # the signal may reach another thread, and wake nobody
    return ended.result(timeout=0)


class ThreadExecutor:
    """Threads suffice: the kernels, Arrow, hashing and Hugging Face tokenizers release the GIL."""

    in_process = True

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or usable_cores()

    def map(self, work: Callable[[Task], Value], tasks: Iterable[Task]) -> Generator[Value]:
        waiting, work = iter(tasks), with_messages(work)
        pool = ThreadPoolExecutor(self.workers, "worker")
        running: deque[Future[Value]] = deque()
        interrupted = False
        try:
            while True:
                room = TASKS_AHEAD * self.workers - len(running)
                running.extend(pool.submit(work, task) for task in islice(waiting, room))
                if not running:
                    return
                yield running.popleft().result()
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            pool.shutdown(not interrupted, cancel_futures=True)
