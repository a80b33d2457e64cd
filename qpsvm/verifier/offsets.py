"""The best intercept, and the best epsilon, for a given w. Any choice gives true bounds."""

import math

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.row_sums import Bounded
from qpsvm.problems.terms import Packed, Terms

Interval = tuple[float, float]


def best_offsets(terms: Terms, scores: Bounded, b: float | None, c: Floats) -> tuple[float, float]:
    """b, unless it is given, and epsilon, which is the problem's own unless there is a budget."""
    if b is not None and terms.budget is None:
        return b, terms.epsilon
    (rows, signs, prices), (values, errors) = terms.sides, scores
    # Aim just past each bend, where rounding costs nothing however large C is.
    past = 2 * errors + 16 * ROUNDOFF * (np.abs(terms.target) + np.abs(values))
    kinks = (terms.target - values)[rows] + signs * past[rows]
    if terms.budget is None:
        return _middle(best_intercepts(terms, kinks - signs * terms.epsilon)), terms.epsilon
    if b is None and terms.free_intercept:  # b + epsilon and b - epsilon each serve one sign
        above, below = (
            _middle(
                _least(
                    kinks[signs == s], signs[signs == s], prices[signs == s], s * terms.budget / 2
                )
            )
            for s in (1, -1)
        )
        if above >= below or terms.exact_budget:
            return (above + below) / 2, (above - below) / 2
        return _middle(best_intercepts(terms, kinks)), 0.0
    b = terms.looseness * float(c.sum()) if b is None else b
    epsilon = _middle(_least(signs * (kinks - b), np.abs(signs), prices, terms.budget))
    return b, epsilon if terms.exact_budget else max(epsilon, 0.0)


def best_intercepts(terms: Terms, kinks: Floats, b: float = 0.0) -> Interval:
    """The best changes to the intercept b, given the change at which each side's loss bends."""
    _, signs, prices = terms.sides
    if terms.looseness == 0:
        return -b, -b
    curvature = 1 / terms.looseness
    if terms.hard:  # the least margin is largest in the middle. Short of that, 1 is enough.
        low, high = float(kinks[signs > 0].max()), float(kinks[signs < 0].min())
        best = min(max(-b, low), high) if curvature and low < high else (low + high) / 2
        return best, best
    if terms.squared or curvature:
        return _least_curved(kinks, signs, prices, curvature * b, curvature, terms.squared)
    return _least(kinks, signs, prices, terms.total)


def _least(kinks: Floats, signs: Floats, prices: Floats, slope: float) -> Interval:
    """Where slope x + sum_k prices_k max(0, signs_k (kinks_k - x)) is least. It may be a ray."""
    order = np.argsort(kinks)
    below, above = _sums_around(order, signs, prices)
    rise, fall = below + max(slope, 0), above - min(slope, 0)
    falling = np.count_nonzero(rise < fall * (1 - 1e-12))
    not_rising = np.count_nonzero(rise <= fall * (1 + 1e-12))
    ends = np.concatenate([[-math.inf], kinks[order], [math.inf]])
    return float(ends[np.minimum(falling, len(kinks))]), float(ends[not_rising or 1])


def _least_curved(
    kinks: Floats, signs: Floats, prices: Floats, slope: float, curvature: float, squared: bool
) -> Interval:
    """The same with curvature x^2 / 2 added, or with the hinges squared."""
    order = np.argsort(kinks)
    below, above = _sums_around(order, signs, prices)
    # Between two kinks, the derivative is steepness x (x - middle) + level.
    middle = kinks[order[len(order) // 2]]
    steepness, level = np.full(len(below), curvature), slope + curvature * middle + below - above
    if squared:
        steepness = curvature + 2 * (below + above)
        level = (
            slope
            + curvature * middle
            - 2 * sum(_sums_around(order, signs, prices * (kinks - middle)))
        )
    ends = np.concatenate([[-math.inf], kinks[order], [math.inf]])
    place = steepness.argmin()
    if steepness[place] == 0:  # no loss at all
        return float(ends[place]), float(ends[place + 1])
    roots = middle - level / steepness
    place = np.argmax(~(roots > ends[1:]))
    return (best := float(max(roots[place], ends[place]))), best


def _sums_around(order: Floats, signs: Floats, values: Floats) -> tuple[Floats, Floats]:
    """For each gap between kinks, the sum of the negative sides below and the positive above.

    Adding each from its own end keeps small weights from being lost among large ones.
    """
    below = np.cumsum(np.append(0, (values * (signs < 0))[order]))
    return below, np.cumsum(np.append(0, (values * (signs > 0))[order][::-1]))[::-1]


def _middle(interval: Interval) -> float:
    ends = [end for end in interval if math.isfinite(end)] or [0.0]
    return sum(ends) / len(ends)


def with_boundary_inside(
    terms: Terms | Packed, scores: Bounded, c: Floats, b: float, pad: float
) -> float:
    """b, raised until every row that should have no loss is clear of it, whatever the rounding."""
    (values, errors), lossless = scores, c < terms.upper * (1 - 1e-3)
    needed = (terms.target - values + 4 * errors)[lossless].max(initial=-math.inf)
    return max(b, float(needed)) + pad * abs(b)
