"""Feasible multipliers, on which a lower bound can stand."""

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, used_columns
from qpsvm.numerics.summation import accurate_sum
from qpsvm.problems.problem import Problem
from qpsvm.problems.sums import combine_rows

FIT_LIMIT = 300  # rows whose multipliers are fitted to a model that came without any


def infeasibility(problem: Problem, alpha: Floats) -> float:
    """How far alpha is from the box and from y'alpha = 0, relative to its own size."""
    sizes = np.abs(alpha)
    if not sizes.any():
        return 0.0
    outside = max(0.0, -alpha.min(), (alpha - problem.upper).max())
    return float(max(outside / sizes.max(), abs(accurate_sum(alpha * problem.y)) / sizes.sum()))


def make_feasible(problem: Problem, alpha: Floats) -> Floats:
    """Clip alpha to its box, then scale the heavier class down until y'alpha = 0 up to rounding.

    Zeros stay zeros. Multipliers at C stay there too, if the free ones can take the change.
    """
    alpha = np.minimum(np.maximum(alpha, 0), problem.upper)
    excess = accurate_sum(alpha * problem.y)
    if abs(excess) <= 4 * ROUNDOFF * alpha.sum():
        return alpha
    heavier = problem.y * excess > 0
    free = heavier & (alpha < problem.upper)
    if 1e-3 * alpha[free].sum() > abs(excess):
        alpha[free] *= 1 - abs(excess) / accurate_sum(alpha[free])
    else:
        alpha[heavier] *= accurate_sum(alpha[~heavier]) / accurate_sum(alpha[heavier])
    return alpha


def fit_multipliers(problem: Problem, w: Floats, margins: Floats) -> Floats:
    """Multipliers for a linear model that has none: the best of a few guesses from KKT.

    Rows inside the margin get C and rows outside get 0. Those near it are fitted so that
    sum_i alpha_i y_i x_i comes closest to w.
    """
    from scipy.optimize import lsq_linear

    y, points, w = problem.y, problem.centred.points, problem.centred.inner(w)
    nearest = problem.rows[np.argsort(np.abs(margins[problem.rows] - 1))[:FIT_LIMIT]]
    best, best_value = np.zeros(problem.n), 0.0
    for width in (1e-9, 1e-6, 1e-4, 1e-2, 0.3):
        near = nearest[np.abs(margins[nearest] - 1) <= width]
        alpha = np.where((margins < 1) & (not problem.hard_margin), problem.upper, 0.0)
        alpha[near] = 0
        if len(near):
            missing = w - combine_rows(points, alpha * y).values
            X = problem.centred.X[near]
            features = used_columns(X)
            missing = missing if isinstance(X, np.ndarray) else missing[np.unique(X.indices)]
            balance = 1e3 * np.abs(features).max(initial=0) or 1.0  # weighs y'alpha = 0 heavily
            A = np.column_stack([features, np.full(len(near), balance)]).T * y[near]
            target = np.append(missing, -balance * (alpha * y).sum())
            alpha[near] = lsq_linear(A, target, (0, problem.upper[near]), "bvls", tol=1e-15).x
        alpha = make_feasible(problem, alpha)
        square = np.square(combine_rows(points, alpha * y).values).sum()
        factor = min(1.0, alpha.sum() / square) if square else 1.0  # the dual's peak on the ray
        value = factor * alpha.sum() - factor**2 * square / 2
        if value > best_value:
            best, best_value = factor * alpha, value
    return best
