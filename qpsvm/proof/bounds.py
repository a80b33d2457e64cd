"""Weak duality, with every number exact or a ball: dual(c) <= optimum <= primal(w, b, epsilon).

That holds for any model, and any feasible c. Both objectives are those of `problems/terms.py`. Of
the problem, only its data and its numbers are read.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq
from scipy.sparse import csr_array

from qpsvm.proof.kernels import Advance, entries, kernel_times

balls: Any = np.frompyfunc(arb, 1, 1)
rationals: Any = np.frompyfunc(lambda value: fmpq(*value.as_integer_ratio()), 1, 1)


class Bounds(NamedTuple):
    primal: Any
    dual: Any
    violation: Any  # of the constraints, by the numbers as given
    v_square: Any  # |sum_i c_i phi(x_i)|^2, which is negative only if K is not semidefinite


def bounds(problem: Any, given: Any, b: float, epsilon: float, w: Any, advance: Advance) -> Bounds:
    """For the multipliers `given`, and the model that they or w make with b and epsilon."""
    kernel, terms, X = problem.kernel, problem.terms, csr_array(problem.X)
    epsilon = epsilon if terms.exact_budget else max(epsilon, 0)
    clipped = clipped_to_box(terms, given)
    feasible = with_right_sums(terms, clipped)
    c = balls(feasible)

    # `models` holds the scores w.phi(x_i) and |w|^2 of each model that the upper bound must cover.
    if kernel.name == "linear":
        v = combination(X, c)
        w = v if w is None else {k: arb(w[k]) for k in np.flatnonzero(w).tolist()}
        models, v_square = [(projections(X, w, advance), square(w))], square(v)
    elif problem.convexity == "known":
        Kc, K_given = kernel_times(kernel, X, X, np.column_stack([c, balls(given)]), advance).T
        models, v_square = [(K_given, balls(given) @ K_given)], c @ Kc
    else:  # semidefinite only on the feasible set, and only as (K + K') / 2 + delta I
        Kc = convex = kernel_times(kernel, X, X, c[:, None], advance)[:, 0]
        if kernel.name == "precomputed":
            convex = (Kc + kernel_times(kernel, X.T.tocsr(), X, c[:, None], advance)[:, 0]) / 2
        convex = convex + c * arb(problem.delta)
        models, v_square = [(Kc, c @ Kc), (convex, c @ convex)], c @ convex

    uppers, shortfalls = zip(
        *(primal(terms, *each, arb(b), epsilon) for each in models), strict=True
    )
    violation = shortfalls[0].max(infeasibility(terms, given, clipped))
    return Bounds(max(uppers, key=arb.upper), dual(terms, c, v_square), violation, v_square)


def primal(terms: Any, scores: Any, w_square: Any, b: Any, epsilon: float) -> tuple[Any, Any]:
    """The objective, and by how much the model falls short of a hard margin."""
    f, norm = (
        scores + b,
        w_square + (b * b / terms.looseness if 0 < terms.looseness < math.inf else 0),
    )
    if np.isinf(terms.upper).any():  # dividing the model by its least margin makes it feasible
        least = min(margin.lower() for margin in (terms.target * f)[terms.upper != terms.lower])
        return norm / (2 * least * least) if least > 0 else arb.pos_inf(), 1 - least
    # There is a hinge on each side of a row that has a price.
    prices, residuals = np.append(terms.upper, -terms.lower), terms.target - f
    prices, past = prices[prices > 0], np.append(residuals, -residuals)[prices > 0] - epsilon
    slacks = np.array([excess.max(0) for excess in past])
    loss = balls(prices) @ (slacks * slacks if terms.squared else slacks)
    return norm / 2 + loss + terms.total * b + (terms.budget or 0) * arb(epsilon), arb(0)


def dual(terms: Any, c: Any, v_square: Any) -> Any:
    value = c @ terms.target - v_square / 2
    if terms.budget is None:
        value -= terms.epsilon * abs(c).sum()
    if terms.looseness < math.inf:
        value -= terms.looseness * c.sum() * c.sum() / 2
    if terms.squared:  # the ridge is 1 / (2 C_i)
        used = c != 0
        value -= sum(c[used] * c[used] / np.maximum(terms.upper, -terms.lower)[used], arb(0)) / 4
    return value


def clipped_to_box(terms: Any, c: Any) -> Any:
    if terms.squared:
        return np.where(np.where(c > 0, terms.upper, terms.lower) != 0, c, 0.0)
    return np.clip(c, terms.lower, terms.upper)


def with_right_sums(terms: Any, c: Any) -> Any:
    """A c in the box with sum(c) = total and |c|_1 within or at the budget, in exact rationals."""
    above, below, total = rationals(c.clip(0)), rationals(-c.clip(max=0)), rationals(terms.total)
    budget = above.sum() + below.sum() if terms.budget is None else rationals(terms.budget)
    if terms.looseness < math.inf and terms.exact_budget:
        return resized(above + below, terms.upper - terms.lower, budget) * terms.signs.astype(int)
    if terms.looseness < math.inf:
        return (above - below) * min(1, budget / ((above + below).sum() or 1))
    down = budget / 2 if terms.exact_budget else min(above.sum(), below.sum(), budget / 2)
    return resized(above, terms.upper, down + total) - resized(below, -terms.lower, down)


def resized(sizes: Any, limits: Any, wanted: Any) -> Any:
    """Scale down to the sum, or fill up to it within the limits, keeping zeros if possible."""
    missing = wanted - sizes.sum()
    if missing <= 0:
        return sizes * (wanted / (sizes.sum() or 1))
    room = rationals(limits) - sizes
    if room[sizes != 0].sum() >= missing:
        room[sizes == 0] = 0
    if room.sum() < missing:
        raise ValueError("No multipliers are feasible.")
    return sizes + room * (missing / room.sum())


def infeasibility(terms: Any, given: Any, clipped: Any) -> Any:
    """How far c is from its box and from its sums, relative to its own size."""
    if not given.any():
        return arb(int(terms.total != 0 or terms.exact_budget))
    c, sizes = rationals(given), rationals(abs(given))
    missed = abs(c.sum() - rationals(terms.total)) if math.isinf(terms.looseness) else 0
    if terms.budget is not None:
        over = sizes.sum() - rationals(terms.budget)
        missed += abs(over) if terms.exact_budget else max(over, 0)
    return arb(max(abs(c - rationals(clipped)).max() / sizes.max(), missed / sizes.sum()))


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
