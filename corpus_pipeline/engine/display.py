"""Progress bars and messages, on stderr."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corpus_pipeline.corpus.sources.urls import scrubbed
from corpus_pipeline.terminal import visible

_PACKAGE_LOG = logging.getLogger("corpus_pipeline")


@contextmanager
def progress_bar(label: str, total: int | None, unit: str = "B") -> Iterator[Callable[[int], None]]:
    """Gives a function that any thread may call. A bar shows on a terminal, unless it is quiet."""
    shown = any(isinstance(h, _Console) and h.level <= logging.INFO for h in _PACKAGE_LOG.handlers)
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


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno == logging.WARNING else ""
        text = prefix + "\n".join(map(visible, scrubbed(record.getMessage()).split("\n")))
        with suppress(OSError):
            if "tqdm" in sys.modules:  # then a bar may be up, which has to make room
                sys.modules["tqdm"].tqdm.write(text, sys.stderr)
            else:
                print(text, file=sys.stderr)


class _LogFile(logging.FileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(visible, scrubbed(super().format(record)).split("\n")))

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the run itself fails, and says why."""


@contextmanager
def _attached(handler: logging.Handler) -> Iterator[None]:
    level, propagate = _PACKAGE_LOG.level, _PACKAGE_LOG.propagate
    _PACKAGE_LOG.setLevel(logging.DEBUG)
    _PACKAGE_LOG.propagate = False
    _PACKAGE_LOG.addHandler(handler)
    try:
        yield
    finally:
        _PACKAGE_LOG.removeHandler(handler)
        _PACKAGE_LOG.setLevel(level)
        _PACKAGE_LOG.propagate = propagate
        with suppress(OSError):
            handler.close()


@contextmanager
def messages_on_stderr(quiet: bool = False) -> Iterator[None]:
    """Quiet leaves only warnings."""
    with _attached(_Console(logging.WARNING if quiet else logging.INFO)):
        yield


@contextmanager
def messages_in_file(path: Path) -> Iterator[None]:
    handler = _LogFile(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
    with _attached(handler):
        yield
