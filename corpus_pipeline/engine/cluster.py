"""Running tasks on a Dask cluster whose workers share the cache folder."""

import logging
import math
import os
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from operator import length_hint
from pathlib import Path
from typing import Any

from corpus_pipeline.engine.cache.digests import digest_files, digest_value
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.display import messages_to
from corpus_pipeline.engine.executors import TASKS_AHEAD, Task, Value, call_in_thread
from corpus_pipeline.engine.failures import explained
from corpus_pipeline.engine.runs.manifest import versions
from corpus_pipeline.errors import ConfigError, PipelineError
from corpus_pipeline.progress import advance

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
# Each call costs the driver and the scheduler about 4 ms, and a shard may take only 50 ms.
_BUNDLE_SECONDS = 0.5
_TLS = "DASK_DISTRIBUTED__COMM__TLS__"


@dataclass(frozen=True)
class Expectation:
    """What a worker must have in common with the driver."""

    marker: Path  # a file in the cache that the driver has just written
    software: tuple[tuple[str, str | None], ...]


@contextmanager
def connected(address: str, store: Cache) -> Iterator["ClusterExecutor"]:
    client = _connect(address)
    marker = store.leases / f"{uuid.uuid4().hex}.driver"
    try:
        with explained(store.root):
            store.create()
            marker.touch()
        yield ClusterExecutor(client, Expectation(marker, _software()))
    finally:
        marker.unlink(missing_ok=True)
        with suppress(OSError):
            client.close(timeout=1)


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise ConfigError("--scheduler needs Dask: pip install 'corpus-pipeline[dask]'") from None
    # Dask logs each lost connection with a traceback; what matters reaches the user from here.
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("distributed", "tornado", "asyncio"):
            logging.getLogger(name).handlers = [logging.NullHandler()]
            logging.getLogger(name).propagate = False
    # Dask's own timeout does not cover a port that accepts and then says nothing.
    connect = partial(distributed.Client, address, timeout=CONNECT_SECONDS, set_as_default=False)
    try:
        return call_in_thread(connect, CONNECT_SECONDS)
    except (ValueError, TypeError) as error:
        if "ssl_context" in str(error):
            raise ConfigError(
                f"--scheduler {address} needs certificates. Name their files in {_TLS}CA_FILE, "
                f"{_TLS}CLIENT__CERT and {_TLS}CLIENT__KEY."
            ) from None
        raise ConfigError(f"--scheduler {address}: {error}. Write it as tcp://HOST:PORT.") from None
    except (OSError, RuntimeError):
        raise PipelineError(
            f"no Dask scheduler answers at {address} within {CONNECT_SECONDS} s. "
            "Check the address, and that `dask scheduler` is running."
        ) from None


class ClusterExecutor:
    in_process = False

    def __init__(self, client: Any, expected: Expectation) -> None:
        self._client, self._expected = client, expected
        self._logged: set[tuple[int, str]] = set()
        self.workers, self._counted_at = 0, 0.0
        if not self._count_threads():
            log.info("Waiting for workers to join %s", client.scheduler.address)
        while not self._count_threads():
            time.sleep(0.2)
        for address, mismatch in client.run(_mismatch, expected, on_error="return").items():
            if isinstance(mismatch, ImportError):
                mismatch = "cannot import corpus-pipeline. Install the driver's version there."
            if mismatch:
                raise PipelineError(f"the worker at {address} {mismatch}")

    def _count_threads(self) -> int:
        """Workers come and go, so the number of tasks in flight follows the cluster's size."""
        if time.monotonic() - self._counted_at > 1:
            self._counted_at = time.monotonic()
            threads = sum(self._client.nthreads().values())
            if self.workers and not threads:
                log.warning("the cluster has no workers left; waiting for new ones")
            self.workers = threads
        return self.workers

    def map(self, work: Callable[[Task], Value], tasks: Iterable[Task]) -> Generator[Value]:
        from distributed import KilledWorker

        waiting = iter(tasks)
        running: deque[tuple[list[Task], Any]] = deque()
        seconds_each = math.inf
        try:
            while True:
                while len(running) < (window := TASKS_AHEAD * max(self.workers, 1)):
                    size = _bundle_size(seconds_each, length_hint(waiting), window)
                    if not (bundle := list(islice(waiting, size))):
                        break
                    running.append((bundle, self._submit(work, bundle)))
                if not running:
                    return
                values, seconds = self._result(running[0][1])
                seconds_each = seconds / len(values)
                rest = running.popleft()[0][len(values) :]
                yield from values
                if rest:
                    running.appendleft((rest, self._submit(work, rest)))
        except KilledWorker as error:
            raise PipelineError(
                "several workers died on one shard, which most often means that they ran out of "
                "memory. Give each thread more, and run again: finished shards are kept."
            ) from error
        except _SchedulerLost as error:
            raise PipelineError(
                "the connection to the Dask scheduler is lost. Run again: finished shards are kept."
            ) from error.__cause__
        finally:
            self._settle([future for _, future in running])

    def _submit(self, work: Callable[[Task], Value], bundle: list[Task]) -> Any:
        with _reaching_scheduler():
            # Boxed, or Dask would look inside tuples and lists for tasks of its own.
            return self._client.submit(_Call(self._expected, work, bundle).run, pure=False)

    def _result(self, future: Any) -> tuple[list[Any], float]:
        with _reaching_scheduler():
            while not future.done():
                advance(0)  # raises after an interrupt
                self._count_threads()
                self._wait([future])
            if future.cancelled():
                raise CancelledError
        values, seconds, messages = future.result()
        for level, message in messages:
            if (level, message) not in self._logged:  # every worker says the same
                self._logged.add((level, message))
                log.log(level, "%s", message)
        return values, seconds

    def _wait(self, futures: Iterable[Any]) -> None:
        from distributed import wait

        with suppress(TimeoutError), self._client.as_current():
            wait(list(futures), timeout=0.5)

    def _settle(self, futures: list[Any]) -> None:
        """Dask cannot stop a task, so those handed out are left to end before files are moved."""
        with suppress(_SchedulerLost), _reaching_scheduler():
            while self._count_threads() and not all(future.done() for future in futures):
                advance(0)
                self._wait(futures)


def _bundle_size(seconds_each: float, left: int, window: int) -> int:
    """Short tasks travel together, but less so near the end, so that all threads finish at once."""
    return max(1, min(int(_BUNDLE_SECONDS / max(seconds_each, 0.01)), left // window))


class _SchedulerLost(Exception):
    pass


@contextmanager
def _reaching_scheduler() -> Iterator[None]:
    from distributed.client import ClosedClientError

    try:
        yield
    except (CancelledError, ClosedClientError, OSError, RuntimeError, AttributeError) as error:
        raise _SchedulerLost from error


@cache
def _software() -> tuple[tuple[str, str | None], ...]:
    """Versions, and a digest of our own code, since one version number spans many commits."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    code = digest_value(digest_files([(str(path), path.stat().st_size) for path in files]))
    found = versions() | {"corpus-pipeline code": code[:12]}
    found["python"] = str(found["python"]).rpartition(".")[0]
    return tuple(found.items())


def _mismatch(expected: Expectation) -> str | None:
    mine = dict(_software())
    if wrong := [
        f"{k} {mine.get(k)} (driver: {v})" for k, v in expected.software if mine.get(k) != v
    ]:
        return f"has {', '.join(wrong)}. Install the same versions everywhere."
    folder = expected.marker.parent
    if not (expected.marker.exists() and os.access(folder, os.W_OK)):
        return (
            f"does not share the cache {folder.parent}. Give --cache-dir a folder that the driver "
            "and every worker can write, at the same path."
        )
    return None


class _Call:
    """A bundle of tasks, on a worker. It returns their values, its time, and what was logged."""

    def __init__(self, expected: Expectation, work: Callable[[Any], Any], tasks: list[Any]) -> None:
        from distributed.protocol.pickle import dumps

        # As bytes, so that the scheduler, which unpickles each call, never loads a plug-in.
        self._expected, self._pickled = expected, dumps((work, tasks))

    def run(self) -> tuple[list[Any], float, list[tuple[int, str]]]:
        if mismatch := _mismatch(self._expected):  # it may have joined after the first check
            raise PipelineError(f"a worker on {os.uname().nodename} {mismatch}")
        work, tasks = pickle.loads(self._pickled)
        collector = _Collector()
        values: list[Any] = []
        started = time.perf_counter()
        try:
            with messages_to(collector):
                for task in tasks:
                    values.append(work(task))
        except Exception:
            # Earlier values are due before the error. The driver then sends the rest again.
            if not values:
                raise
        return values, time.perf_counter() - started, collector.messages


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append((record.levelno, record.getMessage()))
