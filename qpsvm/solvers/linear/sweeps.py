"""The inner loop of coordinate descent."""

import math
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points, add_row, row_dot
from qpsvm.numerics.compiled import compiled, reordered


@reordered
def sweep(
    points: Points,
    order: Indices,
    problem: Any,
    point: Any,
    damping: Any,
    penalties: tuple[float, float, float],
    goal: float,
    budget: int,
    seed: Any,
) -> int:
    """Sweep in random order until no step violates by `goal`, and return the number of steps."""
    rows, target, squares, ridge, signs, lower, upper = problem
    c, w, offsets, misses = point
    b, epsilon, imbalance, overspent = offsets[0], offsets[1], misses[0], misses[1]
    penalty, following, budget_penalty = penalties
    curved, stiffening = ridge[0] > 0, following * penalty + budget_penalty
    count, steps, violation = len(order), 0, math.inf
    while violation > goal and steps < budget:
        for k in range(count - 1, 0, -1):
            seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            j = np.int64((seed[0] >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32))
            order[k], order[j] = order[j], order[k]
        steps, reach, violation, kept = steps + count, violation, 0.0, 0
        for k in range(count):
            i = order[k]
            own, sign = ridge[i] if curved else 0.0, signs[i] if budget_penalty else 0.0
            slope = target[i] - row_dot(points, rows[i], w) - own * c[i]
            slope -= following * (b + penalty * imbalance) + sign * (
                epsilon + budget_penalty * overspent
            )
            curvature = squares[i] + own + stiffening or 1e-100  # an empty row goes to its bound
            new = min(max(c[i] + slope / curvature, lower[i]), upper[i])
            if new != c[i]:
                add_row(points, rows[i], new - c[i], w)
                imbalance, overspent = imbalance + (new - c[i]), overspent + sign * (new - c[i])
                c[i], violation = new, max(violation, abs(slope))
            elif abs(slope) > reach:
                continue  # far from the margin: shrink it away
            order[kept] = i
            kept += 1
        count = kept
        b, epsilon = following * (b + penalty * imbalance), epsilon + budget_penalty * overspent
        _catch_up(w, *damping)
    offsets[0], offsets[1] = b, epsilon
    return steps


@compiled
def _catch_up(w: Floats, before: Floats, sums: Floats, columns: Indices, roots: Floats) -> None:
    """Book in `sums` how w has moved since `before` on the damped columns, and let w follow."""
    for k in range(len(columns)):
        sums[k] += (w[columns[k]] - before[k]) / roots[k]
        w[columns[k]] += roots[k] * (sums[k] - roots[k] * w[columns[k]])
        before[k] = w[columns[k]]
