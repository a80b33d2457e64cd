"""Choosing the variables that the inner level of SMO works on."""

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics.compiled import compiled

GRADES = 256  # violations are ranked this finely, which takes one pass where sorting takes many
# The very worst violators crowd together, and most would be moved back. So all past this share of
# the worst count as equals.
SEVERE = 0.2


@compiled
def choose(
    residual: Floats,
    c: Floats,
    lower: Floats,
    upper: Floats,
    top: float,
    bottom: float,
    b: float,
    last: Indices,
    size: int,
) -> Indices:
    """The variables that the last round left free, then the worst violators on either side."""
    top, bottom = b + SEVERE * (top - b), b + SEVERE * (bottom - b)
    grade, counts = np.zeros(len(c), np.int64), np.zeros(2 * GRADES + 1, np.int64)
    scale = (GRADES - 1) / (top - bottom)
    for i in range(len(c)):
        # Grades from 1 are of variables that should rise, and from GRADES + 1 that should fall.
        rise = (residual[i] - bottom) * scale if c[i] < upper[i] else 0.0
        fall = (top - residual[i]) * scale if c[i] > lower[i] else 0.0
        worst = min(max(rise, fall, 0.0), GRADES - 1.0)
        grade[i] = 1 + int(worst) + GRADES * (fall > rise) if worst > 0 else 0
    chosen, count = np.zeros(size, np.int64), 0
    for i in last[::-1]:  # the newest first
        if lower[i] < c[i] < upper[i] and 2 * count < size:
            chosen[count], grade[i] = i, 0
            count += 1
    for i in range(len(c)):
        counts[grade[i]] += 1
    quota = np.zeros(len(counts), np.int64)
    for side in range(2):
        room = (size - count) // 2
        for k in range((side + 1) * GRADES, side * GRADES, -1):
            quota[k] = min(room, counts[k])
            room -= quota[k]
    credit = np.zeros(len(counts), np.int64)
    for i in range(len(c)):
        k = grade[i]
        if quota[k]:  # of a grade that only partly fits, take evenly spaced members
            credit[k] += quota[k]
            if credit[k] >= counts[k]:
                credit[k] -= counts[k]
                chosen[count] = i
                count += 1
    return chosen[:count]
