"""SMO with second-order selection (Fan, Chen and Lin 2005) on a Gram block held in memory."""

from typing import Any

import numpy as np
from numba.extending import overload

from qpsvm.common.arrays import Floats
from qpsvm.numerics.compiled import compiled
from qpsvm.solvers.blocks.step import Box, take_step

TURN = 16  # steps on one sign before the other has its turn


def ranked(value: float, index: int, mask: int) -> int:
    """An integer that sorts as max(value, 0) does, with `index` in the low bits of `mask`.

    An arg-max does not vectorise, but the max of these does. Compiled code only.
    """
    raise NotImplementedError


@overload(ranked)
def _ranked(value: Any, index: Any, mask: Any) -> Any:
    real, whole = (getattr(np, f"{kind}{value.bitwidth}") for kind in ("float", "int"))

    def implementation(value: Any, index: Any, mask: Any) -> Any:
        return whole((real(value).view(whole) & whole(~mask)) | index)

    return implementation


def descend(
    K: Floats, residual: Floats, box: Box, signs: Floats | None, goal: float, limit: int
) -> int:
    """Take steps until the violation is below `goal`, at most `limit`. Return their number.

    c and `residual` change in place. K and `residual` have one type, float32 or float64. With
    `signs`, the variables of each sign keep their own sum.
    """
    if signs is None:
        return int(descend_together(K, residual, *box, goal, limit))
    return int(take_turns(K, residual, *box, signs, goal, limit))


@compiled
def take_turns(
    K: Floats,
    residual: Floats,
    c: Floats,
    lower: Floats,
    upper: Floats,
    signs: Floats,
    goal: float,
    limit: int,
) -> int:
    """Descend on each sign in turn, while the other is held still."""
    low, high, sign = np.empty(len(c)), np.empty(len(c)), 1.0
    steps = idle_turns = 0
    while steps < limit and idle_turns < 2:
        for k in range(len(c)):
            low[k], high[k] = (lower[k], upper[k]) if signs[k] == sign else (c[k], c[k])
        taken = descend_together(K, residual, c, low, high, goal, min(TURN, limit - steps))
        steps, idle_turns, sign = steps + taken, 0 if taken else idle_turns + 1, -sign
    return steps


@compiled
def descend_together(
    K: Floats, residual: Floats, c: Floats, lower: Floats, upper: Floats, goal: float, limit: int
) -> int:
    """`descend` on one group."""
    size, real = len(c), K.dtype.type
    mask, zero, two, barred = 1, real(0), real(2), real(np.inf)
    while mask < size:
        mask = 2 * mask + 1
    diagonal, no_rise, no_fall = np.empty(size, real), np.empty(size, real), np.empty(size, real)
    order = np.empty(size, np.int32)  # narrow indices keep the vectors full
    i, largest = 0, zero
    for k in range(size):
        diagonal[k], order[k] = K[k, k], k
        largest = max(largest, abs(K[k, k]))
        no_rise[k] = zero if c[k] < upper[k] else barred
        no_fall[k] = zero if c[k] > lower[k] else barred
        if residual[k] - no_rise[k] > residual[i] - no_rise[i]:
            i = k
    noise = real(2.0**-21 if K.itemsize == 4 else 2.0**-50)
    flat = real(noise * noise * (largest or 1))  # keeps steps between equal rows finite
    for steps in range(limit):
        # i has the largest residual among those that may rise. Its partner j gains the most.
        top, own = residual[i] - no_rise[i], diagonal[i]
        least_curvature = noise * abs(own) + flat
        best = steepest = ranked(zero, 0, 0)
        for k in range(size):
            slope = top - residual[k] - no_fall[k]
            curvature = own + diagonal[k] - two * K[i, k]
            curvature = curvature if curvature > least_curvature else least_curvature
            best = max(best, ranked(slope * abs(slope) / curvature, order[k], mask))
        j, bottom = best & mask, residual[best & mask]
        if best <= mask:
            return steps
        if top - bottom < goal:  # only then can the violation be below it
            for k in range(size):
                steepest = max(steepest, ranked(top - residual[k] - no_fall[k], order[k], mask))
            if steepest <= mask or top - residual[steepest & mask] < goal:
                return steps
        curvature = max(own + diagonal[j] - two * K[i, j], least_curvature)
        amount = real(
            take_step(c, lower, upper, i, j, np.float64(top - residual[j]), np.float64(curvature))
        )
        for k in (i, int(j)):
            no_rise[k] = zero if c[k] < upper[k] else barred
            no_fall[k] = zero if c[k] > lower[k] else barred
        best = ranked(zero, j, mask)
        for k in range(size):
            residual[k] -= amount * (K[i, k] - K[j, k])
            best = max(best, ranked(residual[k] - no_rise[k] - bottom, order[k], mask))
        i = best & mask
        for k in range(size if best <= mask else 0):  # the step took them all below `bottom`
            if residual[k] - no_rise[k] > residual[i] - no_rise[i]:
                i = k
    return limit
