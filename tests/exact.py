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
    terms = problem.terms
    # The dual has a variable from 0 up for each side of a row that has a price.
    sides = [(i, 1, C) for i, C in enumerate(terms.upper) if C]
    sides += [(i, -1, -C) for i, C in enumerate(terms.lower) if C]
    rows, signs, prices = (list(part) for part in zip(*sides, strict=True))
    with localcontext(prec=250):
        K, C = _gram(problem, number), [C if math.inf == C else number(C) for C in prices]
        K = K if terms.looseness == math.inf else K + number(terms.looseness)
        Q, epsilon = (
            K[np.ix_(rows, rows)] * np.outer(signs, signs).astype(object),
            number(terms.epsilon),
        )
        gains = np.array([s * number(terms.target[i]) - epsilon for i, s, _ in sides])
        if terms.squared:
            Q, C = Q + np.diag([1 / (2 * price) for price in C]), [math.inf] * len(C)
        # Each sum is a row of 1, -1 and 0, and its value. A budget is met with equality, which
        # for two-sided rows is no loss, since their two variables can both grow.
        free, signs = terms.looseness == math.inf, np.array(signs, object)
        sums = [(signs, number(terms.total))] * free
        if terms.budget is not None:
            budget = number(terms.budget)
            sums = (
                [((1 + s * signs) // 2, budget / 2) for s in (1, -1)]
                if free
                else [(signs**2, budget)]
            )
        return _active_set(Q, gains, C, sums, number, noise)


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


def _active_set(Q, gains, C, sums, number, noise):
    """Maximise gains'a - a'Qa / 2. Bring in one violator at a time, holding `basis` at its bend."""
    n, a, basis = len(C), np.array([number(0)] * len(C)), []
    for line, value in sums:
        for i in np.flatnonzero(line > 0):
            a[i] = min(C[i], value - line @ a)
        basis.append(np.flatnonzero(line > 0)[0])
    E = np.array([line for line, _ in sums], object).reshape(len(sums), n) * number(1)

    def room(i, sign):
        return a[i] if sign < 0 else C[i] if C[i] == math.inf else C[i] - a[i]

    def slope(i, sign):
        """Of the objective, when one variable of the basis in its sum makes up for it."""
        own = gains[i] - Q[i] @ a
        for line in E[E[:, i] != 0]:
            j = next(j for j in basis if line[j])
            own -= line[i] * line[j] * (gains[j] - Q[j] @ a)
        return sign * own

    while True:
        moves = ((i, sign) for i in range(n) if i not in basis for sign in (1, -1))
        move = next((m for m in moves if room(*m) > noise and slope(*m) > noise * 10**40), None)
        if move is None:
            return Fraction(gains @ a - a @ Q @ a / 2)
        i, sign = move
        while i not in basis:
            system = [[*Q[j, basis], *E[:, j], -sign * Q[j, i]] for j in basis]
            system += [[*line[basis], *[number(0)] * len(E), -sign * line[i]] for line in E]
            solved = np.array(_solve(system), object)
            step = solved[: len(basis)]
            curvature = Q[i, i] + sign * (np.append(Q[i, basis], E[:, i]) @ solved)
            limits = [(room(i, sign), -1)]
            if curvature > noise:
                limits.append((slope(i, sign) / curvature, -2))
            for j, rate in zip(basis, step, strict=True):
                if abs(rate) > noise and room(j, 1 if rate > 0 else -1) != math.inf:
                    limits.append((room(j, 1 if rate > 0 else -1) / abs(rate), j))
            length, stopper = min(limits)
            if length == math.inf:
                return math.inf
            a[basis] += length * step
            a[i] += sign * length
            if stopper == -1:
                break
            if stopper >= 0:
                basis.remove(stopper)
            if stopper == -2 or not all(line[basis].any() for line in E):
                basis.append(i)


def _solve(augmented):
    A = np.array(augmented, dtype=object)
    for k in range(len(A)):
        pivot = k + np.argmax(abs(A[k:, k]))
        A[[k, pivot]] = A[[pivot, k]]
        A[k] = A[k] / A[k, k]
        others = np.arange(len(A)) != k
        A[others] -= np.outer(A[others, k], A[k])
    return [line[-1] for line in A]
