"""Calling Python code in worker processes, so that threads which wait for it use every core.

Workers are new interpreters. Forking is unsafe once a library has started threads, and
`multiprocessing` would import the user's main script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

from corpus_pipeline.progress import advance

Item = TypeVar("Item")
Value = TypeVar("Value")

_IDLE_SECONDS = 3  # a worker waits this long for more work, and then frees its memory
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from corpus_pipeline.processes import serve; serve(int(sys.argv[1]))"
)


class WorkerDied(Exception):
    """The process ended in the middle of a call. The message says how."""


class _Worker:
    def __init__(self, group: str) -> None:
        self.group = group
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, str(theirs.fileno()), *sys.path],
                stdin=subprocess.PIPE,
                stdout=2,  # what the work prints must not mix with a command's results
                process_group=0,  # Ctrl-C is the parent's to handle
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONHASHSEED": "0"},  # so that sets keep their order
            )

    def call(self, work: Callable[[], Value]) -> tuple[Value, Exception | None]:
        try:
            self._connection.send(work)
            while not self._connection.poll(0.2):
                advance(0)  # raises after an interrupt
            answer: tuple[Value, Exception | None] = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            names = {
                int(number): number.name for number in signal.Signals
            }  # real-time ones have none
            how = (
                f"exit status {status}" if status >= 0 else names.get(-status, f"signal {-status}")
            )
            raise WorkerDied(how) from None
        return answer

    def stop(self) -> None:
        with self._process, self._connection:
            self._process.kill()


_idle: dict[_Worker, threading.Timer] = {}
_idle_lock = threading.Lock()


def map_in_processes(
    call_for: Callable[[Item], Callable[[], Value]], items: Sequence[Item], workers: int, group: str
) -> Iterator[Value]:
    """Yield `call_for(item)()` for each item in order. The call and its result must pickle.

    All callers that ask for so many `workers` share them. With 1, each caller gets one of its own.
    A process serves one `group`, so nothing that it remembers reaches another.
    """

    def run(item: Item) -> Value:
        advance(0)  # raises after an interrupt
        return _call_in_process(call_for(item), group)

    if workers == 1:
        yield from map(run, items)
        return
    futures = [_waiting_threads(workers).submit(copy_context().run, run, item) for item in items]
    try:
        yield from (future.result() for future in futures)
    finally:
        for future in futures:
            future.cancel()


@cache
def _waiting_threads(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "plug-in")


os.register_at_fork(after_in_child=_waiting_threads.cache_clear)


def _call_in_process(work: Callable[[], Value], group: str) -> Value:
    """Return `work()`, computed in an idle worker or a new one. Work and result must pickle."""
    with _idle_lock:
        if worker := next((each for each in reversed(_idle) if each.group == group), None):
            _idle.pop(worker).cancel()
    worker = worker or _Worker(group)
    try:
        value, error = worker.call(work)
    except BaseException:
        worker.stop()
        raise
    with _idle_lock:
        timer = _idle[worker] = threading.Timer(_IDLE_SECONDS, _retire, [worker])
        timer.daemon = True
        timer.start()
    if error:
        raise error
    return value


def _retire(worker: _Worker) -> None:
    with _idle_lock:
        if _idle.pop(worker, None):
            worker.stop()


def serve(descriptor: int) -> None:
    """A worker's main loop. It ends when the parent closes its stdin, even by dying."""
    # A process watches for that, since a thread cannot run while a library holds the GIL.
    # It also ends whatever the work has started.
    if not os.fork():
        os.close(descriptor)
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # work that reads stdin finds it empty
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    while True:
        try:
            request = connection.recv_bytes()
        except EOFError:
            return
        try:
            connection.send((pickle.loads(request)(), None))
        except Exception as error:
            connection.send((None, error))
