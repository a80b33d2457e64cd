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
    if clip(terms.packed, c := np.array(c, float)):  # few answers need the rest compiled
        mend_sums(terms.packed, c, np.empty((5, len(c))))
    return c


@borrowing
def clip(terms: Packed, c: Floats) -> bool:
    """Put c in its box, and say whether its sums are then off by more than rounding."""
    for i in range(len(c)):
        low, high = -_limit(terms.squared, -terms.lower[i]), _limit(terms.squared, terms.upper[i])
        c[i] = low if c[i] < low else high if c[i] > high else c[i]
    miss, size = misses(terms, c)
    return miss > 4 * ROUNDOFF * size


@borrowing
def mend_sums(terms: Packed, c: Floats, work: Floats) -> None:
    """Put the sums of a c in the box right, given five lines of work space."""
    n, budget = len(c), math.inf if math.isnan(terms.budget) else terms.budget
    rising, falling, above, below = work[0, :n], work[1, :n], work[2, :n], work[3, :n]
    for i in range(n):
        rising[i], falling[i] = max(c[i], 0.0), max(-c[i], 0.0)
        above[i], below[i] = (
            _limit(terms.squared, terms.upper[i]),
            _limit(terms.squared, -terms.lower[i]),
        )
    if terms.looseness < math.inf:  # the budget is the only sum
        for i in range(n):
            rising[i], above[i] = abs(c[i]), max(above[i], below[i])
        _set_sum(rising, above, budget, work[4, :n])
        for i in range(n):
            c[i] = -rising[i] if c[i] < 0 or terms.upper[i] == 0 else rising[i]
        return
    if terms.total or terms.exact_budget:
        down = budget / 2 if terms.exact_budget else 0.0
    else:
        down = min(accurate_sum(rising), accurate_sum(falling), budget / 2)
    _set_sum(rising, above, down + terms.total, work[4, :n])
    _set_sum(falling, below, down, work[4, :n])
    for i in range(n):
        c[i] = rising[i] - falling[i]


@inner
def _limit(squared: bool, price: float) -> float:
    return math.inf if squared and price > 0 else price


@inner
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
