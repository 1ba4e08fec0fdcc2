"""Progress bars and messages. Each run sends its own messages to stderr and to its own log."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import ParamSpec, TypeVar

from corpus_pipeline.reading.sources.urls import scrubbed
from corpus_pipeline.terminal import visible

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_PACKAGE_LOG = logging.getLogger("corpus_pipeline")
_handlers: ContextVar[tuple[logging.Handler, ...]] = ContextVar("handlers", default=())


@contextmanager
def progress_bar(label: str, total: int | None, unit: str = "B") -> Iterator[Callable[[int], None]]:
    """Yield a function that any thread may call. A bar shows on a terminal, unless it is quiet."""
    shown = any(isinstance(h, _Console) and h.level <= logging.INFO for h in _handlers.get())
    if not (shown and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    spaced = unit if unit == "B" else f" {unit}"
    with tqdm(
        desc=label, total=total, unit=spaced, unit_scale=True, leave=False, dynamic_ncols=True
    ) as bar:

        def advance(amount: int) -> None:
            with lock:
                bar.update(amount)

        yield advance


def _safe(text: str) -> str:
    return "\n".join(map(visible, scrubbed(text).split("\n")))


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = "warning: " * (record.levelno == logging.WARNING) + _safe(record.getMessage())
        with suppress(OSError):
            if "tqdm" in sys.modules:  # then a bar may be up, which has to make room
                sys.modules["tqdm"].tqdm.write(text, sys.stderr)
            else:
                print(text, file=sys.stderr)


class _LogFile(logging.FileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return _safe(super().format(record))

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the run itself fails, and says why."""


class _Router(logging.Handler):
    """Sends each record to the run whose thread logged it, and any other to the host's logging.

    It sits on the package's logger from the start of the first run until the end of the last.
    """

    def __init__(self) -> None:
        super().__init__()
        self._users, self._changing = 0, threading.Lock()

    def __enter__(self) -> None:
        with self._changing:
            if not self._users:
                self._before = _PACKAGE_LOG.level, _PACKAGE_LOG.propagate
                _PACKAGE_LOG.setLevel(logging.DEBUG)
                _PACKAGE_LOG.propagate = False
                _PACKAGE_LOG.addHandler(self)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._changing:
            self._users -= 1
            if not self._users:
                _PACKAGE_LOG.removeHandler(self)
                level, _PACKAGE_LOG.propagate = self._before
                _PACKAGE_LOG.setLevel(level)

    def emit(self, record: logging.LogRecord) -> None:
        level, propagate = self._before
        if not _handlers.get() and propagate and record.levelno >= (level or logging.root.level):
            logging.root.handle(record)
        for handler in _handlers.get():
            if record.levelno >= handler.level:
                handler.handle(record)


_ROUTER = _Router()


@contextmanager
def messages_to(handler: logging.Handler) -> Iterator[None]:
    """Add a handler for this thread, and for the work that it hands on through `with_messages`."""
    token = _handlers.set((*_handlers.get(), handler))
    try:
        with _ROUTER:
            yield
    finally:
        _handlers.reset(token)
        with suppress(OSError):
            handler.close()


def with_messages(work: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Wrap `work` for a new thread, so that its messages go where this thread's do."""
    handlers = _handlers.get()

    def wrapped(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        _handlers.set(handlers)
        return work(*arguments, **keywords)

    return wrapped


def messages_on_stderr(quiet: bool = False) -> AbstractContextManager[None]:
    """With `quiet`, only warnings are shown."""
    return messages_to(_Console(logging.WARNING if quiet else logging.INFO))


def messages_in_file(path: Path) -> AbstractContextManager[None]:
    handler = _LogFile(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
    return messages_to(handler)
