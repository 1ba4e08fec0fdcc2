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
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

from corpus_pipeline.progress import advance

Value = TypeVar("Value")

_IDLE_SECONDS = 3  # a worker waits this long for more work, and then frees its memory
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from corpus_pipeline.processes import serve; serve(int(sys.argv[1]))"
)


class WorkerDied(Exception):
    """The process ended in the middle of a call. The message says how."""


class _Worker:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, str(theirs.fileno()), *sys.path],
                stdin=subprocess.PIPE,
                stdout=2,  # what the work prints must not mix with a command's results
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
            how = f"exit status {status}" if status >= 0 else signal.Signals(-status).name
            raise WorkerDied(how) from None
        return answer

    def stop(self) -> None:
        with self._process, self._connection:
            self._process.kill()


_idle: dict[_Worker, threading.Timer] = {}
_idle_lock = threading.Lock()


def call_in_process(work: Callable[[], Value]) -> Value:
    """Return `work()`, computed in an idle worker or a new one. Work and result must pickle."""
    with _idle_lock:
        worker, timer = _idle.popitem() if _idle else (None, None)
    if timer:
        timer.cancel()
    worker = worker or _Worker()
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

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=end_with_parent, daemon=True).start()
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
