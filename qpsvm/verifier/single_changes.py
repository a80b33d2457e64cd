"""Finding the one wrong multiplier in an answer that is otherwise right.

Its row need not have the largest share of the gap, since it moves every margin. But no feasible c
has a higher dual than the optimum, so of all feasible changes to one row, undoing it gains most.
"""

from collections.abc import Iterator

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.problems.problem import Problem

CANDIDATES = 4  # more than one, since the other multipliers may have been rounded


def single_changes(
    problem: Problem, c: Floats, sums: Floats
) -> Iterator[tuple[int, Floats, Floats]]:
    """The few best changes to one row, each as the row, the new c and the new K c."""
    values, gains = _best_values(problem, c, sums)
    rows = np.argsort(-gains, kind="stable")[:CANDIDATES]
    rows = rows[np.isfinite(gains[rows])]
    for row, K in zip(rows, problem.given_gram.block(rows, np.arange(len(c))), strict=True):
        changed = c.copy()
        changed[row] = values[row]
        yield int(row), changed, sums + (values[row] - c[row]) * K


def _best_values(problem: Problem, c: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """Each row's best c if the others stay, and the dual's gain: -inf if c is still infeasible."""
    terms, (lower, upper) = problem.terms, problem.terms.box
    looseness = 0.0 if terms.free_intercept else terms.looseness
    ridge = np.where(terms.prices > 0, terms.squared / (2 * terms.prices), 0)
    slope = terms.target - sums - looseness * c.sum() - ridge * c
    curvature = _diagonal(problem) + looseness + ridge
    room = np.inf if terms.budget is None else terms.budget - (np.abs(c).sum() - np.abs(c))
    if terms.free_intercept:
        wanted = c + (terms.total - c.sum())
    elif terms.exact_budget:
        wanted = terms.signs * room
    else:
        pull = slope + curvature * c
        wanted = np.nan_to_num(np.sign(pull) * (np.abs(pull) - terms.epsilon).clip(0) / curvature)
        wanted = wanted.clip(-room, room).clip(lower, upper)
    values, step = wanted.clip(lower, upper), wanted - c
    outside, over = np.abs(c - c.clip(lower, upper)), np.abs(values) - room
    miss = np.abs(values - wanted) + (outside.sum() - outside)
    miss += np.abs(over) if terms.exact_budget else over.clip(0)
    gains = step * (slope - curvature * step / 2) - terms.epsilon * (np.abs(wanted) - np.abs(c))
    return values, np.where(miss < np.abs(step) / 10, gains, -np.inf)


def _diagonal(problem: Problem) -> Floats:
    gram = problem.given_gram
    return gram.magnitudes**2 if problem.convexity == "known" else gram.diagonal()
