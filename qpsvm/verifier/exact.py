"""A small linear feasibility problem, decided in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np

from qpsvm.core.arrays import Floats


def nonnegative_solution(A: Floats, target: Floats) -> Floats | None:
    """An x >= 0 with A x = target, for rational A and target >= 0, or None if there is none.

    Phase one of the simplex method under Bland's rule, with integer pivoting.
    """
    lines = [[Fraction(value) for value in line] for line in np.column_stack([A, target]).tolist()]
    scales = [math.lcm(*(value.denominator for value in line)) for line in lines]
    whole = [
        [int(value * scale) for value in line] for line, scale in zip(lines, scales, strict=True)
    ]
    tableau = np.array(whole, dtype=object)
    tableau = np.vstack([tableau, tableau.sum(axis=0)])  # the last line is the infeasibility
    m, n = A.shape
    basis, divisor = list(range(n, n + m)), 1
    while tableau[-1, -1] > 0:
        improving = np.flatnonzero(tableau[-1, :-1] > 0)
        if len(improving) == 0:
            return None
        column = tableau[:, improving[0]].copy()
        *_, leaving = min(
            (Fraction(tableau[i, -1], column[i]), basis[i], i) for i in range(m) if column[i] > 0
        )
        pivot_line = tableau[leaving].copy()
        tableau = (tableau * column[leaving] - np.outer(column, pivot_line)) // divisor
        tableau[leaving], basis[leaving], divisor = pivot_line, improving[0], column[leaving]
    x = np.zeros(n + m)
    x[basis] = tableau[:-1, -1] / divisor
    return x[:n]
