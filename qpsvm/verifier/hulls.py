"""Proof that no hard margin exists: a point in the convex hulls of both classes."""

import math
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from qpsvm.core.arrays import ROUNDOFF, Floats, Indices, dense, used_columns
from qpsvm.core.convexity import is_exact
from qpsvm.core.problem import Problem
from qpsvm.verifier.certificate import HullPoint
from qpsvm.verifier.exact import nonnegative_solution
from qpsvm.verifier.sums import kernel_sums

NEARLY = 1e-3  # how close, relative to the data's size, the two hull points must come to be tried
EXACT_WORK = 20_000  # rows x features x the smaller of the two, up to which the proof is exact
NNLS_WORK = 1e9
FEATURE_LIMIT, GRAM_FEATURES = 2000, 300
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
    size = len(rows) if width is None else width
    small = len(rows) * size * min(len(rows), size) <= EXACT_WORK
    if small and (width is not None or is_exact(problem.gram.block(rows))):
        weights, margin_bound = _exact_weights(problem, rows, width), 0.0
    else:
        rows = rows[: max(2, int(CELL_LIMIT // min(width or math.inf, FEATURE_LIMIT)))]
        weights, margin_bound = _rounded_weights(problem, rows, width, alpha[rows]), None
    if weights is None:
        return None
    order = np.argsort(rows[weights > 0])
    rows, weights = rows[weights > 0][order], weights[weights > 0][order]
    if margin_bound is None:
        c = _signed(problem, rows, weights)
        floor = (ROUNDOFF * len(rows) * problem.gram.magnitudes[rows].max()) ** 2
        margin_bound = math.sqrt(max(0.0, _square(problem, c)) + floor) / 2
    point = weights @ problem.X[rows] / 2 if problem.linear else None
    return HullPoint(rows, weights, point, margin_bound)


def _signed(problem: Problem, rows: Indices, weights: Floats) -> Floats:
    """y times the weights, with one entry per input row."""
    c = np.zeros(problem.n)
    c[rows] = weights * problem.y[rows]
    return c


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


def _exact_weights(problem: Problem, rows: Indices, width: int | None) -> Floats | None:
    rational = np.vectorize(Fraction, otypes=[object])
    if width is None:
        features = rational(problem.gram.block(rows))
    else:
        features = _features(problem, rational(used_columns(problem.X[rows])))
    return nonnegative_solution(*_equations(features, problem.y[rows].astype(int)))


def _rounded_weights(
    problem: Problem, rows: Indices, width: int | None, alpha: Floats
) -> Floats | None:
    """Weights that satisfy each equation to within the rounding of its own terms."""
    if width is None:  # the values against some of the rows serve as features
        features = problem.gram.block(rows, rows[:GRAM_FEATURES])
    else:
        features = _features(problem, used_columns(problem.X[rows]))
    A, target = _equations(features, problem.y[rows])
    scales = np.abs(A).max(axis=1)
    A, target = A[scales > 0] / scales[scales > 0, None], target[scales > 0]
    few = width is None or A.size * min(A.shape) <= NNLS_WORK
    weights = _few_weights(A, target) if few else _corrected_weights(A, target, alpha)
    used = np.flatnonzero(weights > 0)
    sizes = np.abs(A[:, used]).max(axis=1, initial=0)
    if not (np.abs(A @ weights - target) <= 64 * ROUNDOFF * math.sqrt(len(used)) * sizes).all():
        return None
    return weights if width is not None or _is_clear(problem, rows[used], weights[used]) else None


def _few_weights(A: Floats, target: Floats) -> Floats:
    from scipy.optimize import nnls

    try:
        weights = nnls(A, target, maxiter=10 * max(A.shape))[0]
    except RuntimeError:  # it cycled, which proves nothing
        return np.zeros(A.shape[1])
    return np.where(weights > 64 * ROUNDOFF, weights, 0)


def _corrected_weights(A: Floats, target: Floats, alpha: Floats) -> Floats:
    """alpha with the least relative change that solves the equations: quicker, but on more rows."""
    weights = 2 * alpha / alpha.sum()
    normal = (A * weights) @ A.T
    normal[np.diag_indices_from(normal)] *= 1 + 1e-12  # equations may repeat each other
    for _ in range(3):
        weights = np.maximum(0, weights * (1 + np.linalg.solve(normal, target - A @ weights) @ A))
    return weights


def _is_clear(problem: Problem, rows: Indices, weights: Floats) -> bool:
    """Whether a Gram matrix shows these rows to be dependent, and not just nearly so.

    Eigenvalues that fade into the rounding, as an RBF kernel's do, leave doubles unable to tell.
    """
    values, errors = kernel_sums(problem, _signed(problem, rows, weights))
    spectrum = np.linalg.eigvalsh(problem.gram.block(rows))
    relative = np.abs(spectrum) / (np.abs(spectrum).max() or 1)
    fading = ((relative > 1e-14) & (relative < 1e-9)).any()
    return not fading and bool((np.abs(values) <= 256 * errors)[problem.rows].all())
