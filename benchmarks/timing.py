"""The one rule by which everything is timed."""

import gc
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from numba.core import event

Result = TypeVar("Result")

REPEATS = 3
SHORT = 2.0  # seconds; a longer run is not repeated
SETTLE = 0.25  # seconds; idle BLAS, OpenMP and TBB threads spin for up to 0.2


def timed(call: Callable[[], Result], number: int = 1) -> tuple[float, Result]:
    """The seconds that a call takes, and its result. A run is the mean of `number` calls."""
    return best(partial(once, call, number), SHORT / number)


def best(run: Callable[[], tuple[float, Result]], short: float = SHORT) -> tuple[float, Result]:
    """The least seconds that a run reports, and its result."""
    gc.collect()
    time.sleep(SETTLE)
    with event.install_recorder("numba:compiler_lock") as compiling:
        seconds, result = run()
    if compiling.buffer:  # it compiled or loaded code, so that run was the warm-up
        seconds, result = run()
    if seconds < short:
        seconds = min(seconds, *(run()[0] for _ in range(REPEATS - 1)))
    return seconds, result


def once(call: Callable[[], Result], number: int = 1) -> tuple[float, Result]:
    began = time.perf_counter()
    for _ in range(number):
        result = call()
    return (time.perf_counter() - began) / number, result
