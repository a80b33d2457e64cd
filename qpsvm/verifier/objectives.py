"""The primal and the dual objective, each at its worst within rounding (docs/certificate.md)."""

import math
from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, TINY, Floats
from qpsvm.numerics.summation import accurate_sum
from qpsvm.problems.feasibility import imbalance
from qpsvm.problems.terms import Terms
from qpsvm.verifier.directions import Direction, Square

LAST_STEPS = 8 * ROUNDOFF  # covers the few operations that put a bound together


class Bound(NamedTuple):
    value: float
    allowance: float  # how much of it is for rounding


class Offsets(NamedTuple):
    """A model's intercept, which lies within `error` of the exact one, and its epsilon."""

    b: float
    error: float
    epsilon: float


def upper_bound(terms: Terms, model: Direction, offsets: Offsets) -> Bound:
    (_, signs, prices), (values, errors), (b, b_error, epsilon) = (
        terms.sides,
        model.scores,
        offsets,
    )
    rows = terms.each
    penalty = b / terms.looseness * b if b else 0.0
    square, errors = model.square.value + penalty, errors[rows] + (b_error + TINY)
    worst_square = max(model.square.value + model.square.error, 0) + penalty + TINY
    if terms.hard:  # dividing the model by its least margin makes it feasible
        margins = signs * (values[rows] + b)
        least = (margins - errors - 2 * ROUNDOFF * np.abs(margins)).min()
        bound = worst_square / least / least / 2 * (1 + LAST_STEPS) if least > 0 else math.inf
        plain = square / margins.min() / margins.min() / 2
    else:
        lifted = terms.target[rows] - b
        residuals = signs * (lifted - values[rows])
        errors += 2 * ROUNDOFF * (np.abs(lifted) + np.abs(residuals) + abs(epsilon))
        linear = terms.total * b + (terms.budget or 0.0) * epsilon  # at most one is not zero

        def losses(excess: Floats) -> float:
            slack = np.maximum(0, excess)
            return accurate_sum(prices * slack * slack if terms.squared else prices * slack)

        positive = worst_square / 2 + losses(residuals - epsilon + errors)
        bound = positive + linear + LAST_STEPS * (positive + abs(linear))
        plain = square / 2 + losses(residuals - epsilon) + linear
    return Bound(float(bound), float(bound - plain)) if math.isfinite(bound) else Bound(math.inf, 0)


def lower_bound(terms: Terms, c: Floats, v_square: Square) -> Bound:
    """For a c in the box, and |v|^2 of the exactly feasible c next to it."""
    sizes, target = np.abs(c), terms.target
    if terms.balanced and terms.two_sided:  # far from zero, the targets' mean would cancel
        target = target - target[sizes.argmax()]
    gains, moved = target * c, imbalance(terms, c)
    cost = 0.0 if terms.budget is not None else terms.epsilon * accurate_sum(sizes)
    if terms.squared:
        cost += accurate_sum((sizes / terms.prices * sizes)[terms.rows]) / 4
    if 0 < terms.looseness < math.inf:
        total = abs(accurate_sum(c)) + moved + (len(c) * ROUNDOFF) ** 2 * sizes.sum()
        cost += terms.looseness * total * total / 2
    allowance = v_square.error / 2 + moved * np.abs(target).max(where=c != 0, initial=0)
    allowance += LAST_STEPS * (np.abs(gains).sum() + cost + abs(v_square.value)) + TINY * c.any()
    bound = accurate_sum(gains) - cost - v_square.value / 2 - allowance
    return Bound(float(bound), float(allowance)) if math.isfinite(bound) else Bound(-math.inf, 0)
