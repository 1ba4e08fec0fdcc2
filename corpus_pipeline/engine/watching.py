"""Running a map's tasks under a progress bar, and stopping those that nobody waits for."""

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import tee

from corpus_pipeline.engine.executors import Executor, Task, Value
from corpus_pipeline.progress import listening


class Stopped(BaseException):
    """Ends work that nobody waits for any more."""


class Watcher:
    """Moves a bar by each task's size. A task in this process moves it as it goes."""

    def __init__(
        self, bar: Callable[[int], None], sizes: Sequence[int], interrupted: threading.Event
    ) -> None:
        self._bar, self._left, self._interrupted = bar, list(map(int, sizes)), interrupted
        self._is_closed = False

    def map(
        self, executor: Executor, work: Callable[[Task], Value], tasks: Iterable[tuple[int, Task]]
    ) -> Generator[Value]:
        """Yield the tasks' values in order. Each task comes with the index of its size."""

        def watched(numbered: tuple[int, Task]) -> Value:
            self._step(index := numbered[0], 0)
            with listening(lambda amount: self._step(index, amount)):
                return work(numbered[1])

        ahead, behind = tee(tasks)
        if executor.in_process:
            values = executor.map(watched, ahead)
        else:  # a cluster bundles tasks by how many are left
            values = executor.map(work, [task for _, task in ahead])
        try:
            for value, (index, _) in zip(values, behind, strict=True):
                self.finish(index)
                yield value
        finally:
            self._is_closed = True
            values.close()

    def finish(self, index: int) -> None:
        self._step(index, self._left[index])

    def _step(self, index: int, amount: int) -> None:
        if self._is_closed or self._interrupted.is_set():
            raise Stopped
        amount = min(amount, self._left[index])
        self._left[index] -= amount
        self._bar(amount)
