"""A process in which a solver may hang or crash without harm to its caller."""

import ctypes
import multiprocessing
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any

import loky
import psutil

TICK = 0.05  # seconds between two looks at the process
SETUP_LIMIT = 900.0  # seconds that one call may spend starting, importing and compiling
IDLE_LIMIT = 30.0  # seconds after which an unused process gives its memory back
PR_SET_PDEATHSIG = 1
THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "RAYON")
THREAD_VARIABLES = (*(f"{pool}_NUM_THREADS" for pool in THREAD_POOLS), "VECLIB_MAXIMUM_THREADS")


class Hung(Exception):
    """The call outlasted its limit, and its process was killed."""


class Crashed(Exception):
    """The process died during the call."""


class Sandbox:
    """Runs one call at a time, in a process that is replaced when it is lost."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._paused: Any = None
        self._threads = 1
        self._abandoned = False

    def call(
        self, function: Callable[..., Any], *arguments: Any, limit: float, threads: int = 1
    ) -> Any:
        """`function(*arguments)`, which may spend `limit` seconds inside `on_the_clock`."""
        try:
            if threads != self._threads or not self._answers(limit):
                self._start(threads)
            return self._await(self._executor.submit(function, *arguments), limit)
        except loky.BrokenProcessPool as error:
            self.close()
            raise Crashed(_cause(error)) from error
        except Hung:
            self.close()
            raise

    def _answers(self, limit: float) -> bool:
        """Whether the process is alive. If it died while idle, the next call is not to blame."""
        try:
            return self._executor is not None and self._await(self._executor.submit(bool, 1), limit)
        except loky.BrokenProcessPool:
            return False

    def _start(self, threads: int) -> None:
        """Libraries read their number of threads as they load, so it takes a new process."""
        self.close()
        self._threads = threads
        # Dask's workers are daemons, which may not have children lest those outlive them.
        multiprocessing.current_process().daemon = False
        self._paused = loky.backend.get_context().Semaphore(1)
        self._executor = loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=IDLE_LIMIT,
            initializer=_settle_in,
            initargs=(self._paused, os.getpid()),
            env=dict.fromkeys(THREAD_VARIABLES, str(threads)),
        )

    def _await(self, future: Future[Any], limit: float) -> Any:
        # Counting ticks, unlike reading a clock, is not fooled when the machine sleeps.
        working = preparing = 0.0
        while not wait([future], TICK).done:
            if self._paused.acquire(False):
                self._paused.release()
                preparing += TICK
            else:
                working += TICK
            if working > limit or preparing > SETUP_LIMIT or self._abandoned:
                raise Hung
        return future.result()

    def abandon(self) -> None:
        """From another thread, end the call under way and any later one."""
        self._abandoned = True

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


def _cause(error: Exception) -> str:
    ending = re.search(r"exit codes.*?(\w+\(-?\d+\))", str(error), re.DOTALL)
    if ending is None:
        return " ".join(str(error).split())
    hint = " Most likely it ran out of memory." if ending[1].startswith("SIGKILL") else ""
    return f"Its process ended with {ending[1]}.{hint}"


# The rest runs inside the process.

_paused: Any = None  # a semaphore, above zero while the limit's clock stands still


@contextmanager
def on_the_clock() -> Iterator[None]:
    """Count this block, less any compiling in it, towards the call's limit."""
    _paused.acquire()
    try:
        yield
    finally:
        _paused.release()


def _settle_in(paused: Any, parent: int) -> None:
    global _paused
    _paused = paused
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.dup2(2, 1)  # a solver's chatter stays out of the caller's results
    _die_with(parent)

    from numba.core import event

    class PauseToCompile(event.Listener):
        def on_start(self, _: event.Event) -> None:
            paused.release()

        def on_end(self, _: event.Event) -> None:
            paused.acquire()

    event.register("numba:compiler_lock", PauseToCompile())


def _die_with(parent: int) -> None:
    if sys.platform == "linux":  # this works even while a solver holds the GIL
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
        return

    def follow() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
