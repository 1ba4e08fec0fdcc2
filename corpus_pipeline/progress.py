"""How long-running library code reports progress without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[int], None]] = ContextVar("listener", default=lambda amount: None)


def advance(amount: int) -> None:
    """Report `amount` more units done. After an interrupt this raises, which ends the work."""
    _listener.get()(amount)


@contextmanager
def listening(listener: Callable[[int], None]) -> Iterator[None]:
    """Send this thread's `advance` calls to `listener`. An outer one can still end the work."""
    outer = _listener.get()

    def both(amount: int) -> None:
        outer(0)
        listener(amount)

    token = _listener.set(both)
    try:
        yield
    finally:
        _listener.reset(token)
