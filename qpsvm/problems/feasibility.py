"""The dual's constraints: how far multipliers are from them, and the way back inside."""

import math

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.numerics.compiled import borrowing, inner
from qpsvm.numerics.summation import SAFETY, accurate_sum, two_sum
from qpsvm.problems.terms import Packed, Terms


def infeasibility(terms: Terms, c: Floats) -> float:
    """How far c is from its box and from its sums, relative to its own size."""
    sizes, (lower, upper) = np.abs(c), terms.box
    if not sizes.any():
        return float(terms.homogeneous)
    outside = max(0.0, (lower - c).max(), (c - upper).max())
    miss, size = misses(terms.packed, c)
    return float(max(outside / sizes.max(), miss / size))


@borrowing
def imbalance(terms: Packed, c: Floats) -> float:
    """A bound on the sum of the changes that would make a c in the box exactly feasible."""
    if terms.looseness < math.inf and math.isnan(terms.budget):
        return 0.0
    miss, size = misses(terms, c)
    return SAFETY * miss + 4 * (len(c) * ROUNDOFF) * (len(c) * ROUNDOFF) * size


@borrowing
def misses(terms: Packed, c: Floats) -> tuple[float, float]:
    """By how much the sums of c are wrong, and |c|_1."""
    total = size = total_lost = size_lost = 0.0
    for i in range(len(c)):
        total, error = two_sum(total, c[i])
        total_lost += error
        size, error = two_sum(size, abs(c[i]))
        size_lost += error
    total, error = two_sum(total, -terms.total)
    miss = abs(total + (total_lost + error)) if terms.looseness == math.inf else 0.0
    if not math.isnan(terms.budget):
        over, error = two_sum(size, -terms.budget)
        over += size_lost + error
        miss += 0.0 if over < 0 and not terms.exact_budget else abs(over)
    return miss, size


def make_feasible(terms: Terms, c: Floats) -> Floats:
    """Clip c to its box, and bring its sums to what they must be, up to rounding.

    Zeros stay zeros if they can. So do multipliers at their bound, if the free ones suffice.
    """
    c = np.array(c, float)
    return _mended(terms, c) if clip(terms.packed, c) else c


@borrowing
def clip(terms: Packed, c: Floats) -> bool:
    """Put c in its box, and say whether its sums are then off by more than rounding."""
    for i in range(len(c)):
        low, high = -_limit(terms.squared, -terms.lower[i]), _limit(terms.squared, terms.upper[i])
        c[i] = low if c[i] < low else high if c[i] > high else c[i]
    miss, size = misses(terms, c)
    return miss > 4 * ROUNDOFF * size


def _mended(terms: Terms, c: Floats) -> Floats:
    """A c in the box, with its sums put right."""
    (lower, upper), budget = terms.box, math.inf if terms.budget is None else float(terms.budget)
    if not terms.free_intercept:  # the budget is the only sum
        _set_sum(sizes := np.abs(c), np.maximum(upper, -lower), budget, np.empty(len(c)))
        return np.where((c < 0) | (upper == 0), -sizes, sizes)
    rising, falling = np.maximum(c, 0.0), np.maximum(-c, 0.0)
    if terms.total or terms.exact_budget:
        down = budget / 2 if terms.exact_budget else 0.0
    else:
        down = min(accurate_sum(rising), accurate_sum(falling), budget / 2)
    # Read-only limits would be compiled for a second time.
    _set_sum(rising, upper.copy(), down + terms.total, np.empty(len(c)))
    _set_sum(falling, -lower, down, np.empty(len(c)))
    return rising - falling


@inner
def _limit(squared: bool, price: float) -> float:
    return math.inf if squared and price > 0 else price


@borrowing
def _set_sum(sizes: Floats, limits: Floats, wanted: float, shares: Floats) -> None:
    found = accurate_sum(sizes)
    missing, room_in_use = wanted - found, 0.0
    if missing == 0:
        return
    for i in range(len(sizes)):
        room = limits[i] - sizes[i]
        shares[i] = min(sizes[i], room) if missing > 0 else sizes[i] * (room > 0)
        room_in_use += room if sizes[i] > 0 else 0.0
    if not 1e-3 * accurate_sum(shares) > abs(missing):  # the free ones do not suffice
        for i in range(len(sizes)):
            if missing < 0:
                sizes[i] *= wanted / found
            shares[i] = limits[i] - sizes[i] if sizes[i] > 0 or room_in_use <= missing else 0.0
        if missing < 0:
            return
    whole = accurate_sum(shares)
    for i in range(len(sizes) if whole else 0):
        sizes[i] = min(sizes[i] + shares[i] * (missing / whole), limits[i])
