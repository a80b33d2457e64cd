"""Solving a dual to the last digit, when its whole Gram matrix is small."""

from collections.abc import Iterator

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.row_sums import combine_rows
from qpsvm.numerics.summation import accurate_sum
from qpsvm.problems.answers import Answer
from qpsvm.problems.sums import can_extend, kernel_errors, kernel_sums
from qpsvm.solvers.blocks.active_set import pivot
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.dual import SMALL
from qpsvm.solvers.linear.state import rounding_of_margins
from qpsvm.solvers.optimality import survey
from qpsvm.solvers.smo.paired import Paired


def solve_whole(dual: Paired) -> Iterator[Answer]:
    """SMO to come near, the active-set method to finish, then refinement if that falls short."""
    problem, request, c, every = dual.problem, dual.request, dual.c, np.arange(len(dual))
    K, box, signs = dual.gram.block(), (c, dual.lower, dual.upper), dual.group_signs(every)
    residual = dual.target - np.einsum("ij,j", K, c) if c.any() else dual.target.copy()
    budget = 30 * min(len(dual), SMALL)
    burst = max(1, len(dual) // 10) if request.every_iterate else budget
    for _ in range(budget // burst):
        steps = descend(K, residual, box, signs, 1e-6 if dual.terms.homogeneous else 1e-4, burst)
        dual.steps += steps
        if steps < burst:
            break
        if request.every_iterate:
            yield _answer(dual, residual, "running")

    clearance = 0.0
    for attempt in range(5):
        extended = attempt > 1 and can_extend(problem)
        if attempt:
            _rebalance(dual)
            # The margins that count are those of the matrix that predicts.
            sums = kernel_sums(problem, dual.spread(c), extended, problem.given_gram).values
            sums = dual.gram.completed(sums[dual.rows], c, every, every)
            residual = dual.target + dual.signs * clearance - sums
        rounding = _rounding(dual, extended)
        before, clearance = clearance, min(rounding, dual.most_clearance)
        residual += dual.signs * (clearance - before)
        for _ in range(10):
            steps, finished = pivot(K, residual, box, signs, rounding / 4)
            dual.steps += steps
            if finished or request.out_of_time:
                break
        yield _answer(dual, residual, "converged" if finished else "stalled")


def _rounding(dual: Paired, extended: bool) -> float:
    """How far the verifier's allowance and the rounding of c can move a free row's residual."""
    problem, c, free = (
        dual.problem,
        dual.spread(dual.c),
        (dual.c > dual.lower) & (dual.c < dual.upper),
    )
    allowance = kernel_errors(problem.gram, c, extended)[dual.rows[free]]
    magnitudes = problem.gram.magnitudes[dual.rows[free]]
    grain = magnitudes.max(initial=0) * np.linalg.norm(dual.c[free] * magnitudes)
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
    return dual.answer(b, ending, solver="smo", finish="active set")
