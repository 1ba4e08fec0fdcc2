"""How long-running library code reports progress without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[int], None] | None] = ContextVar("listener", default=None)


def advance(amount: int) -> None:
    """Report `amount` more units done. After an interrupt this raises, which ends the work."""
    if listener := _listener.get():
        listener(amount)


@contextmanager
def listening(listener: Callable[[int], None]) -> Iterator[None]:
    """Send this thread's `advance` calls to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def also_listening(listener: Callable[[int], None]) -> AbstractContextManager[None]:
    """Like `listening`, but the listener before it can still end the work."""
    before = _listener.get()

    def both(amount: int) -> None:
        if before:
            before(0)
        listener(amount)

    return listening(both)
