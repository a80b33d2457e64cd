"""Proof that no hard margin exists: a point in the convex hulls of both classes."""

import math
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from qpsvm.core.arrays import ROUNDOFF, Floats, Indices, dense, used_columns
from qpsvm.core.problem import Problem
from qpsvm.verifier.certificate import HullPoint
from qpsvm.verifier.exact import nonnegative_solution
from qpsvm.verifier.sums import kernel_sums

NEARLY = 1e-3  # how close, relative to the data's size, the two hull points must come to be tried
EXACT_WORK = 20_000  # rows x features x the smaller of the two, up to which the proof is exact
FEATURE_LIMIT = 2000
CELL_LIMIT = 2e7


def find_hull_point(problem: Problem, alpha: Floats, claimed: bool) -> HullPoint | None:
    """The common point that a feasible alpha points at, if there is one.

    The rows come from alpha. Their weights are solved for afresh, as no solver's ray is exact.
    That is tried only if alpha looks like a ray, or is `claimed` to be one.
    """
    if problem.kernel.is_radial:
        return opposite_twins(problem)
    if not alpha.any():
        return None
    alpha = alpha / alpha.max()
    c = alpha * problem.y
    if not (
        claimed or _square(problem, c) <= (NEARLY * (alpha * problem.gram.magnitudes).sum()) ** 2
    ):
        return None
    rows = np.argsort(-alpha, kind="stable")[: np.count_nonzero(alpha)]
    width = _feature_count(problem, rows)
    if width is not None and len(rows) * width * min(len(rows), width) <= EXACT_WORK:
        weights, margin_bound = _exact_weights(problem, rows), 0.0
    else:
        rows = rows[: max(2, int(CELL_LIMIT // min(width or math.inf, FEATURE_LIMIT)))]
        weights, margin_bound = _rounded_weights(problem, rows, width), None
    if weights is None:
        return None
    order = np.argsort(rows[weights > 0])
    rows, weights = rows[weights > 0][order], weights[weights > 0][order]
    if margin_bound is None:
        c = np.zeros(problem.n)
        c[rows] = weights * problem.y[rows]
        floor = (ROUNDOFF * len(rows) * problem.gram.magnitudes[rows].max()) ** 2
        margin_bound = math.sqrt(max(0.0, _square(problem, c)) + floor) / 2
    point = weights @ problem.X[rows] / 2 if problem.linear else None
    return HullPoint(rows, weights, point, margin_bound)


def _square(problem: Problem, c: Floats) -> float:
    """An upper bound on |sum_i c_i phi(x_i)|^2."""
    if problem.linear:
        return float(np.square(c @ problem.centred.X).sum())
    values, errors = kernel_sums(problem, c)
    return float((c * values + np.abs(c) * errors).sum())


def opposite_twins(problem: Problem) -> HullPoint | None:
    """A radial kernel separates any distinct points, so only equal rows can clash."""
    positive, negative = (problem.rows[problem.y[problem.rows] == sign] for sign in (1, -1))
    first = problem.first_equal
    _, i, j = np.intersect1d(first[positive], first[negative], return_indices=True)
    if len(i) == 0:
        return None
    rows = np.sort([positive[i[0]], negative[j[0]]])
    return HullPoint(rows, np.ones(2), dense(problem.X[rows])[0], 0.0)


def _feature_count(problem: Problem, rows: Indices) -> int | None:
    """The dimension of the feature space, or None if it cannot be written out."""
    X, kernel = problem.X, problem.kernel
    d = X.shape[1] if isinstance(X, np.ndarray) else len(np.unique(X[rows].indices))
    if kernel.name == "poly" and kernel.is_known_psd:
        d = math.comb(d + (kernel.coef0 > 0) + kernel.degree - 1, kernel.degree) if d else 0
    elif not problem.linear:
        return None
    return d + 1 if d <= FEATURE_LIMIT else None


def _features(problem: Problem, X: Floats) -> Floats:
    """Features that span the kernel's, in the number type of X and measured from the first row."""
    kernel = problem.kernel
    if not problem.linear:
        ones = np.ones((len(X), 1), X.dtype)
        X = np.hstack([X - X[0], ones]) if kernel.coef0 > 0 else X
        monomials = combinations_with_replacement(range(X.shape[1]), kernel.degree)
        X = np.column_stack([ones, *(X[:, list(factors)].prod(axis=1) for factors in monomials)])
    return X - X[0]


def _equations(features: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A and target, so that A weights = target says that both classes average to one point."""
    A = np.vstack([features.T * y, y > 0, y < 0])
    return A, np.append(np.zeros(len(A) - 2, int), [1, 1])


def _exact_weights(problem: Problem, rows: Indices) -> Floats | None:
    X = np.vectorize(Fraction, otypes=[object])(used_columns(problem.X[rows]))
    return nonnegative_solution(*_equations(_features(problem, X), problem.y[rows].astype(int)))


def _rounded_weights(problem: Problem, rows: Indices, width: int | None) -> Floats | None:
    """Weights that satisfy each equation to within the rounding of its own terms."""
    from scipy.optimize import nnls

    if width is None:  # the values against some of the rows serve as features
        features = problem.gram.block(rows, rows[:FEATURE_LIMIT])
    else:
        features = _features(problem, used_columns(problem.X[rows]))
    A, target = _equations(features, problem.y[rows])
    scales = np.abs(A).max(axis=1)
    A, target = A[scales > 0] / scales[scales > 0, None], target[scales > 0]
    try:
        weights = nnls(A, target, maxiter=10 * max(A.shape))[0]
    except RuntimeError:  # it cycled, which proves nothing
        return None
    weights[weights < 64 * ROUNDOFF] = 0
    used = np.flatnonzero(weights)
    sizes = np.abs(A[:, used]).max(axis=1, initial=0)
    if (np.abs(A @ weights - target) > 64 * ROUNDOFF * math.sqrt(len(used)) * sizes).any():
        return None
    if len(rows) > FEATURE_LIMIT and width is None:  # the other rows must agree too
        c = np.zeros(problem.n)
        c[rows] = weights * problem.y[rows]
        values, errors = kernel_sums(problem, c)
        return weights if (np.abs(values) <= 16 * errors).all() else None
    return weights
