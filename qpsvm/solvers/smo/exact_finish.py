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
from qpsvm.solvers.dual import SMALL, Dual, survey
from qpsvm.solvers.linear.state import rounding_of_margins


def solve_whole(dual: Dual) -> Iterator[Answer]:
    """SMO to come near, the active-set method to finish, then refinement if that falls short."""
    problem, request, c, box = dual.problem, dual.request, dual.c, (dual.lower, dual.upper)
    K = problem.gram.block(dual.rows)
    residual = dual.y - np.einsum("ij,j", K, c) if c.any() else dual.y.copy()
    budget = 30 * min(len(dual), SMALL)
    burst = max(1, len(dual) // 10) if request.every_iterate else budget
    for _ in range(budget // burst):
        steps = descend(K, residual, c, *box, 1e-4, burst)
        dual.steps += steps
        if steps < burst:
            break
        if request.every_iterate:
            yield _answer(dual, residual, "running")

    clearance = 0.0
    for attempt in range(5):
        extended = attempt > 1 and can_extend(problem, c)
        if attempt:
            _rebalance(dual)
            # The margins that count are those of the matrix that predicts.
            sums = kernel_sums(problem, dual.spread(c), extended, problem.given_gram).values
            residual = dual.y * (1 + clearance) - sums[dual.rows]
        before, clearance = clearance, _clearance(dual, extended)
        residual += dual.y * (clearance - before)
        for _ in range(10):
            steps, finished = pivot(K, residual, c, *box, clearance / 4)
            dual.steps += steps
            if finished or request.out_of_time:
                break
        yield _answer(dual, residual, "converged" if finished else "stalled")


def _clearance(dual: Dual, extended: bool) -> float:
    """A margin past 1 that neither the verifier's allowance nor the rounding of c can undo."""
    problem, sizes = dual.problem, np.abs(dual.c)
    free = (sizes > 0) & (sizes < dual.C)
    allowance = kernel_errors(problem.gram, dual.spread(dual.c), extended)[dual.rows]
    magnitudes = problem.gram.magnitudes[dual.rows][free]
    grain = magnitudes.max(initial=0) * np.sqrt(np.square(sizes[free] * magnitudes).sum())
    clearance = 1.5 * allowance[free].max(initial=0) + ROUNDOFF * (grain + 16)
    if problem.linear and len(problem.centred.columns):  # the user's b is rounded far from here
        w = combine_rows(problem.centred.points, dual.spread(dual.c)).values
        clearance += rounding_of_margins(dual, w, 0.0)
    return min(0.01, clearance)


def _rebalance(dual: Dual) -> None:
    """Take the drift of sum(c) out of the multiplier with the most room."""
    room = np.minimum(dual.c - dual.lower, dual.upper - dual.c)
    drift = accurate_sum(dual.c)
    if room.max() > abs(drift):
        dual.c[room.argmax()] -= drift


def _answer(dual: Dual, residual: Floats, ending: str) -> Answer:
    b = survey(residual, dual.c, dual.lower, dual.upper)[2]
    return dual.answer(b, ending, solver="smo", finish="active set")
