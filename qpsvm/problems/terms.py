"""The general problem, of which every family is a case (docs/mathematics.md).

With f(x) = w.phi(x) + b and r_i = target_i - f(x_i), minimise

    |w|^2 / 2 + sum_i L_i + total b  [+ budget epsilon]  [+ b^2 / (2 looseness)]

    L_i = upper_i max(0, r_i - epsilon)^p + |lower_i| max(0, -r_i - epsilon)^p

The dual has one multiplier c_i a row, with w = sum_i c_i phi(x_i). It maximises

    target'c - c'Kc / 2 - epsilon |c|_1  [- looseness sum(c)^2 / 2]  [- sum_i ridge_i c_i^2 / 2]

over lower <= c <= upper. A free intercept adds sum(c) = total, and a budget replaces the term in
epsilon by a limit on |c|_1. With p = 2, the box keeps only its signs, and the ridge comes in.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from qpsvm.common.arrays import ROUNDOFF, Floats, Frozen, Indices, read_only
from qpsvm.common.caching import cached_property


class Sides(NamedTuple):
    """The losses as one-sided hinges, price x max(0, sign x r - epsilon)^p: one or two a row.

    Each has a slack in the primal, and a multiplier from 0 up in the dual. A row's c is the sum of
    sign x multiplier over its sides.
    """

    rows: Indices
    signs: Floats
    prices: Floats


class Packed(NamedTuple):
    """`Terms` as compiled code reads them. No budget is NaN."""

    target: Floats
    lower: Floats
    upper: Floats
    signs: Floats
    hard: bool
    two_sided: bool
    epsilon: float
    squared: bool
    total: float
    budget: float
    exact_budget: bool
    looseness: float


@register_jitable
def hinge_gaps(multipliers: Any, prices: Any, excess: Any) -> Any:
    """The sides' terms of the duality gap. Compiled code may call it."""
    return abs((multipliers - prices * (excess >= 0)) * excess)


@register_jitable
def squared_gaps(multipliers: Any, prices: Any, excess: Any) -> Any:
    """The same for squared hinges."""
    miss = 2 * prices * excess * (excess > 0) - multipliers
    return abs(multipliers * excess * (excess < 0)) + miss * miss / (4 * prices)


@dataclass(frozen=True, eq=False)
class Terms(Frozen):
    """The numbers of the general problem.

    Attributes
    ----------
    target, lower, upper : one each a row. A row without weight has lower = upper = 0.
    signs : c = signs x alpha, where alpha is the multiplier that users see
    epsilon : half the width of the zone without loss, unless there is a budget
    squared : whether p is 2
    total : what the multipliers sum to. It is 0 unless the intercept is free.
    budget : if given, epsilon is a variable from 0 up, and |c|_1 <= budget
    exact_budget : whether epsilon may also be negative, so that |c|_1 = budget
    looseness : inf for a free intercept, 0 for none, and scaling^2 for a penalised one
    """

    target: Floats
    lower: Floats
    upper: Floats
    signs: Floats
    epsilon: float = 0.0
    squared: bool = False
    total: float = 0.0
    budget: float | None = None
    exact_budget: bool = False
    looseness: float = math.inf

    @property
    def free_intercept(self) -> bool:
        return self.looseness == math.inf

    @property
    def balanced(self) -> bool:
        """Whether sum(c) = 0. Only then may the data be moved, or K be indefinite elsewhere."""
        return self.free_intercept and self.total == 0

    @property
    def homogeneous(self) -> bool:
        """Whether c = 0 is ruled out. Then the targets are 0, and the optimum is -|w|^2 / 2."""
        return self.total != 0 or self.exact_budget

    @cached_property
    def prices(self) -> Floats:
        """What a unit of loss costs on each row's dearer side."""
        return read_only(np.maximum(self.upper, -self.lower))

    @cached_property
    def rows(self) -> Indices:
        """The rows that have weight."""
        return read_only(np.flatnonzero(self.prices))

    @cached_property
    def hard(self) -> bool:
        """Whether no loss is allowed at any price."""
        return math.isinf(self.prices[self.rows[0]])

    @cached_property
    def two_sided(self) -> bool:
        return bool(self.upper[self.rows[0]] > 0 > self.lower[self.rows[0]])

    @cached_property
    def sides(self) -> Sides:
        """In the order of the rows. If rows have two, all those with the sign +1 come first."""
        rows = self.rows
        if self.two_sided:
            signs, prices = np.repeat([1.0, -1.0], len(rows)), (self.upper[rows], -self.lower[rows])
            return Sides(*map(read_only, (np.tile(rows, 2), signs, np.concatenate(prices))))
        return Sides(rows, read_only(self.signs[self.each]), read_only(self.prices[self.each]))

    @cached_property
    def each(self) -> Indices | slice:
        """An index from rows to sides. Where they are the same, it copies nothing."""
        if self.two_sided:
            return self.sides.rows
        return slice(None) if len(self.rows) == len(self.target) else self.rows

    @cached_property
    def packed(self) -> Packed:
        rows = np.array([self.target, self.lower, self.upper, self.signs], float)
        budget = math.nan if self.budget is None else float(self.budget)
        loss = self.hard, self.two_sided, float(self.epsilon), bool(self.squared)
        sums = float(self.total), budget, bool(self.exact_budget), float(self.looseness)
        return Packed(rows[0], rows[1], rows[2], rows[3], *loss, *sums)

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The least and the greatest c."""
        if not self.squared:
            return self.lower, self.upper
        return np.where(self.lower < 0, -np.inf, 0), np.where(self.upper > 0, np.inf, 0)

    @cached_property
    def spread(self) -> float:
        """The size of what f has to fit: how far the targets reach from the best constant."""
        target = self.target[self.rows]
        return float(np.ptp(target) / 2 if self.free_intercept else np.abs(target).max())

    @property
    def fits_a_constant(self) -> bool:
        """Whether w = 0 has no loss, but for the rounding of the targets."""
        if not self.two_sided:
            return False
        return bool(
            self.spread <= self.epsilon + 4 * ROUNDOFF * np.abs(self.target[self.rows]).max()
        )

    def on_sides(self, c: Floats) -> Floats:
        """The multiplier of each side."""
        multipliers = c[self.each] * self.sides.signs
        return np.maximum(multipliers, 0) if self.two_sided else multipliers

    def on_rows(self, values: Floats) -> Floats:
        """Add up a value for each side into one for each row."""
        if isinstance(self.each, slice):
            return values
        return np.bincount(self.each, values, len(self.target))

    def excesses(self, f: Floats, epsilon: float) -> Floats:
        """By how much each side is past its bend. Where that is positive, it is the slack."""
        return self.sides.signs * (self.target - f)[self.each] - epsilon

    def row_gaps(self, c: Floats, f: Floats, epsilon: float) -> Floats:
        """Each row's term of the duality gap, which is zero where complementary slackness holds."""
        a, excess, C = self.on_sides(c), self.excesses(f, epsilon), self.sides.prices
        if self.squared:
            gaps = squared_gaps(a, C, excess)
        else:  # the hard margin has no slack to price
            gaps = hinge_gaps(a, 0.0 if self.hard else C, excess)
        return self.on_rows(gaps)
