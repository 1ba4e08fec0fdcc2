"""Work on other threads, in a way that survives Ctrl-C and `fork` in the calling program.

A signal's handler can raise between any two bytecodes of the main thread. `Future`, `Condition` and
`Thread.start` are written in Python, and can then be left with a lock held for ever. So the calling
thread here uses only `SimpleQueue` and `start_new_thread`, each call of which is one step.
"""

import atexit
import os
from _thread import start_new_thread
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Condition, Lock
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Outcome(Generic[Result]):
    """What a call returned or raised."""

    def __init__(self, function: Callable[..., Result], *arguments: object) -> None:
        self.error: BaseException | None = None
        try:
            self._value = function(*arguments)
        except BaseException as error:
            self.error = error

    def result(self) -> Result:
        if self.error:
            raise self.error
        return self._value


def map_on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield the result for each item, in order.

    The calling thread is one of the `threads`: it takes an item whenever it would have to wait.
    Only it reads `items`, and it stays two items a thread ahead at most. After an error or an
    interrupt, items that have not started are skipped.
    """
    jobs: SimpleQueue[tuple[Item, SimpleQueue[_Outcome[Result]]] | None] = SimpleQueue()
    ended: SimpleQueue[None] = SimpleQueue()
    answers: deque[SimpleQueue[_Outcome[Result]]] = deque()
    started, stopped = 0, False

    def serve() -> None:
        while (job := jobs.get()) and not stopped:
            job[1].put(_Outcome(work, job[0]))
        jobs.put(None)  # for the next thread
        ended.put(None)

    def first_result() -> Result:
        with suppress(Empty):
            while answers[0].empty() and (job := jobs.get_nowait()):
                job[1].put(outcome := _Outcome(work, job[0]))
                if outcome.error and not isinstance(outcome.error, Exception):
                    raise outcome.error  # an interrupt does not wait its turn
        return answers.popleft().get().result()

    try:
        for item in items:
            answers.append(SimpleQueue())
            jobs.put((item, answers[-1]))
            if started < min(threads, len(answers)) - 1:
                start_new_thread(serve, ())
                started += 1
            if len(answers) > 2 * threads:
                yield first_result()
        while answers:
            yield first_result()
    finally:
        stopped = True
        jobs.put(None)
        for _ in range(started):
            ended.get()


class Once(Generic[Result]):
    """A value that is computed when it is first needed, such as a loaded tokenizer.

    The function runs on a thread of its own, where no signal can interrupt it, and `fork` waits for
    it. So nobody inherits a half-made value, a half-imported module or a held lock. A function that
    raises is run again by the next call.
    """

    def __init__(self, function: Callable[[], Result]) -> None:
        self._function, self._lock = function, Lock()
        self._made: _Outcome[Result] | None = None

    def __call__(self) -> Result:
        return (self._made or self.start().get()).result()

    def start(self) -> SimpleQueue[_Outcome[Result]]:
        """Begin to compute the value, without waiting for it."""
        answer: SimpleQueue[_Outcome[Result]] = SimpleQueue()
        start_new_thread(copy_context().run, (self._make, answer))
        return answer

    def _make(self, answer: SimpleQueue[_Outcome[Result]]) -> None:
        with _setting_up, self._lock:
            outcome = self._made or _Outcome(self._function)
            if not outcome.error:
                self._made, self._function = outcome, outcome.result  # frees what it referred to
        answer.put(outcome)


class _SettingUp:
    """Counts the running functions of `Once`, so that `fork` and exit can wait for them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._running, self._changed = 0, Condition()

    def __enter__(self) -> None:
        with self._changed:
            self._running += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._running -= 1
            self._changed.notify_all()

    def pause(self) -> None:
        """Wait until none is running, and let none start until `resume`."""
        self._changed.acquire()
        self._changed.wait_for(lambda: not self._running)

    def resume(self) -> None:
        self._changed.release()

    def wait(self) -> None:
        self.pause()
        self.resume()


_setting_up = _SettingUp()
os.register_at_fork(
    before=_setting_up.pause, after_in_parent=_setting_up.resume, after_in_child=_setting_up.reset
)
atexit.register(_setting_up.wait)  # native code that is still running would crash the exit
