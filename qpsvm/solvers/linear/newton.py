"""A linear solver for few features: the augmented Lagrangian method with Newton steps.

Each round minimises over (w, b, epsilon) the smooth function whose multipliers are

    c = clip(z, lower, upper),    z = c_before + sigma (target - X w - b - signs epsilon),

and then raises sigma. Only rows with lower < z < upper enter its Hessian, I + sigma X'X, so late
rounds are cheap. Newton steps do not mind the units of the columns, and the zeros in c are exact.
A ridge lowers a variable's own sigma to sigma / (1 + sigma ridge).
"""

import math
from collections.abc import Iterator

import numpy as np

from qpsvm.common.arrays import Indices
from qpsvm.numerics.threads import serial_blas
from qpsvm.problems.answers import Answer, Request, Skipped
from qpsvm.problems.problem import Problem
from qpsvm.solvers.dual import Dual, cache_size, constant_answers
from qpsvm.solvers.linear.newton_steps import Band, clip, line_search, newton_step
from qpsvm.solvers.linear.state import LinearState

FEATURE_LIMIT = 3000
STEP_LIMIT = 100  # in one round
PATIENCE = 8  # rounds without progress that count as a stall


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    if problem.centred.X.shape[1] > FEATURE_LIMIT:
        raise Skipped(f"newton takes at most {FEATURE_LIMIT:,} features. Use coordinate or auto.")
    yield from constant_answers(problem, "newton")
    state = LinearState(dual := Dual(problem, request), "newton")
    sigma = min((dual.upper - dual.lower).min(), 100 / (state.squares.mean() or 1))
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
        growing = (
            sigma * state.margin < 1e13 * np.abs(dual.c).max()
            and sigma * (state.squares.max() or 1) < 1e32
        )
        growing &= (not missed or gap < last_gap) and steps < STEP_LIMIT
        if growing:
            sigma *= min(30, max(2, 40 / max(steps, 1)))  # boldly after an easy round
        else:
            idle = 0 if gap < 0.8 * best else idle + 1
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
    dual, looseness = state.dual, state.dual.terms.looseness
    rows, lower, upper, d = dual.rows[near], dual.lower[near], dual.upper[near], len(state.w)
    sigmas = (
        sigma / (1 + sigma * dual.ridge[near]) if dual.terms.squared else np.full(len(near), sigma)
    )
    signs = dual.signs[near] if dual.budget else np.zeros(len(near))
    curvature = 1 / looseness if looseness else 0.0
    z = dual.c[near] + sigmas * (state.residual[near] - state.b)
    every = Band(rows, sigmas, float(looseness > 0), signs)
    c, free = np.empty(len(near)), Band(rows.copy(), sigmas.copy(), every.one, signs.copy())
    sums = clip(dual.c[near], lower, upper, every, c, free)[1:]
    others = state.misses() - sums + [state.b * curvature, 0]  # what the other variables add
    count, *sums = clip(z, lower, upper, every, c, free)
    settled, error = False, math.inf
    enough *= (
        abs(state.value) if dual.relative(1, state.value) < math.inf else float(np.abs(c).sum())
    )
    for steps in range(STEP_LIMIT + 1):
        state.assign(near, c)
        if state.careful:
            state.recombine()
        misses = others + sums - [state.b * curvature, 0]
        descent = np.concatenate([state.v - state.w, misses])
        error, last_error = float(descent[:d] @ descent[:d] / 2 + np.abs(misses).sum()), error
        at_rounding = settled and error > last_error / 4
        if (steps and error <= enough) or at_rounding or dual.request.out_of_time:
            break
        step = newton_step(state.points, free.part(slice(count)), sigma, curvature, descent)
        decrease = float(descent @ step)
        if not 0 < decrease < math.inf:
            break
        shift = state.scores(rows, step[:d]) + (
            step[d] + signs * step[d + 1] if dual.budget else step[d]
        )
        square = float(step[:d] @ step[:d] + curvature * step[d] ** 2)
        length = line_search(z, shift, lower, upper, sigmas, decrease, square)
        state.w += length * step[:d]
        state.b, state.epsilon = state.b + length * step[d], state.epsilon + length * step[d + 1]
        before, (count, *sums) = count, clip(z, lower, upper, every, c, free)
        settled = count == before and length in (0, 1)
    state.assign(near, c)
    return steps
