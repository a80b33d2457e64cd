"""The threads that a solver is given, and the processor time that it takes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import limit_threads


@contextmanager
def threads_held(count: int | None) -> Iterator[None]:
    """`limit_threads`, and the same number for every BLAS and OpenMP library that is loaded."""
    if count is None:
        yield
        return
    with limit_threads(count), threadpool_limits(int(count)):
        yield


def processor_clock() -> float:
    """Seconds of work by all threads and finished child processes, less any compiling."""
    times, compiling = os.times(), time.perf_counter() - clock()
    return time.process_time() + times.children_user + times.children_system - compiling
