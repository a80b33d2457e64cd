"""The optimum of a small SVM in exact arithmetic, sharing no code with the package.

Linear, polynomial and precomputed kernels are rational. For exponentials, 250 digits stand in.
"""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np


def exact_optimum(problem):
    """The optimum as a Fraction, or math.inf for a hard margin that does not exist."""
    radial = problem.kernel.name in ("rbf", "laplacian")
    number, noise = (Decimal, Decimal("1e-200")) if radial else (Fraction, 0)
    rows = np.flatnonzero(problem.upper)
    with localcontext(prec=250):
        K = _gram(problem, number)[np.ix_(rows, rows)]
        C = [math.inf if problem.hard_margin else number(C) for C in problem.upper[rows]]
        return _active_set(K, problem.y[rows].astype(int).tolist(), C, number, noise)


def _gram(problem, number):
    kernel = problem.kernel
    X = problem.X if isinstance(problem.X, np.ndarray) else problem.X.toarray()
    X = np.vectorize(number, otypes=[object])(X)
    if kernel.name == "precomputed":
        return X
    if kernel.name == "linear":
        return X @ X.T
    if kernel.name == "poly":
        base = number(kernel.gamma) * (X @ X.T) + number(kernel.coef0)
        return base**kernel.degree
    distances = (abs(X[:, None] - X) ** (2 if kernel.name == "rbf" else 1)).sum(axis=2)
    return np.exp(-np.minimum(number(kernel.gamma) * distances, number(1000)))


def _active_set(K, y, C, number, noise):
    """Bring in one violating row at a time, holding the rows of `basis` on the margin."""
    n, basis = len(y), [0]
    c = np.array([number(0)] * n)  # y * alpha

    def room(i, sign):
        if sign * y[i] < 0:
            return abs(c[i])
        return C[i] if C[i] == math.inf else C[i] - abs(c[i])

    def slope(i, sign):
        return sign * (y[i] - K[i] @ c - y[basis[0]] + K[basis[0]] @ c)

    while True:
        moves = ((i, sign) for i in range(n) if i not in basis for sign in (1, -1))
        move = next((m for m in moves if room(*m) > noise and slope(*m) > noise * 10**40), None)
        if move is None:
            return Fraction(sum(abs(c)) - c @ K @ c / 2)
        i, sign = move
        while i not in basis:
            system = [[*K[j, basis], number(1), -sign * K[j, i]] for j in basis]
            *step, shift = _solve([*system, [*[number(1)] * len(basis), number(0), number(-sign)]])
            curvature = K[i, i] + sign * (K[i, basis] @ np.array(step) + shift)
            limits = [(room(i, sign), -1)]
            if curvature > noise:
                limits.append((slope(i, sign) / curvature, -2))
            for j, rate in zip(basis, step, strict=True):
                if abs(rate) > noise and room(j, 1 if rate > 0 else -1) != math.inf:
                    limits.append((room(j, 1 if rate > 0 else -1) / abs(rate), j))
            length, stopper = min(limits)
            if length == math.inf:
                return math.inf
            c[basis] += length * np.array(step)
            c[i] += sign * length
            if stopper == -1:
                break
            if stopper >= 0:
                basis.remove(stopper)
            if stopper == -2 or not basis:
                basis.append(i)


def _solve(augmented):
    A = np.array(augmented, dtype=object)
    for k in range(len(A)):
        pivot = k + np.argmax(abs(A[k:, k]))
        A[[k, pivot]] = A[[pivot, k]]
        A[k] = A[k] / A[k, k]
        others = np.arange(len(A)) != k
        A[others] -= np.outer(A[others, k], A[k])
    return list(A[:, -1])
