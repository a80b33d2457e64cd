"""All the rounds of `newton` in compiled code, for few features and an intercept that is not free.

There, the Python around a step would take longer than the step. The variables are those of a
table of `sweeps.py`, and the model is x = (w, b, 0).
"""

import math

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points, add_row, row_dot
from qpsvm.numerics.compiled import reordered, reordered_inner
from qpsvm.solvers.linear.lagrangian import FLAT, Clipped, derivatives, follow, next_trial
from qpsvm.solvers.linear.newton import ACCURACY, STEP_LIMIT, growth
from qpsvm.solvers.linear.passes import fill_scores
from qpsvm.solvers.linear.products import LEAST_TILE, Band, add_sparse_products, roots
from qpsvm.solvers.linear.sweeps import LOWER, RIDGE, ROW, TARGET, UPPER, C

ROUNDS = 30
REACH = 0.5  # variables sit a round out if this many usual moves would not bring them to the margin


@reordered
def minimise(
    points: Points,
    table: Floats,
    x: Floats,
    looseness: float,
    sigma: float,
    goal: float,
    most: int,
    by_entries: bool,
) -> int:
    """Improve x and the table's c in place by at most so many steps, and return their number.

    `by_entries` says whether to multiply rows as sparse. Raises LinAlgError if digits run out.
    """
    n, one, steps, last_gap, reach = len(table), 1.0 if looseness else 0.0, 0, math.inf, math.inf
    lines, places, flags = np.zeros((8, n)), np.empty((4, n), np.int64), np.empty((2, n), np.bool_)
    slopes, v = lines[7], np.empty(len(x))
    for turn in range(ROUNDS):
        gap, value, moved = _look(points, table, x, looseness, v, slopes)
        if gap <= goal * value or steps >= most or last_gap < gap < 1e-9 * value:
            break
        if turn:
            reach = max(REACH * moved, min(reach, 3.0) / 5) * (1 if gap < last_gap else 4)
        count, last_gap = 0, gap
        for i in range(n):
            c, low, high = table[i, C], table[i, LOWER], table[i, UPPER]
            if not ((c == low and slopes[i] < -reach) or (c == high and slopes[i] > reach)):
                own = sigma / (1 + sigma * table[i, RIDGE])
                places[0, count], places[1, count], flags[1, count] = i, table[i, ROW], False
                lines[0, count], lines[1, count] = own, c + own * slopes[i]
                lines[3, count], lines[4, count], lines[5, count] = low, high, c
                count, v[-2] = count + 1, v[-2] - one * c
        band = Band(places[1, :count], lines[0, :count], one, lines[6, :count])
        z, shift, c_near = lines[1, :count], lines[2, :count], lines[5, :count]
        at = Clipped(z, shift, lines[3, :count], lines[4, :count], c_near, flags[0, :count])
        enough = max(ACCURACY * min(gap, value), goal * value / 10, 0.0)
        limit, loose = min(STEP_LIMIT, most - steps), looseness or 1.0
        taken = _round(points, band, at, flags[1], x, v, loose, enough, limit, by_entries)
        for k in range(count):
            table[places[0, k], C] = c_near[k]
        steps, sigma = steps + taken, sigma * growth(taken)
    return steps


@reordered_inner
def _look(
    points: Points, table: Floats, x: Floats, looseness: float, v: Floats, slopes: Floats
) -> tuple[float, float, float]:
    """Make v = (X'c, sum(c)) and the dual's slopes. Return the gap, its value, and their move."""
    for j in range(len(v)):
        v[j] = 0
    gap = value = moved = total = 0.0
    for i in range(len(table)):
        row, c, ridge = np.uint64(table[i, ROW]), table[i, C], table[i, RIDGE]
        slope = table[i, TARGET] - ridge * c - row_dot(points, row, x) - x[-2]
        low, high = table[i, LOWER] - c, table[i, UPPER] - c
        step = min(max(slope / ridge, low), high) if ridge else high if slope > 0 else low
        gap += step * (slope - ridge * step / 2)
        moved, slopes[i] = moved + (slope - slopes[i]) * (slope - slopes[i]), slope
        if c:
            add_row(points, row, c, v)
            value, total = value + c * (table[i, TARGET] - ridge * c / 2), total + c
    for j in range(len(v) - 2):
        gap, value = gap + (x[j] - v[j]) * (x[j] - v[j]) / 2, value - v[j] * v[j] / 2
    if looseness:
        v[-2], miss = total, total - x[-2] / looseness
        gap, value = gap + looseness * miss * miss / 2, value - looseness * total * total / 2
    return gap, value, math.sqrt(moved / len(table))


@reordered
def _round(
    points: Points,
    band: Band,
    at: Clipped,
    held: Floats,
    x: Floats,
    v: Floats,
    looseness: float,
    enough: float,
    limit: int,
    by_entries: bool,
) -> int:
    """Take Newton steps until `enough` is left of the objective. v lacks the band's sum of c."""
    size, count, length = len(x), len(band.rows), 0.0
    H, descent, step = np.zeros((size, size)), np.zeros(size), np.empty(size)
    some = Band(np.empty(count, np.int64), np.empty(count), band.one, band.signs)
    for j in range(size):
        H[j, j] = 1 / looseness if j == size - 2 else 1.0
    for steps in range(limit + 1):
        found = follow(points, band, at, length, np.int64(0), count)
        descent[-2] = v[-2] + found[size - 2] - x[-2] / looseness
        error = looseness * descent[-2] * descent[-2] / 2
        for j in range(size - 2):
            v[j] += found[j]
            descent[j] = v[j] - x[j]
            error += descent[j] * descent[j] / 2
        if steps == limit or (steps and error <= enough):
            return steps
        changes = 0
        for sign in (1.0, -1.0):
            changed = _gather(band, at.free, held, sign > 0, some.rows, some.sigmas)
            if by_entries:
                add_sparse_products(points, some, sign, np.int64(0), changed, H)
            for top in range(0, 0 if by_entries else changed, LEAST_TILE):
                A = roots(points, some, top, min(top + LEAST_TILE, changed))
                _add(np.dot(A.T, A), sign, H)
            changes += changed
        if steps and not changes and length == 1:
            return steps
        _solve(np.linalg.cholesky(H), descent, step)
        decrease, square = descent[-2] * step[-2], step[-2] * step[-2] / looseness
        for j in range(size - 2):
            decrease, square = decrease + descent[j] * step[j], square + step[j] * step[j]
        if not 0 < decrease < math.inf:
            return steps
        fill_scores(points, band.rows, step, step[-2], at.shift)
        low, high, length = 0.0, math.inf, 1.0
        for _ in range(100):
            added = derivatives(band.sigmas, at, length, np.int64(0), count)
            slope = added[0] + length * square - decrease
            if abs(slope) <= FLAT * decrease:
                break
            length, low, high = next_trial(length, slope, added[1] + square, low, high)
        for j in range(size):
            x[j] += length * step[j]
    return limit


@reordered_inner
def _gather(band: Band, free: Floats, held: Floats, to: bool, rows: Indices, sigmas: Floats) -> int:
    """List the variables that have become free, or have ceased to be, and return their number."""
    count = 0
    for k in range(len(free)):
        if free[k] != held[k] and free[k] == to:
            rows[count], sigmas[count], held[k] = band.rows[k], band.sigmas[k], to
            count += 1
    return count


@reordered_inner
def _add(products: Floats, sign: float, H: Floats) -> None:
    for j in range(len(H)):
        for k in range(j + 1):
            H[j, k] += sign * products[j, k]


@reordered_inner
def _solve(L: Floats, side: Floats, x: Floats) -> None:
    """L L' x = side."""
    for k in range(len(x)):
        total = 0.0
        for j in range(k):
            total += L[k, j] * x[j]
        x[k] = (side[k] - total) / L[k, k]
    for k in range(len(x) - 1, -1, -1):
        x[k] = own = x[k] / L[k, k]
        for j in range(k):
            x[j] -= own * L[k, j]
