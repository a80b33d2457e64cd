"""Ordinary threads around compiled functions that release the GIL.

Numba's own parallel layers abort under concurrent callers or after a fork; these do not.
"""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from qpsvm.numerics.costs import LEAST_PIECE, LONGEST_PIECE, SHARED_JOB, USUAL_PIECE
from qpsvm.numerics.lingering import linger

LINGERING, GRACE = 1500, 20  # microseconds

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """The threads that may be used here: `limit_threads`, else OMP_NUM_THREADS, else every core."""
    if limit := _limit.get():
        return limit
    # joblib and Dask set this variable in their workers, to share the cores out.
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(setting)) if setting.isdecimal() else _cores()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Use at most `count` threads inside the `with` block. None leaves the limit as it is."""
    if count is not None and not (isinstance(count, Integral) and count >= 1):
        raise ValueError(f"The number of threads must be a whole number from 1 up, not {count!r}.")
    token = _limit.set(int(count) if count else _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


class SharedContext:
    """A context on the process's state: the first thread in enters it, and the last out leaves."""

    def __init__(self, context: Callable[[], AbstractContextManager[Any]]) -> None:
        self.context, self.entered = context, ExitStack()
        self.lock, self.users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.entered.enter_context(self.context())
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.entered.close()


# For calls to scikit-learn, whose own `catch_warnings` blocks mix up the filters if they overlap.
warning_filters_kept = SharedContext(warnings.catch_warnings)


class _SerialBlas:
    """Holds BLAS to one thread, since its idle threads spin.

    A limit is lifted by the thread that set it: some libraries keep one for each thread, and for
    the others threadpoolctl heeds only that thread. So a library already at one is left alone.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.held: dict[int, list[ExitStack]] = {}  # by thread, innermost last

    def __enter__(self) -> None:
        libraries, limit = _blas().lib_controllers, ExitStack()
        with self.lock:
            counts = {each: count for each in libraries if (count := each.num_threads or 1) > 1}
            if counts:
                # Only the end of a `limit` block makes threadpoolctl heed other threads again.
                # Setting the counts through it as well would take twice as long.
                limit.enter_context(_no_library().limit())
            for library, count in counts.items():
                limit.callback(library.set_num_threads, count)
                library.set_num_threads(1)
            self.held.setdefault(threading.get_ident(), []).append(limit)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.held[threading.get_ident()].pop().close()

    def reset_in_child(self) -> None:
        self.lock = threading.Lock()
        for thread in self.held.keys() - {threading.get_ident()}:
            for limit in self.held.pop(thread):
                limit.close()


serial_blas = _SerialBlas()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)

    return ThreadpoolController().select(user_api="blas")


@cache
def _no_library() -> ThreadpoolController:
    return _blas().select(filepath=[])


class _Job:
    """One call of `parallel_map`, whose items any thread may take."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.function, self.items = function, items
        self.results: list[Any] = [None] * len(items)
        self.waiting = list(reversed(range(len(items))))
        self.finished = np.zeros(1, np.int64)  # only a hint of when to stop lingering
        self.helpers: list[threading.Lock] = []  # each is held while its helper works
        self.errors: list[BaseException] = []

    def work(self) -> None:
        token = _limit.set(1)
        try:
            while taken := _take(self.waiting):
                self.results[taken[0]] = self.function(self.items[taken[0]])
                self.finished[0] += 1
        finally:
            self.waiting.clear()  # after an error or Ctrl-C, the others stop at their next item
            _limit.reset(token)

    def help(self) -> None:
        with (busy := threading.Lock()):
            self.helpers.append(busy)
            try:
                self.work()
            except BaseException as error:
                self.errors.append(error)

    def wait(self) -> None:
        if self.finished[0] < len(self.items):
            linger(self.finished, len(self.items), LINGERING, GRACE // 2)
        for busy in self.helpers:
            busy.acquire()
        if self.errors:
            raise self.errors[0]


class _Crew:
    """Helpers that linger after a job, since a solver's next one usually follows at once."""

    def __init__(self) -> None:
        self.calls: list[_Job] = []  # a job once for each helper that it wants
        self.posted = np.zeros(1, np.int64)
        self.lingering: list[None] = []

    @cached_property
    def pool(self) -> futures.Executor:
        return futures.ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qpsvm")

    def call(self, job: _Job, count: int) -> None:
        self.calls += [job] * count
        self.posted[0] += 1
        try:
            for _ in range(len(self.calls) - len(self.lingering)):
                self.pool.submit(self._serve)
        except RuntimeError as error:  # pools close when the main script ends, but threads go on
            if "shutdown" not in str(error):
                raise

    def dismiss(self, job: _Job) -> None:
        with suppress(ValueError):
            while self.calls:
                self.calls.remove(job)

    def _serve(self) -> None:
        while taken := _take(self.calls):
            taken.pop().help()
            wanted = self.posted[0] + 1
            self.lingering.append(None)
            if not self.calls:
                linger(self.posted, wanted, LINGERING, GRACE)
            self.lingering.pop()


_crew = cache(_Crew)

if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_crew.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.reset_in_child)


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], uses_blas: bool = True
) -> list[Result]:
    """Map over threads, the caller's among them. Calls nested inside run on one thread."""
    threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    job = _Job(function, items)
    with serial_blas if uses_blas else nullcontext():  # it lasts until the last helper is done
        try:
            _crew().call(job, threads - 1)
            job.work()
        finally:
            _crew().dismiss(job)
        job.wait()
    return job.results


def _take(waiting: list[Item]) -> list[Item]:
    try:
        return [waiting.pop()]
    except IndexError:
        return []


def spans(length: int, nanoseconds: float, multiple: int = 1) -> list[slice]:
    """Cut range(length) into pieces for `parallel_map`, given the whole job's rough cost.

    A piece is long enough to repay waking a thread, and short enough to let Ctrl-C through.
    """
    if nanoseconds < SHARED_JOB:
        return [slice(0, length)]
    threads = thread_count()
    pieces = min(
        nanoseconds / LEAST_PIECE,
        threads * max(min(4, 1 + nanoseconds // USUAL_PIECE), nanoseconds // LONGEST_PIECE),
    )
    step = multiple * max(1, -int(-length // (pieces * multiple)))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
