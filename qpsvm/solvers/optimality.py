"""What the residuals say about a point: how far it is from KKT, and what gap that leaves.

A variable's residual is the slope of the dual in it. At the optimum it equals b on every free one.
"""

import math

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.numerics.compiled import compiled


@compiled
def survey(residual: Floats, c: Floats, lower: Floats, upper: Floats) -> tuple[float, float, float]:
    """The largest residual that may rise, the least that may fall, and an intercept.

    KKT holds when the first is at most the second. Their difference is the violation.
    """
    top, bottom, total, free = -math.inf, math.inf, 0.0, 0
    for i in range(len(c)):
        may_rise, may_fall = c[i] < upper[i], c[i] > lower[i]
        top = max(top, residual[i] if may_rise else -math.inf)
        bottom = min(bottom, residual[i] if may_fall else math.inf)
        total += residual[i] * (may_rise & may_fall)
        free += may_rise & may_fall
    if free:
        return top, bottom, total / free
    if math.isinf(top) or math.isinf(bottom):
        return top, bottom, bottom if math.isinf(top) else top
    return top, bottom, (top + bottom) / 2


def levels(
    residual: Floats, c: Floats, lower: Floats, upper: Floats, signs: Floats
) -> tuple[float, float]:
    """b and epsilon under a budget, where each sign's residuals have a level of their own."""
    above, below = (
        survey(residual, c, np.where(own, lower, c), np.where(own, upper, c))[2]
        for own in (signs > 0, signs < 0)
    )
    if math.isinf(above) or math.isinf(below):  # one sign is not there
        return min(above, below), 0.0
    return (above + below) / 2, (above - below) / 2


@compiled
def estimate_gap(
    residual: Floats, c: Floats, lower: Floats, upper: Floats, b: float, clearance: float
) -> float:
    """The verifier's sum over rows, from residuals that aim `clearance` past each bend."""
    gap = 0.0
    for i in range(len(c)):
        slope = residual[i] - b + (clearance if upper[i] == 0 else -clearance)
        if upper[i] - lower[i] < math.inf:
            gap += max(slope * (upper[i] - c[i]), slope * (lower[i] - c[i]))
    return gap


@compiled
def distances(residual: Floats, c: Floats, lower: Floats, upper: Floats, b: float) -> Floats:
    """By how much each variable at a bound satisfies KKT. It is 0 for a free one."""
    distance = np.empty(len(c))
    for i in range(len(c)):
        distance[i] = (b - residual[i]) * (
            np.float64(c[i] == lower[i]) - np.float64(c[i] == upper[i])
        )
    return distance
