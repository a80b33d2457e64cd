"""Proofs that A x = target has a solution x >= 0.

Each returns such an x, rounded, or None if it could not prove one. Equations are arrays of exact
numbers: doubles, or python-flint's rationals.
"""

import math
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from scipy.linalg import qr, solve_triangular
from scipy.optimize import nnls

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.numerics.compiled import clock
from qpsvm.problems.answers import OutOfTime

NNLS_WORK = 1e9  # unknowns x equations x the smaller of the two
REPEAT = 1e-11  # an equation is a near repeat if the others explain all but this share of it


def rational(values: Floats) -> Floats:
    return np.frompyfunc(lambda value: fmpq(*float(value).as_integer_ratio()), 1, 1)(values)


def by_simplex(A: Floats, target: Floats, deadline: float = math.inf) -> Floats | None:
    """Phase one of the simplex method under Bland's rule, for target >= 0. It misses none."""
    lines = np.column_stack([A, target]) + fmpq(0)
    tableau = np.array([fmpq_mat([line]).numer_denom()[0].entries() for line in lines.tolist()])
    tableau = np.vstack([tableau, tableau.sum(axis=0)])  # the last line is the infeasibility
    m, n = A.shape
    basis, divisor = list(range(n, n + m)), 1
    while tableau[-1, -1] > 0:
        if clock() >= deadline:
            raise OutOfTime
        improving = np.flatnonzero(tableau[-1, :-1] > 0)
        if len(improving) == 0:
            return None
        column = tableau[:, improving[0]].copy()
        *_, leaving = min(
            (fmpq(tableau[i, -1], column[i]), basis[i], i) for i in range(m) if column[i] > 0
        )
        pivot_line = tableau[leaving].copy()
        tableau = (tableau * column[leaving] - np.outer(column, pivot_line)) // divisor
        tableau[leaving], basis[leaving], divisor = pivot_line, improving[0], column[leaving]
    x = np.zeros(n + m)
    x[basis] = [_rounded(fmpq(value, divisor)) for value in tableau[:-1, -1]]
    return x[:n]


def by_elimination(A: Floats, target: Floats, guess: Floats, basis: Indices) -> Floats | None:
    """Solve for the unknowns `basis` in rationals, and leave the others as in `guess`."""
    x = guess.copy()
    x[basis] = 0
    rest = np.flatnonzero(x)
    right = target - A[:, rest] @ rational(x[rest]) if len(rest) else target
    echelon, rank = fmpq_mat(np.column_stack([A[:, basis], right]).tolist()).rref()
    for line in echelon.tolist()[:rank]:
        leading = next(place for place, value in enumerate(line) if value)
        if leading == len(basis) or line[-1] < 0:
            return None
        x[basis[leading]] = _rounded(line[-1])
    return x


def by_contraction(A: Floats, target: Floats, guess: Floats, basis: Indices) -> bool:
    """Whether there is a solution near `guess`, by Rump's test, in doubles.

    Each entry of A is the true one, rounded. If R nearly inverts the square matrix B of the columns
    `basis`, so that |I - RB| < 1/2, then B is regular, and a solution lies within
    2 |R (target - A guess)| of the guess, in the maximum norm.
    """
    binding = A[:, guess > 0].any(axis=1) | (target != 0)
    if len(basis) != np.count_nonzero(binding) or np.abs(A[binding]).max(axis=1).min() < 1e-200:
        return False
    A, target = _balanced(A[binding], target[binding])
    B, slack = A[:, basis], 2 * (np.count_nonzero(guess) + 3) * ROUNDOFF
    try:
        R = np.linalg.inv(B)
    except np.linalg.LinAlgError:
        return False
    sizes, R_sizes = np.abs(A) + 1e-100, np.abs(R)  # the constant covers underflow
    rounding = slack * (R_sizes @ sizes[:, basis].sum(axis=1))
    contraction = np.abs(np.eye(len(B)) - R @ B).sum(axis=1) + rounding
    residual = np.abs(target - A @ guess) + slack * (sizes @ guess + np.abs(target))
    return bool(contraction.max() < 0.4 and 2 * (R_sizes @ residual).max() < guess[basis].min())


def guess_solution(A: Floats, target: Floats, start: Floats) -> tuple[Floats, Indices]:
    """An x >= 0 that holds up to rounding, and independent columns on which it is large.

    There are no such columns if no x was found.
    """
    A, target = _balanced(A, target)
    if A.size * min(A.shape) <= NNLS_WORK:
        try:
            x = nnls(A, target, maxiter=10 * max(A.shape))[0]
        except RuntimeError:  # it cycled
            x = start
        x = np.where(x > 1e-14, x, 0)
    else:  # the least relative change of the start is quicker, but keeps more columns
        x, normal = start, (A * start) @ A.T
        normal[np.diag_indices_from(normal)] *= 1 + 1e-12  # equations may repeat each other
        for _ in range(3):
            x = np.maximum(0, x * (1 + np.linalg.solve(normal, target - A @ x) @ A))
    used = np.flatnonzero(x)
    if not np.abs(A @ x - target).max() < 1e-9:
        return x, used[:0]
    _, order, rank = _pivoted(A[:, used] * x[used], 1e-14)
    return x, used[order[:rank]]


def has_near_repeats(A: Floats) -> bool:
    return _pivoted(_balanced(A, A[:, 0])[0].T, REPEAT)[2] < min(A.shape)


def without_near_repeats(A: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The same equations in doubles, with what the others explain taken off each near repeat.

    A column of data that was computed from others differs from their combination by its rounding.
    That is an equation like any other, but doubles see it only once the rest is gone.
    """
    rough = np.vectorize(_rounded)(A)
    scales = np.abs(rough).max(axis=1)
    R, order, rank = _pivoted(rough.T / scales, REPEAT)
    firm, repeats = order[:rank], order[rank:]
    shares = (
        solve_triangular(R[:rank, :rank], R[:rank, rank:]).T * scales[repeats, None] / scales[firm]
    )
    lines = np.column_stack([A, target])
    if len(repeats):  # any shares keep the solutions as they are
        explained = fmpq_mat(
            rational(np.nan_to_num(shares, posinf=0, neginf=0)).tolist()
        ) * fmpq_mat(lines[firm].tolist())
        lines[repeats] -= np.array(explained.tolist())
    rough = np.vectorize(_rounded)(lines[lines.any(axis=1)])
    return rough[:, :-1], rough[:, -1]


def _balanced(A: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Each equation over a power of two near its size, so that units do not matter."""
    scales = np.ldexp(1.0, np.frexp(np.abs(A).max(axis=1))[1])
    return A / scales[:, None], target / scales


def _pivoted(M: Floats, noise: float) -> tuple[Floats, Indices, int]:
    """R of a QR factorisation, its order of the columns, and how many are independent."""
    R, order = qr(M, mode="r", pivoting=True)
    return R, order, int(np.count_nonzero(np.abs(R.diagonal()) > noise * abs(R[0, 0])))


def _rounded(value: Any) -> float:
    """The nearest double, but never zero unless it is exactly, since zeros are evidence."""
    exact = fmpq(value)
    return int(exact.p) / int(exact.q) or (math.ulp(0.0) if exact else 0.0)
