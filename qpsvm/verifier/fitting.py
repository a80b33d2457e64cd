"""Multipliers for a linear model that came without any."""

import numpy as np

from qpsvm.common.arrays import Floats, used_columns
from qpsvm.problems.feasibility import make_feasible
from qpsvm.problems.problem import Problem

FIT_LIMIT = 300  # rows whose multipliers are fitted


def guesses(problem: Problem, w: Floats, b: float, excess: Floats, unit: float) -> list[Floats]:
    """A few feasible guesses at c from KKT, given by how much each side is past its bend.

    A side past its bend gets its price, and one short of it 0. Those near it are fitted so that
    sum_i c_i x_i comes closest to w.
    """
    terms, (_, signs, prices) = problem.terms, problem.terms.sides
    if terms.squared:  # the slope of the loss leaves nothing to fit
        return [make_feasible(terms, terms.on_rows(2 * signs * prices * excess.clip(0)))]
    nearest, found = np.argsort(np.abs(excess))[:FIT_LIMIT], []
    for width in (1e-9, 1e-6, 1e-4, 1e-2, 0.3):
        near = nearest[np.abs(excess[nearest]) <= width * unit]
        multipliers = np.where((excess > 0) & (not terms.hard), prices, 0.0)
        multipliers[near] = 0
        if len(near):
            multipliers[near] = _fitted(problem, w, b, multipliers, near)
        found.append(make_feasible(terms, terms.on_rows(signs * multipliers)))
    return found


def _fitted(problem: Problem, w: Floats, b: float, others: Floats, near: Floats) -> Floats:
    from scipy.optimize import lsq_linear

    terms, (rows, signs, prices), data = problem.terms, problem.terms.sides, problem.centred
    c, X = terms.on_rows(signs * others), data.X[rows[near]]
    missing = data.inner(w) - c @ data.X
    A = [used_columns(X).T * signs[near]]
    target = [missing if isinstance(X, np.ndarray) else missing[np.unique(X.indices)]]
    heavily = 1e3 * np.abs(A[0]).max(initial=0) or 1.0  # the weight of each sum's equation
    if terms.looseness:
        A.append(heavily * signs[near])
        target.append(heavily * (terms.total + b / terms.looseness - c.sum()))
    if terms.budget is not None:
        A.append(heavily * np.ones(len(near)))
        target.append(heavily * (terms.budget - others.sum()))
    return lsq_linear(np.vstack(A), np.hstack(target), (0, prices[near]), "bvls", tol=1e-15).x
