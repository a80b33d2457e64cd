"""An active-set method on a Gram block: Newton steps on the free rows, one row in or out at a time.

It ends on the exact optimum, and ill conditioning, which stalls SMO, does not slow it.
"""

import math

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.numerics.compiled import compiled, internal, reordered
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.blocks.step import Box

WORK = 5e8  # operations in one call, so that Ctrl-C and the deadline are seen soon


def pivot(
    K: Floats, residual: Floats, box: Box, signs: Floats | None, goal: float
) -> tuple[int, bool]:
    """Improve c and `residual` in place. Return the steps taken, and whether it has finished.

    With `signs`, the variables of each sign are a group that keeps its own sum.
    """
    group = np.zeros(len(box[0]), np.intp) if signs is None else (signs < 0).astype(np.intp)
    steps = pivot_in_groups(K, residual, *box, group, goal)
    return abs(steps), steps >= 0


def pivot_uphill(
    K: Floats, residual: Floats, box: Box, signs: Floats | None, goal: float
) -> tuple[int, bool]:
    """`pivot` for a K that may be indefinite. It is undone if it loses ground, and SMO goes on."""
    c, before = box[0].copy(), residual.copy()
    pivots = pivot(K, residual, box, signs, goal)[0]
    with np.errstate(all="ignore"):
        gain = (box[0] - c) @ (residual - residual.mean() + before - before.mean())
    if not gain >= -goal * np.abs(c).sum():
        box[0][:], residual[:] = c, before
    return pivots + descend(K, residual, box, signs, 10 * goal, 100 * len(c)), True


@internal
def _regularise(K: Floats, shift: Floats, ridge: Floats) -> None:
    """Make K - shift - shift' + ridge positive definite. K may have spare rows and columns.

    Seen from the point `origin`, a kernel that is semidefinite on sum(c) = 0 is so everywhere.
    """
    size, origin, total, least, most = len(shift), 0, 0.0, math.inf, 0.0
    for i in range(size):
        origin = i if K[i, i] < K[origin, origin] else origin
    own = np.float64(K[origin, origin])
    for i in range(size):
        distance = K[i, i] + own - 2.0 * K[origin, i]
        ridge[i] = abs(K[i, i]) + abs(distance)
        total, least, most = total + distance, min(least, ridge[i]), max(most, ridge[i])
    floor = most * 1e-30 if most * 1e-30 else 1.0
    lift = max(total / size, 1e-8 * (least + floor))
    for i in range(size):
        shift[i] = K[origin, i] - (own + lift) / 2
        ridge[i] = 8 * ROUNDOFF * math.sqrt(size) * (ridge[i] + floor + lift)  # over K's rounding


@compiled
def pivot_in_groups(
    K: Floats,
    residual: Floats,
    c: Floats,
    lower: Floats,
    upper: Floats,
    group: Indices,
    goal: float,
) -> int:
    """`pivot` for compiled callers. The steps are negative if it has not finished."""
    size, count, work, repeats = len(c), np.intp(0), 0.0, 0
    L, free, work_space = np.empty((size, size)), np.empty(size, np.int64), np.empty((5, size))
    step, scratch, shift, ridge = work_space[0], work_space[1], work_space[3], work_space[4]
    b = np.empty(2)
    _regularise(K, shift, ridge)
    for i in range(size):
        if lower[i] < c[i] < upper[i]:
            count = _admit(K, shift, ridge, L, free, count, i)
    for steps in range(1, 50 * size):
        work += count * (size + 4 * count)
        if work > WORK:
            return -steps
        if count:
            _newton_step(L, free, count, group, residual, b, work_space)
            length, blocker = 1.0, np.intp(-1)
            for k in range(count):
                room = (upper[free[k]] if step[k] > 0 else lower[free[k]]) - c[free[k]]
                if abs(room) < length * abs(step[k]):
                    length, blocker = room / step[k], np.intp(k)
            for k in range(count):
                i, change = free[k], length * step[k]
                if k == blocker:
                    c[i] = upper[i] if step[k] > 0 else lower[i]
                else:
                    c[i] = min(max(c[i] + change, lower[i]), upper[i])
                for j in range(size):
                    residual[j] -= change * K[i, j]
            if blocker >= 0:
                count = _dismiss(L, free, count, blocker, step, scratch)
                continue
        _levels(free, count, group, residual, b)
        spread = 0.0
        for k in range(count):
            spread = max(spread, abs(residual[free[k]] - b[group[free[k]]]))
        worst, violation = np.intp(-1), max(goal, 2 * spread)
        for i in range(size):
            level = b[group[i]]
            wish = residual[i] - level if c[i] == lower[i] else level - residual[i]
            wish = math.inf if math.isnan(level) else wish  # a group needs one row for its level
            if wish > violation and (c[i] == lower[i] or c[i] == upper[i]):
                worst, violation = np.intp(i), wish
        if worst >= 0:
            count, repeats = _admit(K, shift, ridge, L, free, count, worst), 0
        elif spread <= goal or repeats == 5:
            return steps
        else:  # the ridge damped the step, so repeat it
            repeats += 1
    return 50 * size


@internal
def _levels(free: Indices, count: int, group: Indices, residual: Floats, b: Floats) -> None:
    """Set b to the residual of each group's first free row, or NaN if it has none."""
    b[0] = b[1] = math.nan
    for k in range(count - 1, -1, -1):
        b[group[free[k]]] = residual[free[k]]


@internal
def _newton_step(
    L: Floats, free: Indices, count: int, group: Indices, residual: Floats, b: Floats, work: Floats
) -> None:
    """Solve L L' work[0] = residual - b on the free rows, with the b that keep each group's sum."""
    step = work[0]
    _levels(free, count, group, residual, b)
    for k in range(count):
        own = group[free[k]]
        step[k], work[1, k], work[2, k] = residual[free[k]] - b[own], 1.0, own
    _forward(L, count, step)
    _forward(L, count, work[1])
    _take_out(step, work[1], count)
    if not math.isnan(b[0] + b[1]):
        _forward(L, count, work[2])
        _take_out(work[2], work[1], count)
        _take_out(step, work[2], count)
    for k in range(count - 1, -1, -1):
        step[k] /= L[k, k]
        for j in range(k):
            step[j] -= step[k] * L[k, j]
    for own in range(2):  # put what rounding did to the sum on the largest step
        total, largest = 0.0, -1
        for k in range(count):
            if group[free[k]] == own:
                total += step[k]
                largest = k if largest < 0 or abs(step[k]) > abs(step[largest]) else largest
        if largest >= 0:
            step[largest] -= total


@compiled
def _take_out(x: Floats, direction: Floats, count: int) -> None:
    """Make x orthogonal to the direction."""
    across = square = 0.0
    for k in range(count):
        across, square = across + x[k] * direction[k], square + direction[k] * direction[k]
    for k in range(count):
        x[k] -= across / square * direction[k]


@reordered
def _forward(L: Floats, count: int, x: Floats) -> None:
    for k in range(count):
        total = 0.0
        for j in range(k):
            total += L[k, j] * x[j]
        x[k] = (x[k] - total) / L[k, k]


@internal
def _admit(
    K: Floats, shift: Floats, ridge: Floats, L: Floats, free: Indices, count: int, i: int
) -> int:
    """Append row i to the Cholesky factor."""
    free[count], line = i, L[count]
    for k in range(count + 1):
        line[k] = K[i, free[k]] - shift[i] - shift[free[k]]
    _forward(L, count, line)
    left = line[count]
    for k in range(count):
        left -= line[k] * line[k]
    line[count] = math.sqrt(abs(left) + ridge[i])
    return count + 1


@internal
def _dismiss(
    L: Floats, free: Indices, count: int, place: int, cosines: Floats, sines: Floats
) -> int:
    """Take a row out of the Cholesky factor, and rotate the rest back to a triangle."""
    for k in range(place, count - 1):
        free[k] = free[k + 1]
        for j in range(place):
            L[k, j] = L[k + 1, j]
        carried = L[k + 1, place]
        for j in range(place, k):
            L[k, j] = cosines[j] * carried + sines[j] * L[k + 1, j + 1]
            carried = cosines[j] * L[k + 1, j + 1] - sines[j] * carried
        L[k, k] = math.hypot(carried, L[k + 1, k + 1])
        cosines[k], sines[k] = carried / L[k, k], L[k + 1, k + 1] / L[k, k]
    return count - 1
