"""Waiting a moment without sleeping, since waking a thread takes as long as a small job does."""

import math
import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from qpsvm.common.arrays import Indices
from qpsvm.numerics.compiled import compiled

ROOTS = 100  # in a chain, they take about a microsecond and leave the core to its other thread

_intrinsic: Any = intrinsic  # what it returns is called without the first argument


@_intrinsic
def _look(_: Any, counter: Any) -> Any:
    """counter[0], read afresh each time."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.load_atomic(address, "monotonic", 8)

    return types.int64(counter), emit


@_intrinsic
def _give_way(_: Any) -> Any:
    """Let a thread that is waiting for this core have it."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        if os.name == "posix":
            kind = ir.FunctionType(ir.IntType(32), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])
        return context.get_dummy_value()

    return types.void(), emit


@compiled
def linger(counter: Indices, wanted: int, microseconds: int, grace: int) -> float:
    """Return `grace` microseconds after counter[0] has reached `wanted`, or else give up.

    The grace lets the thread that counted release the GIL, so that this one need not sleep on it.
    """
    idling = float(wanted)
    while microseconds > 0:
        for _ in range(ROOTS):
            idling = math.sqrt(idling + 1)
        _give_way()
        microseconds -= 1
        if _look(counter) >= wanted:
            microseconds = min(microseconds, grace)
    return idling
