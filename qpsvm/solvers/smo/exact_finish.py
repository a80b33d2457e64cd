"""Solving a dual to the last digit, when its whole Gram matrix is small."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import norm

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.row_sums import combine_rows
from qpsvm.numerics import costs
from qpsvm.numerics.summation import accurate_sum
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.answers import Answer, OutOfTime
from qpsvm.problems.status import Status
from qpsvm.problems.sums import can_extend, kernel_errors, kernel_sums
from qpsvm.solvers.dual import SMALL
from qpsvm.solvers.linear.state import rounding_of_margins
from qpsvm.solvers.optimality import survey
from qpsvm.solvers.smo.paired import Paired

SETTINGS: dict[str, Any] = {"solver": "smo", "finish": "active set"}
PIVOTS_FROM = 20  # iterations. Under a lower `max_iter`, SMO has them all.


def solve_whole(dual: Paired) -> Iterator[Answer]:
    """SMO to come near, the active-set method to finish, then refinement if that falls short."""
    try:
        dual.request.reserve(len(dual) ** 2 * dual.gram.nanoseconds / thread_count())
        K, c = dual.gram.block(), dual.c
        residual = dual.target - np.einsum("ij,j", K, c) if c.any() else dual.target.copy()
        yield from _come_near(dual, K, residual)
        if dual.request.effort.exhausted:
            yield _answer(dual, residual, "stalled")
        yield from _finish(dual, K, residual)
    except OutOfTime:
        yield replace(dual.answer(0.0, "stalled", **SETTINGS), b=None, claim=Status.time_limit)


def _come_near(dual: Paired, K: Floats, residual: Floats) -> Iterator[Answer]:
    box, signs = (dual.c, dual.lower, dual.upper), dual.group_signs(slice(None))
    budget, every_iterate = 30 * min(len(dual), SMALL), dual.request.every_iterate
    if dual.request.effort.left >= PIVOTS_FROM and dual.steps_left(len(dual)) >= len(dual):
        budget = int(min(budget, dual.steps_left(len(dual)) / 2))  # keep the rest for pivots
    burst = max(1, len(dual) // 10) if every_iterate else budget
    for _ in range(budget // burst):
        goal = 1e-6 if dual.terms.homogeneous else 1e-4
        if dual.descend(K, residual, box, signs, goal, burst) < burst:
            break
        if every_iterate:
            yield _answer(dual, residual, "running")


def _finish(dual: Paired, K: Floats, residual: Floats) -> Iterator[Answer]:
    """Pivot, and each time that the answer is refused, again from residuals made afresh."""
    box, signs, clearance = (dual.c, dual.lower, dual.upper), dual.group_signs(slice(None)), 0.0
    for attempt in range(5):
        extended = attempt > 1 and can_extend(dual.problem)
        if attempt:
            _rebalance(dual)
            residual = dual.target + dual.signs * clearance - _scores(dual, extended)
        rounding = _rounding(dual, extended)
        wanted = min(rounding, dual.most_clearance) if attempt or _matters(dual, rounding) else 0.0
        before, clearance = clearance, wanted
        residual += dual.signs * (clearance - before)
        for _ in range(10):
            free = np.count_nonzero((dual.c > dual.lower) & (dual.c < dual.upper))
            dual.request.reserve(costs.pivoting(int(free)))
            finished = dual.pivot(K, residual, box, signs, rounding / 4)
            if finished or dual.request.effort.exhausted:
                break
        yield _answer(dual, residual, "converged" if finished else "stalled")


def _matters(dual: Paired, rounding: float) -> bool:
    """Whether a loss this small on every row would show in the gap."""
    loss = rounding * (dual.upper - dual.lower).sum()
    return dual.terms.two_sided or not loss < dual.request.tol * np.abs(dual.c).sum() / 1000


def _scores(dual: Paired, extended: bool) -> Floats:
    """The margins that count are those of the matrix that predicts."""
    problem, c, every = dual.problem, dual.spread(dual.c), np.arange(len(dual))
    sums = kernel_sums(problem, c, extended, problem.given_gram, deadline=dual.request.deadline)
    return dual.gram.completed(sums.values[dual.rows], dual.c, every, every)


def _rounding(dual: Paired, extended: bool) -> float:
    """How far the verifier's allowance and the rounding of c can move a free row's residual."""
    problem, c, free = (
        dual.problem,
        dual.spread(dual.c),
        (dual.c > dual.lower) & (dual.c < dual.upper),
    )
    allowance = kernel_errors(problem.gram, c, extended)[dual.rows[free]]
    magnitudes = problem.gram.magnitudes[dual.rows[free]]
    grain = magnitudes.max(initial=0) * norm(dual.c[free] * magnitudes, check_finite=False)
    size = max(np.abs(dual.target[free]).max(initial=0), abs(dual.centre) / dual.scale / 8)
    rounding = 1.5 * allowance.max(initial=0) + ROUNDOFF * (grain + 16 * size)
    if problem.linear and len(problem.centred.columns):  # the user's b is rounded far from here
        rounding += rounding_of_margins(dual, combine_rows(problem.centred.points, c).values, 0.0)
    return min(0.01, rounding)


def _rebalance(dual: Paired) -> None:
    """Take the drift of each sum out of the multiplier with the most room."""
    room, budget = np.minimum(dual.c - dual.lower, dual.upper - dual.c), dual.budget or 0.0
    sums = {1: budget / 2, -1: -budget / 2} if dual.split else {0: budget + dual.total}
    for sign, wanted in sums.items():
        group = np.flatnonzero(dual.signs * sign >= 0)
        drift, roomiest = (
            accurate_sum(np.append(dual.c[group], -wanted)),
            group[room[group].argmax()],
        )
        if room[roomiest] > abs(drift):
            dual.c[roomiest] -= drift


def _answer(dual: Paired, residual: Floats, ending: str) -> Answer:
    b = survey(residual, dual.c, dual.lower, dual.upper)[2]
    return dual.answer(b, ending, **SETTINGS)
