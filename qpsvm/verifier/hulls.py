"""Proof that no hard margin exists: a point in the convex hulls of both classes.

Doubles only suggest which rows form it. That they do is then proved, by `nonnegative`.
"""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from qpsvm.common.arrays import Floats, Indices, dense, used_columns
from qpsvm.numerics import costs
from qpsvm.problems.answers import OutOfTime, Request
from qpsvm.problems.problem import Problem
from qpsvm.problems.sums import kernel_sums
from qpsvm.verifier.certificate import HullPoint

NEARLY = 1e-3  # how close, relative to the data's size, the two hull points must come to be tried
FEATURE_LIMIT, GRAM_FEATURES, CELL_LIMIT = 2000, 300, 2e7
# Limits on rows x equations x the smaller of the two, for each method: some seconds at most.
SIMPLEX_WORK, ELIMINATION_WORK = 2e4, 2e8
REWRITE_CELLS = 2e6

Equations = tuple[Floats, Floats]
Number = Callable[[Floats], Floats]  # turns doubles into the numbers to work with


def find_hull_point(
    problem: Problem, alpha: Floats, claimed: bool, request: Request
) -> HullPoint | None:
    """The common point that a feasible alpha points at, if it can be proved to be one.

    That is tried only if alpha looks like a ray, or is `claimed` to be one.
    """
    if (twins := _twins(problem)) or not alpha.any():
        return twins
    kernel, alpha = problem.kernel, alpha / alpha.max()
    if kernel.is_radial or kernel.name == "sigmoid":  # no other rows are exactly dependent
        return None
    try:
        if claimed or _looks_like_ray(problem, alpha, request.deadline):
            return _proved_point(problem, alpha, request)
    except OutOfTime:
        if claimed:  # the solver has finished, so time is all that was missing
            request.deadline = -math.inf
    return None


def _proved_point(problem: Problem, alpha: Floats, request: Request) -> HullPoint | None:
    rows = np.argsort(-alpha, kind="stable")[: np.count_nonzero(alpha)]
    width = _feature_count(problem, rows)
    rows = rows[: max(2, int(CELL_LIMIT // (width or FEATURE_LIMIT)))]
    weights = _proved_weights(problem, rows, width, alpha[rows], request)
    if weights is None:
        return None
    order = np.argsort(rows[weights > 0])
    rows, weights = rows[weights > 0][order], weights[weights > 0][order]
    if problem.terms.looseness == 0:
        return HullPoint(rows, weights, None, through_origin=True)
    return HullPoint(rows, weights, weights @ problem.X[rows] / 2 if problem.linear else None)


def _twins(problem: Problem) -> HullPoint | None:
    if (rows := problem.opposite_twins()) is None:
        return None
    return HullPoint(rows, np.ones(2), dense(problem.X[rows[:1]])[0] if problem.linear else None)


def _looks_like_ray(problem: Problem, alpha: Floats, deadline: float) -> bool:
    c = alpha * problem.y
    if problem.linear:
        square = np.square(c @ problem.centred.X).sum()
    else:
        square = c @ kernel_sums(problem, c, deadline=deadline).values
    return bool(square <= (NEARLY * (alpha * problem.gram.magnitudes).sum()) ** 2)


def _proved_weights(
    problem: Problem, rows: Indices, width: int | None, alpha: Floats, request: Request
) -> Floats | None:
    from qpsvm.verifier import nonnegative

    def exactly(rows: Indices) -> Equations:
        request.reserve(costs.RATIONAL_CELL * len(rows) * equations)
        return _equations(_features(problem, rows, width, nonnegative.rational), problem, rows)

    def proved(A: Floats, target: Floats, rounded_once: bool) -> Floats | None:
        request.reserve(costs.guessing_weights(_work(*A.shape)))
        weights, basis = nonnegative.guess_solution(A, target, 2 * alpha / alpha.sum())
        if len(basis) == 0:
            return None
        if rounded_once and nonnegative.by_contraction(A, target, weights, basis):
            return weights
        independent = width is None and len(basis) >= GRAM_FEATURES  # they fit only those values
        if independent or _work(len(basis), equations) > ELIMINATION_WORK:
            return None
        used = np.flatnonzero(weights)
        exact = exactly(rows[used])
        request.reserve(costs.eliminating(_work(len(basis), equations)))
        found = nonnegative.by_elimination(*exact, weights[used], used.searchsorted(basis))
        return None if found is None else np.bincount(used, found, len(rows))

    equations = width or (problem.centred.X.shape[1] + 1 if problem.linear else len(problem.rows))
    if _work(len(rows), equations) <= SIMPLEX_WORK:
        return nonnegative.by_simplex(*exactly(rows), request.deadline)
    request.reserve(costs.guessing_weights(_work(len(rows), width or GRAM_FEATURES)))
    if width is None:  # the values against some of the rows serve as features
        values = problem.given_gram.block(rows[:GRAM_FEATURES], rows).T
        return proved(*_equations(_moved(problem, values), problem, rows), rounded_once=False)
    A, target = _equations(_features(problem, rows, width, np.asarray), problem, rows)
    if not np.isfinite(A).all():
        return None
    if A.size <= REWRITE_CELLS and nonnegative.has_near_repeats(A):
        request.reserve(3 * costs.RATIONAL_CELL * A.size)  # to rationals, combined, and back
        return proved(*nonnegative.without_near_repeats(*exactly(rows)), rounded_once=True)
    return proved(A, target, rounded_once=problem.linear)


def _work(rows: int, equations: int) -> int:
    return rows * equations * min(rows, equations)


def _feature_count(problem: Problem, rows: Indices) -> int | None:
    """The dimension of the feature space, or None if it cannot be written out."""
    X, kernel = problem.X, problem.kernel
    d = X.shape[1] if isinstance(X, np.ndarray) else len(np.unique(X[rows].indices))
    if kernel.name == "poly":
        d = math.comb(d + (kernel.coef0 != 0) + kernel.degree - 1, kernel.degree) if d else 0
    elif not problem.linear:
        return None
    return d + 1 if d <= FEATURE_LIMIT else None


def _features(problem: Problem, rows: Indices, width: int | None, number: Number) -> Floats:
    """Vectors for these rows that are dependent only if the rows are so in feature space."""
    kernel = problem.kernel
    if kernel.name in ("precomputed", "callable"):  # each row's values, as a model would use them
        features = number(problem.given_gram.block(problem.rows.copy(), rows).T)
        return _moved(problem, features)
    X = used_columns(problem.X[rows])
    if problem.linear:
        return _moved(problem, number(X))
    units = np.ldexp(1.0, -np.frexp(np.abs(X).max(axis=0))[1].clip(-1000))  # lest powers overflow
    X = number(X) * number(units)
    if width is None:  # the Gram matrix of a kernel with the same monomials
        features = (X @ X.T + int(kernel.coef0 != 0)) ** kernel.degree
    else:
        ones = np.ones((len(X), 1), X.dtype)
        constant = [ones] * (kernel.coef0 != 0 or kernel.degree == 0)
        X = np.hstack([_moved(problem, X), ones]) if kernel.coef0 else X
        monomials = combinations_with_replacement(range(X.shape[1]), kernel.degree)
        features = np.column_stack(
            [0 * ones, *constant, *(X[:, list(each)].prod(axis=1) for each in monomials)]
        )
    return _moved(problem, features)


def _moved(problem: Problem, features: Floats) -> Floats:
    """Measured from the first row, if an intercept makes up for that, so that nothing cancels."""
    return features - features[0] if problem.terms.looseness else features


def _equations(features: Floats, problem: Problem, rows: Indices) -> Equations:
    """A and target, so that A weights = target says that both classes average to one point."""
    y = problem.y[rows].astype(int)
    sums = [(1 + y) // 2, (1 - y) // 2] if problem.terms.looseness else [y * y]
    A = np.vstack([features.T[(features != 0).any(axis=0)] * y, *sums])
    return A, np.append(np.zeros(len(A) - len(sums), int), [2 // len(sums)] * len(sums))
