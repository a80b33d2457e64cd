"""Letting Ctrl-C through libraries that would swallow it."""

import _thread
import ctypes
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from qpsvm.numerics.threads import SharedContext

Result = TypeVar("Result")

# The `signal` module does not see a handler that C has set, and works on the main thread only.
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)


@contextmanager
def _handler_restored() -> Iterator[None]:
    before = _get_handler(signal.SIGINT)
    try:
        yield
    finally:
        if _get_handler(signal.SIGINT) != before:
            _set_handler(signal.SIGINT, before)


# OSQP keeps the old handler in one C global, so two calls at once leave its own in place for good.
handler_kept = SharedContext(_handler_restored)
_passed_on = 0  # signals, so that one that stops several calls reaches the program once


class Interrupted(Exception):
    """Raised by an adapter whose library has caught a Ctrl-C with a handler of its own."""


def passing_on_interrupts(call: Callable[[], Result]) -> Result:
    """Give the program's own handler a Ctrl-C that interrupts the call.

    If that handler lets the program go on, the call is made again.
    """
    global _passed_on
    while True:
        known = _passed_on
        with suppress(Interrupted):
            return call()
        if _passed_on == known:
            _passed_on += 1
            _thread.interrupt_main()
        handler = signal.getsignal(signal.SIGINT)
        elsewhere = threading.current_thread() is not threading.main_thread()
        if handler is signal.SIG_DFL or (elsewhere and handler is signal.default_int_handler):
            raise KeyboardInterrupt


@contextmanager
def stop_callback(should_stop: Callable[[], bool]) -> Iterator[Callable[[Any], bool]]:
    """A callback for a library that discards what is raised in one, as KeyboardInterrupt would be.

    It asks the library to stop instead, and the exception is raised when the block ends.
    """
    raised: list[BaseException] = []

    def answers() -> Generator[bool, Any, None]:
        # A waiting signal strikes as a function starts, before any `try`. This resumes inside one.
        try:
            yield False
            while True:
                yield should_stop()
        except GeneratorExit:
            raise
        except BaseException as error:
            raised.append(error)
        while True:
            yield True

    callback = answers()
    next(callback)
    yield callback.send
    if raised:
        raise raised[0]
