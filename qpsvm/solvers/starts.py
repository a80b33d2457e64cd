"""Feasible multipliers to start from."""

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.problems.answers import Answer
from qpsvm.problems.feasibility import make_feasible
from qpsvm.problems.problem import Problem
from qpsvm.problems.terms import Terms


def cold_start(terms: Terms) -> Floats:
    """Zero if that is feasible, and otherwise as few rows as will do, chosen at random."""
    c = np.zeros(len(terms.target))
    if not terms.homogeneous:
        return c
    order = np.random.default_rng(0).permutation(terms.rows)
    if terms.balanced:
        sums = [(order[terms.signs[order] == s], (terms.budget or 0) / 2) for s in (1, -1)]
    else:
        sums = [(order, terms.budget or terms.total)]
    for rows, amount in sums:
        c += terms.signs * filled(terms.prices, rows, amount)
    return c


def filled(room: Floats, order: Indices, amount: float) -> Floats:
    """The amount, poured into the places in this order."""
    poured, before = np.zeros(len(room)), np.cumsum(room[order]) - room[order]
    poured[order] = np.clip(amount - before, 0, room[order])
    return poured


def carry_over(answer: Answer | None, before: Problem, problem: Problem) -> Answer | None:
    """A feasible start for `problem`, from an answer to another problem on the same rows."""
    if answer is None or answer.alpha is None or not np.isfinite(answer.alpha).all():
        return None
    old, new = before.terms, problem.terms
    c = answer.alpha * (old.signs if new.two_sided else new.signs)
    if not (old.hard or new.hard or new.homogeneous):
        # Multipliers at C tend to stay at C. Where they carry the solution, all scale with it.
        growth, bound = problem.C / before.C, ((c == old.lower) | (c == old.upper)) & (c != 0)
        if growth < 1 or 2 * np.abs(c[bound]).sum() > np.abs(c).sum():
            c = np.where(bound, np.where(c > 0, new.upper, new.lower), c * growth)
    same_features = problem.linear and before.X.shape == problem.X.shape
    alpha = make_feasible(new, c) * new.signs + 0.0
    return Answer(alpha, answer.b, answer.w if same_features else None)
