"""A linear solver for few features: the augmented Lagrangian method with Newton steps.

Each round minimises over (w, b) the smooth function whose multipliers are

    c = clip(z, lower, upper),    z = c_before + sigma (target - X w - b),

and then raises sigma. Only rows with lower < z < upper enter its Hessian, I + sigma X'X, so late
rounds are cheap. Newton steps do not mind the units of the columns, and the zeros in c are exact.
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy.linalg import lapack

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import tiles
from qpsvm.kernels.points import Points, add_row
from qpsvm.numerics.compiled import compiled, internal, reordered
from qpsvm.numerics.threads import parallel_map, serial_blas
from qpsvm.problems.answers import Answer, Request, Skipped
from qpsvm.problems.problem import Problem
from qpsvm.solvers.dual import Dual, cache_size
from qpsvm.solvers.linear.state import LinearState

FEATURE_LIMIT = 3000
STEP_LIMIT = 100  # in one round
PATIENCE = 8  # rounds without progress that count as a stall


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    if problem.centred.X.shape[1] > FEATURE_LIMIT:
        raise Skipped(f"newton takes at most {FEATURE_LIMIT:,} features. Use coordinate or auto.")
    state = LinearState(dual := Dual(problem, request), "newton")
    sigma = min(dual.C.min(), 100 / max(state.squares.mean(), 1e-300))
    gap, reach, ray_size = state.measure(), math.inf, 0.0
    best, idle, refusals = math.inf, 0, 0
    while True:
        near, before = _nearest(state, reach), state.residual - state.b
        with serial_blas:
            steps = _minimise(state, near, sigma, 1e-2 * min(gap, 1))
            gap, last_gap = state.measure(), gap
        dual.steps += steps
        # Rows that were left out and now violate KKT show that the reach was too short.
        outside = state.distances < 0
        outside[near] = False
        missed = np.count_nonzero(outside)
        moved = 0.5 * math.sqrt(np.square(state.residual - state.b - before).mean())
        reach = max(moved, reach if missed > 0.2 * len(near) else min(reach, 3) / 5)
        # Past these limits, rounding in a residual would move a multiplier across its range.
        growing = sigma < 1e13 * np.abs(dual.c).max() and sigma * state.squares.max() < 1e32
        growing &= (not missed or gap < last_gap) and steps < STEP_LIMIT
        if growing:
            sigma *= min(30, max(2, 40 / max(steps, 1)))  # boldly after an easy round
        else:
            idle = idle + 1 if gap > 0.8 * best else 0
        best = min(best, gap)
        if state.is_done(gap) or request.out_of_time or idle > PATIENCE:
            yield state.answer("converged" if gap <= request.tol else "stalled")
            if idle > PATIENCE or (refusals := refusals + 1) == 4:
                return
            gap = state.tighten()
        elif problem.hard_margin and state.total > 1e3 * ray_size and _is_ray(state):
            ray_size = state.total
            yield state.answer("unbounded")
        elif request.every_iterate:
            yield state.answer("running")


def _nearest(state: LinearState, reach: float) -> Indices:
    """The variables within reach of the margin, and more if that leaves too few to pin w down."""
    near, least = np.flatnonzero(state.distances <= reach), 1000 + 5 * state.points.width
    if len(near) >= least:
        return near
    last = min(least, len(state.dual)) - 1
    return np.flatnonzero(state.distances <= np.partition(state.distances, last)[last])


def _is_ray(state: LinearState) -> bool:
    """Whether the multipliers have grown far beyond w, as they do when no separator exists."""
    uncancelled = (np.abs(state.dual.c) * np.sqrt(state.squares)).sum()
    return bool(np.square(state.v).sum() <= 1e-12 * uncancelled**2)


def _minimise(state: LinearState, near: Indices, sigma: float, enough: float) -> int:
    """One round on the variables `near`. Return the number of Newton steps.

    z follows the steps and is never made afresh, so that later steps repair earlier rounding.
    """
    dual = state.dual
    rows, lower, upper = dual.rows[near], dual.lower[near], dual.upper[near]
    z = dual.c[near] + sigma * (state.residual[near] - state.b)
    c, band = np.empty(len(near)), np.empty(len(near), np.intp)
    count = _clip(z, lower, upper, rows, c, band)
    imbalance = dual.c.sum() - dual.c[near].sum()
    settled, error = False, math.inf
    enough *= float(np.abs(c).sum() if state.value <= 0 else state.value)
    for steps in range(STEP_LIMIT + 1):
        state.assign(near, c)
        if state.careful:
            state.recombine()
        descent = np.append(state.v - state.w, imbalance + c.sum())
        error, last_error = float(descent[:-1] @ descent[:-1]) / 2 + abs(descent[-1]), error
        at_rounding = settled and error > last_error / 4
        if (steps and error <= enough) or at_rounding or dual.request.out_of_time:
            break
        step = _newton_step(state.points, band[:count], sigma, descent)
        decrease = float(descent @ step)
        if not 0 < decrease < math.inf:
            break
        shift = state.scores(rows, step[:-1]) + step[-1]
        length = _line_search(z, shift, lower, upper, sigma, decrease, float(step[:-1] @ step[:-1]))
        state.w += length * step[:-1]
        state.b += length * step[-1]
        z -= length * sigma * shift
        count, before = _clip(z, lower, upper, rows, c, band), count
        settled = count == before and length in (0, 1)
    state.assign(near, c)
    return steps


def _newton_step(points: Points, band: Indices, sigma: float, descent: Floats) -> Floats:
    """Solve (diag(1, ..., 1, 0) + sigma A'A) step = descent, where A is [X 1] on the band."""
    d = points.width
    H = sigma * _cross_products(points, band)
    diagonal = H.reshape(-1)[:: d + 2]
    diagonal[:d] += 1
    diagonal[d] = diagonal[d] or sigma
    sizes = np.sqrt(diagonal)
    factor, step, failed = lapack.dposv(H.T, descent, overwrite_a=True)
    if not failed and (factor.diagonal() / sizes).min() > 1e-6:
        return step
    # The identity is lost in sigma A'A, but not in its square root.
    R = np.diag(np.append(np.ones(d), 0.0))
    for part in tiles(len(band), 4096):
        stacked = np.vstack([math.sqrt(sigma) * _with_ones(points, band[part]), R])
        R = np.asarray(np.linalg.qr(stacked, "r"))
    return lapack.dpotrs(R, descent)[0]


def _cross_products(points: Points, band: Indices) -> Floats:
    """At least the lower triangle of A'A."""

    def product(part: slice) -> Floats:
        if points.sparse_width:
            return _sparse_cross_products(points, band[part])
        A = _with_ones(points, band[part])
        return A.T @ A

    if len(band) * points.entries_per_row**2 < 2e6:
        return product(slice(None))
    longest = max(
        4096, points.width**2 // 16
    )  # the pieces' results must stay small beside the data
    pieces = parallel_map(product, tiles(len(band), min(longest, len(band) // 2 + 1)))
    return reduce(np.add, pieces)


@compiled
def _with_ones(points: Points, rows: Indices) -> Floats:
    A = np.zeros((len(rows), points.dense.shape[1] + points.sparse_width + 1))
    for k in range(len(rows)):
        add_row(points, rows[k], 1.0, A[k])
        A[k, -1] = 1
    return A


@compiled
def _sparse_cross_products(points: Points, rows: Indices) -> Floats:
    d = points.sparse_width
    H = np.zeros((d + 1, d + 1))
    for i in rows:
        for p in range(points.starts[i], points.starts[i + 1]):
            k, value = points.indices[p], points.values[p]
            for q in range(points.starts[i], p + np.uint64(1)):
                H[k, points.indices[q]] += value * points.values[q]
            H[d, k] += value
    H[d, d] = len(rows)
    return H


@compiled
def _clip(z: Floats, lower: Floats, upper: Floats, rows: Indices, c: Floats, band: Indices) -> int:
    """Set c = clip(z), list in `band` the rows that it leaves free, and count them."""
    count = 0
    for k in range(len(z)):
        c[k], band[count] = min(max(z[k], lower[k]), upper[k]), rows[k]
        count += (lower[k] < z[k]) & (z[k] < upper[k])
    return count


@reordered
def _line_search(
    z: Floats,
    shift: Floats,
    lower: Floats,
    upper: Floats,
    sigma: float,
    decrease: float,
    square: float,
) -> float:
    """The root of the derivative along the step, which is piecewise linear and increasing."""
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(100):
        slope, curvature = length * square - decrease, square
        for k in range(len(z)):
            moved = z[k] - length * sigma * shift[k]
            slope += (
                _clipped(z[k], lower[k], upper[k]) - _clipped(moved, lower[k], upper[k])
            ) * shift[k]
            curvature += (
                sigma * shift[k] * shift[k] if (lower[k] < moved) & (moved < upper[k]) else 0.0
            )
        if abs(slope) <= 1e-3 * decrease:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / curvature
        if not low < length < high:
            length = 4 * low if math.isinf(high) else math.sqrt(low * high) if low else high / 16
    return low


@internal
def _clipped(value: float, lower: float, upper: float) -> float:
    value = value if value > lower else lower
    return value if value < upper else upper
