"""Newton steps on thousands of free variables from one Cholesky factor.

SMO crawls when many variables are free and their Gram matrix is ill conditioned. Here all of them
move at once, and those that would leave the box are pinned to it in batches (block principal
pivoting).
"""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, solve_triangular

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics.cholesky import factorise

RIDGE = 40  # in roundoffs of K's diagonal: enough that rounding cannot make K indefinite
RELEASING_ROUNDS = 12  # after these, variables are only pinned, which cannot cycle
ROUNDS = 30


class BlockPivots:
    """Minimises 1/2 d'(K + ridge) d - residual'd over the steps d that keep c feasible.

    Each constraint a'd = value enters through its image L^-1 a. The first `sums` say that the
    sum of each group is kept. Any method may raise LinAlgError, if K is too close to singular.
    """

    def __init__(self, real: Any, sums: int = 1) -> None:
        self.L, self.groups = np.empty((0, 0), real), np.empty((sums, 0), bool)
        self.images, self.products = np.empty((sums, 0), real), np.zeros((sums, sums))
        self.constraint_of: Indices = np.empty(0, np.intp)

    def append(self, rows: Floats, signs: Floats | None = None) -> None:
        """Take in more variables, given their rows of K (overwritten), old columns first."""
        old, count = len(self.L), len(rows)
        corner = rows[:, old:]
        corner[np.diag_indices(count)] *= 1 + RIDGE * np.finfo(rows.dtype).eps
        left = _solve(self.L, rows[:, :old].T).T
        corner = _factor(corner - left @ left.T if old else corner)
        images = -self.images @ left.T
        groups = np.ones((1, count), bool) if signs is None else np.array([signs > 0, signs < 0])
        images[: len(groups)] += groups
        self.groups = np.hstack([self.groups, groups])
        images = _solve(corner, images.T).T
        if old:
            grown = np.zeros((old + count, old + count), rows.dtype)
            grown[:old, :old], grown[old:, :old], grown[old:, old:] = self.L, left, corner
        self.L = grown if old else corner
        self.images = np.hstack([self.images, images])
        self.products += images @ images.T
        self.constraint_of = np.append(self.constraint_of, np.zeros(count, np.intp))

    def improve(self, residual: Floats, c: Floats, lower: Floats, upper: Floats) -> Floats | None:
        """Better feasible values for c, or None if pivoting finds none."""
        side = first_side = (c == upper).astype(int) - (c == lower)  # +1 or -1 where pinned
        sums = len(self.groups)
        for turn in range(ROUNDS):
            pinned = np.flatnonzero(side)
            if len(pinned) >= len(c) - sums or not self.groups[:, side == 0].any(axis=1).all():
                return None
            bounds, used = np.where(side > 0, upper, lower)[pinned], self._constraints(pinned)
            # The large residuals of variables that stay put would drown the others in rounding.
            resting = np.where(side == first_side, residual * np.abs(side), 0)
            pull = _solve(self.L, residual - resting)
            excess = (self.images @ pull)[used] - np.append([0] * sums, bounds - c[pinned])
            forces = np.zeros(len(self.images), self.L.dtype)
            factor = _factor(self.products[np.ix_(used, used)])
            forces[used] = cho_solve((factor.T, False), excess, check_finite=False)
            half = pull - forces @ self.images
            moved = c + _solve(self.L, half, "T")
            moved[pinned] = bounds
            outside = (moved > upper).astype(int) - (moved < lower)
            held_back = pinned[(forces[used[sums:]] + resting[pinned]) * side[pinned] < 0]
            if not outside.any() and (len(held_back) == 0 or turn >= RELEASING_ROUNDS):
                gain = (half * (pull - half / 2)).sum(dtype=np.float64)
                return self._balanced(moved, c, lower, upper) if gain > 0 else None
            if np.count_nonzero(outside) > len(c) / (5 + 2 * turn) + 10:  # it is not settling
                return None
            side = side + outside
            side[held_back] *= turn >= RELEASING_ROUNDS
        return None

    def _constraints(self, pinned: Indices) -> Indices:
        new = pinned[self.constraint_of[pinned] == 0]
        if len(new):
            size, known = len(self.L), len(self.images)
            images = np.zeros((len(new), size), self.L.dtype)
            images[np.arange(len(new)), new] = 1
            late = new >= 2 * size // 3  # their leading zeros stay zeros, which makes them cheap
            for part, start in ((~late, 0), (late, new[late].min(initial=size))):
                images[part, start:] = _solve(self.L[start:, start:], images[part, start:].T).T
            self.images = np.vstack([self.images, images])
            across = images @ self.images.T
            self.products = np.block([[self.products, across[:, :known].T], [across]])
            self.constraint_of[new] = known + np.arange(len(new))
        return np.append(np.arange(len(self.groups)), self.constraint_of[pinned])

    def _balanced(self, moved: Floats, c: Floats, lower: Floats, upper: Floats) -> Floats | None:
        """Spread what rounding did to each sum over the variables that have room for it."""
        rooms = np.minimum(np.minimum(moved - lower, upper - moved), np.abs(moved).max())
        for group in self.groups:
            excess, room = (moved - c)[group].sum(), rooms * group
            if not abs(excess) < room.sum():
                return None
            moved = moved - room * (excess / room.sum())
        return moved


def _factor(symmetric: Floats) -> Floats:
    """Only the lower triangle of the result is the factor."""
    if not factorise(symmetric := np.ascontiguousarray(symmetric)):
        raise LinAlgError
    return symmetric


def _solve(L: Floats, right: Floats, trans: str = "N") -> Floats:
    right = right.astype(L.dtype, copy=False)
    return (
        solve_triangular(L, right, trans, lower=True, check_finite=False) if right.size else right
    )
