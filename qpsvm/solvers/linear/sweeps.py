"""The inner loop of coordinate descent."""

import math
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points, add_row, row_dot
from qpsvm.numerics.compiled import inlined, internal, reordered
from qpsvm.numerics.prefetching import prefetch

# The columns of the table of variables. A line of it fills one line of the cache.
ROW, C, TARGET, RIDGE, SIGN, LOWER, UPPER, STEP = range(8)
AHEAD = 3  # steps by which a row is fetched before its use
FETCHED = 256  # entries of it. The processor finds the rest by itself.


@reordered
def sweep(
    points: Points,
    table: Floats,
    w: Floats,
    offsets: Floats,
    excesses: Floats,
    damping: Any,
    penalties: tuple[float, float, float],
    goal: float,
    most: int,
    seed: Any,
) -> int:
    """Sweep in random order until no step violates by `goal`, and return the number of steps."""
    b, epsilon, imbalance, overspent = offsets[0], offsets[1], excesses[0], excesses[1]
    penalty, following, budget_penalty = penalties
    order = np.empty(len(table), np.uint64)
    for k in range(len(table)):
        order[k] = k
    count, steps, violation = len(order), 0, math.inf
    while violation > goal and steps < most:
        _shuffle(order, count, seed)
        steps, reach, violation, kept = steps + count, violation, 0.0, np.uint64(0)
        for k in range(count):
            if k + 3 * AHEAD < count:
                prefetch(table, 8 * order[k + 3 * AHEAD])
                prefetch(points.starts, np.int64(table[order[k + 2 * AHEAD], ROW]))
                _prefetch_row(points, np.uint64(table[order[k + AHEAD], ROW]))
            i = order[k]
            row, c, sign = np.uint64(table[i, ROW]), table[i, C], table[i, SIGN]
            slope = table[i, TARGET] - table[i, RIDGE] * c - row_dot(points, row, w)
            slope -= following * (b + penalty * imbalance)
            slope -= sign * (epsilon + budget_penalty * overspent)
            new = min(max(c + slope * table[i, STEP], table[i, LOWER]), table[i, UPPER])
            order[kept] = i
            if new != c:
                add_row(points, row, new - c, w)
                imbalance, overspent = imbalance + (new - c), overspent + sign * (new - c)
                table[i, C], violation = new, max(violation, abs(slope))
            kept += np.uint64((new != c) | (abs(slope) <= reach))  # the rest are shrunk away
        count = int(np.int64(kept))
        b, epsilon = following * (b + penalty * imbalance), epsilon + budget_penalty * overspent
        _catch_up(w, *damping)
    offsets[0], offsets[1] = b, epsilon
    return steps


@inlined
def _prefetch_row(points: Points, i: int) -> None:
    width, start = points.dense.shape[1], np.int64(points.starts[i])
    for k in range(0, min(width, FETCHED), 8):
        prefetch(points.dense, np.int64(i) * width + k)
    for place in range(start, min(np.int64(points.starts[np.int64(i) + 1]), start + FETCHED), 16):
        prefetch(points.indices, place)
        prefetch(points.values, place)
        prefetch(points.values, place + 8)


@internal
def _shuffle(order: Indices, count: int, seed: Any) -> None:
    state = seed[0]
    for k in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = (state >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32)
        order[k], order[j] = order[j], order[k]
    seed[0] = state


@internal
def _catch_up(w: Floats, before: Floats, sums: Floats, columns: Indices, roots: Floats) -> None:
    """Book in `sums` how w has moved since `before` on the damped columns, and let w follow."""
    for k in range(len(columns)):
        sums[k] += (w[columns[k]] - before[k]) / roots[k]
        w[columns[k]] += roots[k] * (sums[k] - roots[k] * w[columns[k]])
        before[k] = w[columns[k]]
