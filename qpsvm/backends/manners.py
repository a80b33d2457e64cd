"""What some libraries get wrong: keeping off stdout, and letting Ctrl-C through."""

import io
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class _Diverted:
    """A stand-in for stdout that sends one thread's text elsewhere, and leaves the others be."""

    def __init__(self, original: Any, sink: Any) -> None:
        self.original, self.sink = original, sink
        self.thread: int | None = threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.sink if threading.get_ident() == self.thread else self.original, name)


@contextmanager
def stdout_diverted(verbose: bool) -> Iterator[None]:
    """Drop what this thread prints, or send it to stderr if the user asked for a log."""
    stream: Any = _Diverted(sys.stdout, sys.stderr if verbose else io.StringIO())
    sys.stdout = stream
    try:
        yield
    finally:
        stream.thread = None
        while isinstance(sys.stdout, _Diverted) and sys.stdout.thread is None:
            sys.stdout = sys.stdout.original


@contextmanager
def interrupt_held() -> Iterator[Callable[[], bool]]:
    """Hold Ctrl-C back until the block ends, and give a function that says whether it came.

    Raised inside a library's callback, the KeyboardInterrupt would be lost.
    """
    came: list[int] = []
    if threading.current_thread() is not threading.main_thread() or not callable(
        signal.getsignal(signal.SIGINT)
    ):
        yield lambda: False
        return
    before = signal.signal(signal.SIGINT, lambda number, _: came.append(number))
    try:
        yield lambda: bool(came)
    finally:
        signal.signal(signal.SIGINT, before)
        if came:
            signal.raise_signal(signal.SIGINT)
