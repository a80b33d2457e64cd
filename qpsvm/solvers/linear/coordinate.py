"""A linear solver for many features: dual coordinate descent (Hsieh et al. 2008).

One coordinate cannot move alone under sum(c) = 0, so that constraint is kept by an augmented
Lagrangian, whose multiplier is the unpenalised intercept.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points, add_row, row_dot
from qpsvm.numerics.compiled import reordered
from qpsvm.numerics.threads import serial_blas
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.solvers.blocks.active_set import pivot
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.dual import Dual, cache_size, survey
from qpsvm.solvers.linear.damping import Damped, catch_up
from qpsvm.solvers.linear.state import LinearState

PENALTY = 0.005  # on sum(c)^2, as a share of the mean |x|^2
REDUCTION = 0.1  # of the violation, between looks at all the rows
SWEEPS = 8  # a round that needs this many is slow
BLOCK = 1500  # variables near the margin that can be solved for together
PATIENCE = 50  # rounds in which the gap must halve


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    state = LinearState(Dual(problem, request, merge=False), "coordinate")
    yield from _converge(state, damped := Damped(state))
    if len(damped.columns):  # a damped weight that lags too far behind makes the rounds circle
        yield from _converge(state, Damped(state, most=0))


def _converge(state: LinearState, damped: Damped) -> Iterator[Answer]:
    request = state.dual.request
    damped.rejoin()
    seed, slow = np.ones(1, np.uint64), False
    best, idle, refusals = math.inf, 0, 0
    while True:
        with serial_blas:
            gap = state.measure()
        best, idle = (gap, 0) if gap < best / 2 else (best, idle + 1)
        if state.is_done(gap) or idle > PATIENCE or request.out_of_time:
            yield state.answer("converged" if gap <= request.tol else "stalled")
            if idle > PATIENCE or (refusals := refusals + 1) == 4:
                return
            state.tighten()
            damped.rejoin()
        elif request.every_iterate:
            yield state.answer("running")
        slow = _solve_block(state, damped) if slow else _descend(state, damped, seed)


def _violations(state: LinearState) -> Floats:
    """By how much each variable breaks KKT. It is negative for one that is safely at a bound."""
    return np.where(state.distances == 0, np.abs(state.residual - state.b), -state.distances)


def _descend(state: LinearState, damped: Damped, seed: Any) -> bool:
    """Sweep over the variables near the margin, and say whether that was slow."""
    dual, violations = state.dual, _violations(state)
    worst = max(violations.max(), 0)
    near = np.flatnonzero(violations >= -worst / 2)
    # Sweeps over few variables are cheap beside a look at all, and over very many must be few.
    affordable = int(2e8 / (state.points.entries_per_row + 10))
    budget = min(max(SWEEPS * len(near), len(dual)), affordable)
    problem = dual.y * (1 + state.clearance), damped.squares, dual.lower, dual.upper
    w, sums, tally = damped.weights(), state.v[damped.columns], np.array([state.b, dual.c.sum()])
    damping = w[damped.columns], sums, damped.columns, damped.roots
    penalty, goal = PENALTY * damped.squares.mean() or 1.0, worst * REDUCTION
    steps = _sweeps(
        damped.points,
        dual.rows,
        near,
        *problem,
        dual.c,
        w,
        damping,
        tally,
        penalty,
        goal,
        budget,
        seed,
    )
    damped.adopt(w, sums)
    state.b, dual.steps = tally[0], dual.steps + steps
    return bool(steps >= budget and state.value > 0)


def _solve_block(state: LinearState, damped: Damped) -> bool:
    """Solve exactly for the variables near the margin or, if they are many, the worst of them.

    Single coordinates crawl where rows are nearly parallel, and this settles such rows together.
    """
    dual, violations = state.dual, _violations(state)
    worst = max(violations.max(), 0)
    block = np.flatnonzero(violations >= -worst / 2 - 0.01)
    if len(block) > BLOCK:
        block = block[np.argsort(-violations[block])[: BLOCK // 8]]
    c, lower, upper = dual.c[block], dual.lower[block], dual.upper[block]
    room, imbalance = np.minimum(c - lower, upper - c), dual.c.sum()
    if abs(imbalance) < room.sum():
        change = -imbalance * room / room.sum()
        K = damped.gram.block(dual.rows[block])
        residual, c = state.residual[block] - np.einsum("ij,j", K, change), c + change
        dual.steps += descend(K, residual, c, lower, upper, worst / 100, 10 * len(block))
        dual.steps += pivot(K, residual, c, lower, upper, state.clearance / 2)[0]
        sums = state.v[damped.columns]
        state.assign(block, c)
        damped.rejoin()
        state.w[damped.columns] += damped.roots**2 * (state.v[damped.columns] - sums)
        state.b = survey(residual, c, lower, upper)[2]
    return False


@reordered
def _sweeps(
    points: Points,
    rows: Indices,
    order: Indices,
    target: Floats,
    squares: Floats,
    lower: Floats,
    upper: Floats,
    c: Floats,
    w: Floats,
    damping: Any,
    tally: Floats,
    penalty: float,
    goal: float,
    budget: int,
    seed: Any,
) -> int:
    """Sweep in random order until no step violates by `goal`. `tally` holds b and sum(c)."""
    b, imbalance = tally[0], tally[1]
    count, steps, violation = len(order), 0, math.inf
    while violation > goal and steps < budget:
        for k in range(count - 1, 0, -1):
            seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            j = np.int64((seed[0] >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32))
            order[k], order[j] = order[j], order[k]
        steps, reach, violation, kept = steps + count, violation, 0.0, 0
        for k in range(count):
            i = order[k]
            slope = target[i] - row_dot(points, rows[i], w) - b - penalty * imbalance
            new = min(max(c[i] + slope / (squares[i] + penalty), lower[i]), upper[i])
            if new != c[i]:
                add_row(points, rows[i], new - c[i], w)
                imbalance += new - c[i]
                c[i], violation = new, max(violation, abs(slope))
            elif abs(slope) > reach:
                continue  # far from the margin: shrink it away
            order[kept] = i
            kept += 1
        count = kept
        b += penalty * imbalance
        catch_up(w, *damping)
    tally[0], tally[1] = b, imbalance
    return steps
