"""A part's line of a `Ledger`, filled in by compiled code."""

import math
from typing import Any

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.models.ledger import FIRST_WITHOUT_BOUNDS
from qpsvm.numerics.compiled import borrowing
from qpsvm.problems.feasibility import imbalance, misses
from qpsvm.problems.terms import Packed, hinge_gaps, squared_gaps
from qpsvm.verifier.objectives import dual_bound, primal_bound

Square = tuple[float, float]  # a squared length, and its error


@borrowing
def fill_record(
    record: Any, terms: Packed, c: Floats, scores: Floats, errors: Floats, w: Square, v: Square
) -> tuple[float, float, float]:
    """Bound the model w, with the record's b and epsilon, and a feasible c, whose sum of rows is v.

    The record comes with twice the stationarity's part of the gap in that place. Return its
    shortfall, and the range of f.
    """
    b, epsilon = record.b, record.epsilon
    record.primal, above = primal_bound(terms, scores, errors, w[0], w[1], b, 0.0, epsilon)
    record.dual, below = dual_bound(terms, c, v[0], v[1], imbalance(terms, c))
    record.scale, record.rounding = max(abs(record.primal), abs(record.dual)), above + below
    miss, size = misses(terms, c)
    gaps, violation, low, high = 0.0, 0.0, math.inf, -math.inf
    convex = record.convexity < FIRST_WITHOUT_BOUNDS
    for i in range(len(c)):
        f = scores[i] + b
        for sign, price in ((1.0, terms.upper[i]), (-1.0, -terms.lower[i])):
            if price:
                excess, own = sign * (terms.target[i] - f) - epsilon, max(sign * c[i], 0.0)
                if terms.squared:
                    gaps += squared_gaps(own, price, excess)
                elif convex:
                    gaps += hinge_gaps(own, 0.0 if terms.hard else price, excess)
                else:  # this is the verdict, so it takes each score at its worst
                    doubt = errors[i] + 4 * ROUNDOFF * (abs(f) + abs(terms.target[i]))
                    below_bend = hinge_gaps(own, price, excess - doubt)
                    gaps += max(below_bend, hinge_gaps(own, price, excess + doubt))
                violation, low, high = max(violation, excess), min(low, f), max(high, f)
    if not math.isnan(terms.budget):
        gaps += abs(epsilon * (terms.budget - size))
    record.w_norm, record.dual_feasibility = math.sqrt(max(w[0], 0.0)), miss / size if size else 0
    record.primal_feasibility = violation if terms.hard else 0.0
    if not convex:  # as in `without_bounds`, for a C-SVC
        record.primal = record.dual = math.nan
        record.scale = min(record.scale, size) if size else record.scale
    finite = 0 < record.scale < math.inf
    size = record.scale if finite else size if size else 1.0
    record.complementarity = gaps / size
    record.stationarity = math.sqrt(record.stationarity / (2 * size))
    gap = (record.primal - record.dual) / record.scale if finite else math.inf
    gap = gap if convex else record.complementarity
    return max(gap, record.primal_feasibility), low, high
