"""The two vectors in feature space that a certificate compares, and their rounding errors.

w is the model's, and v = sum_i c_i phi(x_i) is the multipliers'. Doubles meet the dual's sums only
up to rounding, so the errors of v also cover the c next to this one that meets them exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.gram import Gram
from qpsvm.kernels.row_sums import Bounded, combine_rows, project_rows
from qpsvm.numerics.compiled import borrowing
from qpsvm.numerics.summation import SAFETY, accurate_sum, two_sum
from qpsvm.problems.feasibility import imbalance
from qpsvm.problems.problem import Problem
from qpsvm.problems.terms import Packed


class Square(NamedTuple):
    """A squared length that lies within `error` of the exact one."""

    value: float
    error: float


class Direction(NamedTuple):
    """A vector w in feature space, known by w.phi(x_i) for each row and by |w|^2."""

    scores: Bounded
    square: Square


def explicit(problem: Problem, w: Floats) -> Direction:
    """w, given for all the user's columns."""
    inner = problem.centred.inner(w)
    square = square_of_weights(np.append(inner, problem.centred.unseen(w)))
    return Direction(project_rows(problem.centred.points, inner), square)


def square_of_weights(w: Floats) -> Square:
    square = accurate_sum(w * w)
    return Square(square, 2 * ROUNDOFF * square)


def expansion(
    problem: Problem, c: Floats, sums: Bounded, gram: Gram, repaired: bool = True
) -> Direction:
    """v for any kernel, from K c. A c that was not `repaired` is a model only, with no dual."""
    magnitudes, (values, errors) = gram.magnitudes, sums
    terms = problem.terms.packed
    moved = imbalance(terms, c) if repaired else 0.0
    square, error, reach = square_of(terms, c, values, errors, np.array(magnitudes), moved)
    if problem.convexity != "known":
        errors = errors + reach * magnitudes
    return Direction(Bounded(values, errors), Square(square, error))


@borrowing
def square_of(
    terms: Packed, c: Floats, scores: Floats, errors: Floats, magnitudes: Floats, moved: float
) -> tuple[float, float, float]:
    """|v|^2 from K c, its error if c may change by `moved` in all, and how far that moves v."""
    square = lost = error = longest = largest = 0.0
    any_row = terms.total != 0 or terms.exact_budget  # a sum may have to grow
    for i in range(len(c)):
        square, part = two_sum(square, c[i] * scores[i])
        lost += part
        error += abs(c[i]) * errors[i] + 2 * ROUNDOFF * abs(c[i] * scores[i])
        if terms.upper[i] > terms.lower[i] if any_row else c[i] != 0:
            longest, largest = max(longest, magnitudes[i]), max(largest, abs(scores[i]) + errors[i])
    reach = moved * longest
    return square + lost, error + 2 * moved * largest + reach * reach, reach


def combination(problem: Problem, c: Floats) -> tuple[Bounded, Square]:
    """v for the linear kernel, and |v|^2. Its rows are centred only where that changes nothing."""
    terms, points = problem.terms, problem.centred.points
    v, errors = combine_rows(points, c)
    if terms.balanced and terms.budget is None:  # the heavier side's largest multiplier gives way
        donor = np.zeros(problem.n)
        donor[(c * math.copysign(1, accurate_sum(c))).argmax()] = imbalance(terms.packed, c)
        errors = errors + SAFETY * np.abs(combine_rows(points, donor).values)
    elif moved := imbalance(terms.packed, c):  # any row may have to
        errors = errors + SAFETY * moved * problem.centred.column_sizes
    return Bounded(v, errors), square_of_sum(Bounded(v, errors))


def square_of_sum(sums: Bounded) -> Square:
    v, errors = sums
    square_error = SAFETY * float((errors * (2 * np.abs(v) + errors)).sum())
    return Square(accurate_sum(v * v), square_error)
