"""A linear solver for many features: dual coordinate descent (Hsieh et al. 2008).

One coordinate cannot move alone under a fixed sum, so the sums are kept by an augmented
Lagrangian, whose multipliers are the intercept and epsilon.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from qpsvm.numerics.threads import serial_blas
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.solvers.dual import Dual, cache_size, constant_answers
from qpsvm.solvers.linear.damping import Damped
from qpsvm.solvers.linear.near_margin import solve_near_margin
from qpsvm.solvers.linear.state import LinearState
from qpsvm.solvers.linear.sweeps import sweep

PENALTY = 0.005  # on the square of what a sum misses by, as a share of the mean |x|^2
REDUCTION = 0.1  # of the violation, between looks at all the rows
SWEEPS = 8  # a round that needs this many is slow
PATIENCE = 50  # rounds in which the gap must halve


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    yield from constant_answers(problem, "coordinate")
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
        if slow:
            solve_near_margin(state, damped)
        slow = not slow and _descend(state, damped, seed)


def _descend(state: LinearState, damped: Damped, seed: Any) -> bool:
    """Sweep over the variables near the margin, and say whether that was slow."""
    dual, violations = state.dual, state.violations()
    worst = max(violations.max(), 0)
    near = np.flatnonzero(violations >= -worst / 2)
    # Sweeps over few variables are cheap beside a look at all, and over very many must be few.
    affordable = int(2e8 / (state.points.entries_per_row + 10))
    budget = min(max(SWEEPS * len(near), len(dual)), affordable)
    target = dual.target + dual.signs * state.clearance
    w, sums = damped.weights(), state.v[damped.columns]
    penalty, looseness = PENALTY * damped.squares.mean() or 1.0, dual.terms.looseness
    offsets = np.array([state.b, state.epsilon])
    misses = np.array([dual.c.sum() - dual.total, state.misses()[1]])
    steps = sweep(
        damped.points,
        near,
        (dual.rows, target, damped.squares, dual.ridge, dual.signs, dual.lower, dual.upper),
        (dual.c, w, offsets, misses),
        (w[damped.columns], sums, damped.columns, damped.roots),
        # A penalty on b holds it back from following its sum, and with no intercept it stays 0.
        (penalty, 1 / (1 + penalty / looseness) if looseness else 0.0, penalty * bool(dual.budget)),
        worst * REDUCTION,
        budget,
        seed,
    )
    damped.adopt(w, sums)
    (state.b, state.epsilon), dual.steps = offsets, dual.steps + steps
    return bool(steps >= budget and dual.relative(1, state.value) < math.inf)
