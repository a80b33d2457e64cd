"""Stopping work on another thread, which Ctrl-C does not reach."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_signal: ContextVar[Event | None] = ContextVar("cancel_signal", default=None)


class Cancelled(BaseException):
    """Unwinds a solve that nobody waits for. `solve` would turn an Exception into a status."""


@contextmanager
def cancelled_by(signal: Event) -> Iterator[None]:
    """Once the signal is set, the block ends at its next `stop_if_cancelled`."""
    token = _signal.set(signal)
    try:
        yield
    finally:
        _signal.reset(token)


def stop_if_cancelled() -> None:
    if (signal := _signal.get()) and signal.is_set():
        raise Cancelled
