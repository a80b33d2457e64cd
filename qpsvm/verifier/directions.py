"""The two vectors in feature space that a certificate compares, and their rounding errors.

w is the model's, and v = sum_i alpha_i y_i phi(x_i) is the multipliers'.
"""

import math
from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.gram import Gram
from qpsvm.numerics.summation import accurate_sum
from qpsvm.problems import sums
from qpsvm.problems.problem import Problem
from qpsvm.problems.sums import Bounded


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
    square = accurate_sum(np.square(np.append(inner, problem.centred.unseen(w))))
    scores = sums.project_rows(problem.centred.points, inner)
    return Direction(scores, Square(square, 2 * ROUNDOFF * square))


def expansion(problem: Problem, alpha: Floats, extended: bool, gram: Gram) -> Direction:
    """v for any kernel. The errors also cover the alpha next to this one that balances exactly."""
    c, magnitudes = alpha * problem.y, gram.magnitudes
    values, errors = sums.kernel_sums(problem, c, extended, gram)
    terms, sizes, moved = c * values, np.abs(c), imbalance(c)
    square_error = (sizes * errors).sum() + 2 * ROUNDOFF * np.abs(terms).sum()
    if moved <= 8 * ROUNDOFF * sizes.sum():  # otherwise alpha is a model only, and gives no dual
        reach = moved * magnitudes.max(where=c != 0, initial=0)
        largest = (np.abs(values) + errors).max(where=c != 0, initial=0)
        square_error += 2 * moved * largest + reach**2
        if problem.convexity != "known":
            errors = errors + reach * magnitudes
    return Direction(Bounded(values, errors), Square(accurate_sum(terms), float(square_error)))


def combination(problem: Problem, alpha: Floats) -> tuple[Floats, Square]:
    """v for the linear kernel, and |v|^2 for the alpha next to this one that balances exactly.

    The rows are centred, which changes nothing where y'alpha = 0.
    """
    c, points = alpha * problem.y, problem.centred.points
    v, errors = sums.combine_rows(points, c)
    donor = np.zeros(problem.n)  # the largest multiplier of the heavier class gives way
    donor[(c * math.copysign(1, accurate_sum(c))).argmax()] = imbalance(c)
    errors = errors + sums.SAFETY * np.abs(sums.combine_rows(points, donor).values)
    square_error = sums.SAFETY * float((errors * (2 * np.abs(v) + errors)).sum())
    return v, Square(accurate_sum(v * v), square_error)


def imbalance(c: Floats) -> float:
    """A bound on |sum(c)|. Taking it off one multiplier would make y'alpha exactly zero."""
    return sums.SAFETY * abs(accurate_sum(c)) + (len(c) * ROUNDOFF) ** 2 * float(np.abs(c).sum())
