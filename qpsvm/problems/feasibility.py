"""The dual's constraints: how far multipliers are from them, and the way back inside."""

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.numerics.summation import SAFETY, accurate_sum
from qpsvm.problems.terms import Terms


def infeasibility(terms: Terms, c: Floats) -> float:
    """How far c is from its box and from its sums, relative to its own size."""
    sizes, (lower, upper) = np.abs(c), terms.box
    if not sizes.any():
        return float(terms.homogeneous)
    outside = max(0.0, (lower - c).max(), (c - upper).max())
    return float(max(outside / sizes.max(), _misses(terms, c) / sizes.sum()))


def imbalance(terms: Terms, c: Floats) -> float:
    """A bound on the sum of the changes that would make a c in the box exactly feasible."""
    if not terms.free_intercept and terms.budget is None:
        return 0.0
    return SAFETY * _misses(terms, c) + 4 * (len(c) * ROUNDOFF) ** 2 * float(np.abs(c).sum())


def _misses(terms: Terms, c: Floats) -> float:
    miss = abs(accurate_sum(np.append(c, -terms.total) if terms.total else c))
    if terms.budget is None:
        return miss * terms.free_intercept
    over = accurate_sum(np.append(np.abs(c), -terms.budget))
    return miss * terms.free_intercept + (abs(over) if terms.exact_budget else max(over, 0.0))


def make_feasible(terms: Terms, c: Floats) -> Floats:
    """Clip c to its box, and bring its sums to what they must be, up to rounding.

    Zeros stay zeros if they can. So do multipliers at their bound, if the free ones suffice.
    """
    lower, upper = terms.box
    c = np.minimum(np.maximum(c, lower), upper)
    if _misses(terms, c) <= 4 * ROUNDOFF * np.abs(c).sum():
        return c
    rising, falling = np.maximum(c, 0), np.maximum(-c, 0)
    if not terms.free_intercept:
        assert terms.budget is not None
        signs = np.sign(c) if terms.two_sided else terms.signs
        return signs * _with_sum(rising + falling, terms.prices, terms.budget)
    if terms.homogeneous:
        down = ((terms.budget or terms.total) - terms.total) / 2
    else:
        down = min(accurate_sum(rising), accurate_sum(falling), (terms.budget or np.inf) / 2)
    return _with_sum(rising, upper, down + terms.total) - _with_sum(falling, -lower, down)


def _with_sum(sizes: Floats, limits: Floats, wanted: float) -> Floats:
    found = accurate_sum(sizes)
    missing, room = wanted - found, limits - sizes
    if missing == 0:
        return sizes
    free = np.minimum(sizes, room) if missing > 0 else sizes * (room > 0)
    if 1e-3 * free.sum() > abs(missing):
        return sizes + free * (missing / accurate_sum(free))
    if missing < 0:
        return sizes * (wanted / found)
    if (room * (sizes > 0)).sum() > missing:
        room = room * (sizes > 0)
    return np.minimum(sizes + room * (missing / (accurate_sum(room) or 1)), limits)
