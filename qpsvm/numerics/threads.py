"""Ordinary threads around compiled functions that release the GIL.

Numba's own parallel layers abort under concurrent callers or after a fork; these do not.
"""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from qpsvm.numerics.costs import LEAST_PIECE, LONGEST_PIECE, SHARED_JOB, USUAL_PIECE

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


def blas_for(operations: float) -> AbstractContextManager[None]:
    """A context for linear algebra, on one thread unless it is large and every core is ours."""
    return nullcontext() if operations > 5e9 and thread_count() >= _cores() else serial_blas


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)

    return ThreadpoolController().select(user_api="blas")


@cache
def _no_library() -> ThreadpoolController:
    return _blas().select(filepath=[])


@cache
def _pool() -> futures.Executor:
    return futures.ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qpsvm")


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.reset_in_child)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over threads, the caller's among them. Calls nested inside run on one thread."""
    threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(reversed(range(len(items))))

    def work() -> None:
        try:
            with limit_threads(1):
                while taken := _take(waiting):
                    results[taken[0]] = function(items[taken[0]])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop at their next item

    with serial_blas:  # here, so that it lasts until the last helper is done
        helpers = _start_helpers(work, threads - 1)
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def _start_helpers(work: Callable[[], None], count: int) -> list[futures.Future[None]]:
    helpers = []
    try:
        for _ in range(count):
            helpers.append(_pool().submit(work))
    except RuntimeError as error:  # pools close when the main script ends, but its threads go on
        if "shutdown" not in str(error):
            raise
    return helpers


def _take(waiting: list[int]) -> list[int]:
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
