"""Compiling with Numba, and a clock that does not count it."""

import gc
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event

from qpsvm.numerics.compile_cache import CompileCache


def _compile(function: Callable[..., Any], fastmath: set[str], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    options.setdefault("_nrt", True)  # or a `borrowing` caller would pass on its own
    dispatcher = numba.njit(fastmath=fastmath, **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles afresh
        dispatcher._cache = CompileCache(function)
    return dispatcher


def compiled(function: Callable[..., Any]) -> Any:
    """Compile with the order of operations as written, which error bounds rely on."""
    return _compile(function, {"contract"})


def reordered(function: Callable[..., Any]) -> Any:
    """Compile with sums in any order, so that they vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})


def internal(function: Callable[..., Any]) -> Any:
    """Compile for compiled callers only, which is quicker. Calling it from Python would crash."""
    return _compile(function, {"contract"}, no_cpython_wrapper=True, forceinline=True)


def borrowing(function: Callable[..., Any]) -> Any:
    """Compile without counting references to arrays, so that it cannot make or return one.

    Where many arrays are passed around, counting is most of the time to run and to compile.
    """
    return _compile(function, {"contract"}, _nrt=False)


def inner(function: Callable[..., Any]) -> Any:
    """As `borrowing`, and for compiled callers only."""
    return _compile(function, {"contract"}, _nrt=False, no_cpython_wrapper=True)


def reordered_inner(function: Callable[..., Any]) -> Any:
    """As `inner`, with sums in any order."""
    return _compile(function, {"contract", "reassoc", "nsz"}, _nrt=False, no_cpython_wrapper=True)


def inlined(function: Callable[..., Any]) -> Any:
    """Copy into each compiled caller, whose rule for the order of sums it then follows."""
    return _compile(function, {"contract"}, inline="always")


class _CompileTimer(event.Listener):
    """Adds up the time during which any thread compiles or loads compiled code."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.depth, self.began, self.seconds = 0, 0.0, 0.0

    def on_start(self, _: event.Event) -> None:
        with self.lock:
            if self.depth == 0:
                self.began = time.perf_counter()
            self.depth += 1

    def on_end(self, _: event.Event) -> None:
        with self.lock:
            self.depth -= 1
            if self.depth == 0:
                self.seconds += time.perf_counter() - self.began


class _CompileNotice(event.Listener):
    """Tells a person at a terminal why the first solve waits."""

    told = False

    def on_start(self, started: event.Event) -> None:
        if _is_ours(started) and not self.told and sys.stderr is not None and sys.stderr.isatty():
            self.told = True
            print(
                "qpsvm: compiling for this machine; later runs load it from a cache...",
                file=sys.stderr,
            )

    def on_end(self, _: event.Event) -> None:
        pass


class _FullCollectionsPaused(event.Listener):
    """Each would go through all the program's objects, and take a tenth of the compiling in all."""

    def __init__(self) -> None:
        self.thresholds: list[tuple[int, ...]] = []  # Numba compiles on one thread at a time

    def on_start(self, started: event.Event) -> None:
        if _is_ours(started):
            self.thresholds.append(gc.get_threshold())
            gc.set_threshold(*gc.get_threshold()[:2], 2**30)

    def on_end(self, ended: event.Event) -> None:
        if _is_ours(ended):
            gc.set_threshold(*self.thresholds.pop())


def _is_ours(compiling: event.Event) -> bool:
    return isinstance(getattr(compiling.data["dispatcher"], "_cache", None), CompileCache)


_timer = _CompileTimer()
event.register("numba:compiler_lock", _timer)
event.register("numba:compile", _CompileNotice())
event.register("numba:compile", _FullCollectionsPaused())


def clock() -> float:
    """Seconds on a clock that stands still while Numba compiles."""
    return (_timer.began if _timer.depth else time.perf_counter()) - _timer.seconds
