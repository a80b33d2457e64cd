"""The primal and the dual objective, each at its worst within rounding (docs/certificate.md)."""

import math
from typing import NamedTuple

from qpsvm.common.arrays import ROUNDOFF, TINY, Floats
from qpsvm.numerics.compiled import borrowing, inner
from qpsvm.numerics.summation import two_sum
from qpsvm.problems.feasibility import imbalance
from qpsvm.problems.terms import Packed, Terms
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
    numbers = map(float, (*model.square, *offsets))
    return Bound(*primal_bound(terms.packed, *model.scores, *numbers))


def lower_bound(terms: Terms, c: Floats, v_square: Square) -> Bound:
    """For a c in the box, and |v|^2 of the exactly feasible c next to it."""
    return Bound(*dual_bound(terms.packed, c, *map(float, v_square), imbalance(terms.packed, c)))


@borrowing
def primal_bound(
    terms: Packed,
    scores: Floats,
    errors: Floats,
    square: float,
    square_error: float,
    b: float,
    b_error: float,
    epsilon: float,
) -> tuple[float, float]:
    """`upper_bound` for compiled callers. A NaN anywhere must reach the bound."""
    penalty = b / terms.looseness * b if b else 0.0
    worst_square = _positive(square + square_error) + penalty + TINY
    least = plain_least = math.inf
    losses = lost = plain_losses = plain_lost = 0.0
    for i in range(len(scores)):
        for sign, price in ((1.0, terms.upper[i]), (-1.0, -terms.lower[i])):
            if price == 0:
                continue
            error = errors[i] + (b_error + TINY)
            if terms.hard:
                margin = sign * (scores[i] + b)
                worst = margin - error - 2 * ROUNDOFF * abs(margin)
                least, plain_least = min(least, worst if worst > 0 else 0), min(plain_least, margin)
                continue
            lifted = terms.target[i] - b
            residual = sign * (lifted - scores[i])
            error += 2 * ROUNDOFF * (abs(lifted) + abs(residual) + abs(epsilon))
            losses, part = two_sum(losses, _loss(terms.squared, price, residual - epsilon + error))
            plain_losses, plain_part = two_sum(
                plain_losses, _loss(terms.squared, price, residual - epsilon)
            )
            lost, plain_lost = lost + part, plain_lost + plain_part
    if terms.hard:  # dividing the model by its least margin makes it feasible
        bound = worst_square / least / least / 2 * (1 + LAST_STEPS) if least > 0 else math.inf
        plain = (square + penalty) / plain_least / plain_least / 2
    else:
        linear = terms.total * b if math.isnan(terms.budget) else terms.budget * epsilon
        positive = worst_square / 2 + (losses + lost)
        bound = positive + linear + LAST_STEPS * (positive + abs(linear))
        plain = (square + penalty) / 2 + (plain_losses + plain_lost) + linear
    return (bound, bound - plain) if math.isfinite(bound) else (math.inf, 0.0)


@inner
def _positive(x: float) -> float:
    return 0.0 if x < 0 else x


@inner
def _loss(squared: bool, price: float, excess: float) -> float:
    slack = _positive(excess)
    return price * slack * slack if squared else price * slack


@borrowing
def dual_bound(
    terms: Packed, c: Floats, square: float, square_error: float, moved: float
) -> tuple[float, float]:
    """`lower_bound` for compiled callers. `moved` is the imbalance of c."""
    origin = heaviest = 0.0
    if terms.two_sided and terms.looseness == math.inf and not terms.total:
        for i in range(len(c)):  # far from zero, the targets' mean would cancel
            if abs(c[i]) > heaviest:
                origin, heaviest = terms.target[i], abs(c[i])
    tube = terms.epsilon if math.isnan(terms.budget) else 0.0
    gain = gain_lost = cost = cost_lost = total = total_lost = size = gain_size = farthest = 0.0
    for i in range(len(c)):
        if c[i] == 0:
            continue
        target, own = terms.target[i] - origin, abs(c[i])
        ridge = own / max(terms.upper[i], -terms.lower[i]) * own / 4 if terms.squared else 0.0
        gain, first = two_sum(gain, target * c[i])
        cost, second = two_sum(cost, tube * own + ridge)
        total, third = two_sum(total, c[i])
        gain_lost, cost_lost, total_lost = gain_lost + first, cost_lost + second, total_lost + third
        size, gain_size = size + own, gain_size + abs(target * c[i])
        farthest = max(farthest, abs(target))
    cost += cost_lost
    if 0 < terms.looseness < math.inf:
        total = abs(total + total_lost) + moved + (len(c) * ROUNDOFF) * (len(c) * ROUNDOFF) * size
        cost += terms.looseness * total * total / 2
    allowance = square_error / 2 + moved * farthest
    allowance += LAST_STEPS * (gain_size + cost + abs(square)) + TINY * (size > 0)
    bound = (gain + gain_lost) - cost - square / 2 - allowance
    return (bound, allowance) if math.isfinite(bound) else (-math.inf, 0.0)
