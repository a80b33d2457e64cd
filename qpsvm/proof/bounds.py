"""Weak duality for the SVM, with every number exact or a ball.

    sum(alpha) - |v|^2 / 2  <=  optimum  <=  |w|^2 / 2 + sum_i C_i max(0, 1 - y_i f(x_i))

for any model (w, b), and any alpha with 0 <= alpha <= C and y'alpha = 0, where
v = sum_i alpha_i y_i phi(x_i). Of the problem, only its data and parameters are read.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq
from scipy.sparse import csr_array

from qpsvm.proof.kernels import Advance, entries, kernel_times

balls: Any = np.frompyfunc(arb, 1, 1)
rationals = np.frompyfunc(lambda value: fmpq(*value.as_integer_ratio()), 1, 1)


class Bounds(NamedTuple):
    primal: Any
    dual: Any
    violation: Any  # of the constraints, by the numbers as given
    v_square: Any  # negative only if the kernel is not semidefinite


def bounds(problem: Any, alpha: Any, b: Any, w: Any, advance: Advance) -> Bounds:
    kernel, X, y, C = problem.kernel, csr_array(problem.X), problem.y.astype(int), problem.upper
    feasible = made_feasible(alpha, y, C)
    c, given = balls(feasible * y), balls(alpha * y)

    # `models` holds the scores w.phi(x_i) and |w|^2 of each model that the upper bound must cover.
    if kernel.name == "linear":
        v = combination(X, c)
        w = v if w is None else {k: arb(w[k]) for k in np.flatnonzero(w).tolist()}
        models, v_square = [(projections(X, w, advance), square(w))], square(v)
    elif problem.convexity == "known":
        Kc, K_given = kernel_times(kernel, X, X, np.column_stack([c, given]), advance).T
        models, v_square = [(K_given, given @ K_given)], c @ Kc
    else:  # semidefinite only where y'alpha = 0, and only as (K + K') / 2 + delta I
        Kc = convex = kernel_times(kernel, X, X, c[:, None], advance)[:, 0]
        if kernel.name == "precomputed":
            convex = (Kc + kernel_times(kernel, X.T.tocsr(), X, c[:, None], advance)[:, 0]) / 2
        convex = convex + c * arb(problem.delta)
        models, v_square = [(Kc, c @ Kc), (convex, c @ convex)], c @ convex

    scores, y, C = [scores[C > 0] for scores, _ in models], y[C > 0], C[C > 0]
    b = best_intercept(scores[0], y, C) if b is None else arb(b)
    margins = [y * (each + b) for each in scores]
    objectives = [primal(m, w_square, C) for m, (_, w_square) in zip(margins, models, strict=True)]
    violation = infeasibility(alpha, problem.y.astype(int), problem.upper)
    if math.isinf(C[0]):
        violation = violation.max(1 - least(margins[0]))
    dual = arb(feasible.sum()) - v_square / 2
    return Bounds(max(objectives, key=arb.upper), dual, violation, v_square)


def made_feasible(alpha: Any, y: Any, C: Any) -> Any:
    """Clip alpha to its box, and scale the heavier class down, in exact rationals."""
    alpha = rationals(np.clip(alpha, 0, C))
    lighter = min(alpha[y > 0].sum(), alpha[y < 0].sum())
    for side in (y > 0, y < 0):
        alpha[side] *= lighter / alpha[side].sum() if lighter else 0
    return alpha


def primal(margins: Any, w_square: Any, C: Any) -> Any:
    if math.isinf(C[0]):  # dividing the model by its least margin makes it feasible
        worst = least(margins)
        return w_square / (2 * worst * worst) if worst > 0 else arb.pos_inf()
    return w_square / 2 + balls(C) @ np.array([(1 - margin).max(0) for margin in margins])


def best_intercept(scores: Any, y: Any, C: Any) -> Any:
    """Row i's hinge bends at b = y_i - score_i, where the slope in b rises by C_i."""
    kinks = np.array([kink.mid() for kink in y - scores])
    if math.isinf(C[0]):
        return ((kinks[y > 0].max() + kinks[y < 0].min()) / 2).mid()
    order, C = np.argsort(kinks), rationals(C)
    return kinks[order][np.argmax(np.cumsum(C[order]) >= C[y > 0].sum())]


def infeasibility(alpha: Any, y: Any, C: Any) -> Any:
    """How far alpha is from its box and from y'alpha = 0, relative to its own size."""
    given, clipped = rationals(alpha), rationals(np.clip(alpha, 0, C))
    if not alpha.any():
        return arb(0)
    outside = abs(given - clipped).max() / abs(given).max()
    return arb(max(outside, abs(given @ y) / abs(given).sum()))


def least(values: Any) -> Any:
    return min(value.lower() for value in values)


def combination(X: csr_array, c: Any) -> dict[int, Any]:
    """sum_i c_i x_i, by column."""
    v: dict[int, Any] = {}
    for factor, (columns, values) in zip(
        c[c != 0], entries(X[np.flatnonzero(c != 0)]), strict=True
    ):
        for k, value in zip(columns.tolist(), values.tolist(), strict=True):
            v[k] = v.get(k, 0) + factor * value
    return v


def projections(X: csr_array, w: dict[int, Any], advance: Advance) -> Any:
    scores = []
    for columns, values in entries(X):
        pairs = zip(columns.tolist(), values.tolist(), strict=True)
        scores.append(sum((w[k] * value for k, value in pairs if k in w), arb(0)))
        advance(1)
    return np.array(scores)


def square(w: dict[int, Any]) -> Any:
    return sum((value * value for value in w.values()), arb(0))
