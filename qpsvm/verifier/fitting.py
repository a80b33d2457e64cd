"""Multipliers for a linear model that came without any."""

import numpy as np

from qpsvm.common.arrays import Floats, used_columns
from qpsvm.problems.feasibility import make_feasible
from qpsvm.problems.problem import Problem
from qpsvm.verifier.directions import combination
from qpsvm.verifier.objectives import Offsets, lower_bound

FIT_LIMIT = 300  # rows whose multipliers are fitted


def fitted_multipliers(problem: Problem, w: Floats, scores: Floats, offsets: Offsets) -> Floats:
    """The best of some guesses, each also tried at the peak of the dual along its ray."""
    terms = problem.terms
    excess = terms.excesses(scores + offsets.b, offsets.epsilon)
    unit = terms.spread or max(abs(offsets.b), abs(offsets.epsilon))
    tried = [
        make_feasible(terms, np.zeros(problem.n)),
        *_guesses(problem, w, offsets.b, excess, unit),
    ]

    def dual(c: Floats) -> float:
        return lower_bound(terms, c, combination(problem, c)[1]).value

    for c in [] if terms.homogeneous else tried[1:]:
        whole, half = dual(c), dual(c / 2)  # the dual is a parabola through 0
        if whole < 2 * half:
            tried.append(c * np.clip((4 * half - whole) / (8 * half - 4 * whole), 0, 1))
    return max(tried, key=dual)


def _guesses(problem: Problem, w: Floats, b: float, excess: Floats, unit: float) -> list[Floats]:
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
