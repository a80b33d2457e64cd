"""Ordinary threads around compiled functions that release the GIL.

Numba's own parallel layers abort under concurrent callers or after a fork; these do not.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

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


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside, since its idle threads spin."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limits: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limits = _blas().limit(limits=1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limits.restore_original_limits()

    def reset_in_child(self) -> None:
        if self.users:
            self.limits.restore_original_limits()
        self.lock, self.users = threading.Lock(), 0


serial_blas = _SerialBlas()


def blas_for(operations: float) -> AbstractContextManager[None]:
    """A context for linear algebra, on one thread unless it is large and every core is ours."""
    return nullcontext() if operations > 5e9 and thread_count() >= _cores() else serial_blas


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qpsvm")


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

    helpers = [_pool().submit(work) for _ in range(threads - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def _take(waiting: list[int]) -> list[int]:
    try:
        return [waiting.pop()]
    except IndexError:
        return []


def spans(length: int, nanoseconds: float, multiple: int = 1) -> list[slice]:
    """Cut range(length) into pieces for `parallel_map`, given the whole job's rough cost.

    A piece is long enough to repay waking a thread, and short enough to let Ctrl-C through.
    """
    if nanoseconds < 3e5:
        return [slice(0, length)]
    threads = thread_count()
    pieces = min(
        nanoseconds / 7e4, threads * max(min(4, 1 + nanoseconds // 2e6), nanoseconds // 5e7)
    )
    step = multiple * max(1, -int(-length // (pieces * multiple)))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
