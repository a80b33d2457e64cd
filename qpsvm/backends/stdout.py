"""Keeping a library's text off stdout, where results go."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Switch:
    """A stand-in for a stream that sends some threads' text elsewhere, and leaves the others be."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.sinks: dict[int, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.sinks.get(threading.get_ident(), self.stream), name)


_lock = threading.Lock()
_switch: Any = _Switch(None)  # kept after use: `print` crashes if its stream is freed under it


@contextmanager
def stdout_diverted(to_stderr: bool) -> Iterator[None]:
    """Drop what this thread prints, or send it to stderr.

    `sys.stdout` belongs to the whole process, so this is only for a call that may print.
    """
    global _switch
    if sys.stdout is None:
        yield
        return
    with _lock:
        if sys.stdout is not _switch and sys.stdout is not _switch.stream:
            _switch = _Switch(sys.stdout)
        switch = sys.stdout = _switch
        switch.sinks[threading.get_ident()] = sys.stderr if to_stderr else io.StringIO()
    try:
        yield
    finally:
        with _lock:
            del switch.sinks[threading.get_ident()]
            if sys.stdout is switch and not switch.sinks:
                sys.stdout = switch.stream
