"""The dual recast for steps in pairs, which keep the sum of a group of variables fixed.

| intercept | budget | how                                                                      |
|-----------|--------|--------------------------------------------------------------------------|
| free      | no     | One group, as it stands                                                  |
| free      | yes    | Two groups, one for each sign                                            |
| otherwise | no     | One more variable, the anchor, takes up the sum. Its ridge is looseness  |
| otherwise | yes    | The variables are signs x c, and looseness is added to the kernel        |
"""

import copy
import math

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.common.caching import cached_property
from qpsvm.kernels.gram import Gram
from qpsvm.problems.answers import Request
from qpsvm.problems.problem import Problem
from qpsvm.solvers.blocks.active_set import pivot, pivot_uphill
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.blocks.step import Box
from qpsvm.solvers.dual import SMALL, Dual

LONGEST_RAY = 1e60  # c times K, far past where doubles can resolve a margin
PASS = 0.1  # steps a variable that count as an iteration of LIBLINEAR, which moves them all
TWO_LEVELS = 10  # steps in working sets, whose choice is poorer, that count as one over all rows


class Paired(Dual):
    def __init__(self, problem: Problem, request: Request, steps: int = 0) -> None:
        super().__init__(problem, request, steps=steps)
        free, self.factors = self.terms.free_intercept, np.ones(len(self))
        if self.terms.hard:  # along a ray, multipliers would grow until they overflow
            most = LONGEST_RAY / max(problem.gram.magnitudes.max() ** 2, 1e-200)
            self.lower, self.upper = self.lower.clip(-most), self.upper.clip(max=most)
            self.c = self.c.clip(-most, most)
        self.own = len(self)  # the variables that stand for rows
        self.split = free and self.budget is not None
        self.anchored, self.flipped = (
            not free and self.budget is None,
            not free and self.budget is not None,
        )
        if self.anchored:
            anchor = {
                "rows": self.rows[0],
                "factors": 0,
                "signs": 0,
                "target": 0,
                "c": -self.c.sum(),
            }
            anchor |= {"lower": -math.inf, "upper": math.inf, "ridge": self.terms.looseness}
            for name, value in anchor.items():
                setattr(self, name, np.append(getattr(self, name), value))
        elif self.flipped:
            self.factors, self.signs = self.signs, self.factors
            self.c, self.target = self.factors * self.c, self.factors * self.target
            self.lower, self.upper = np.zeros(len(self)), self.upper - self.lower

    @cached_property
    def gram(self) -> "VariableGram":
        return VariableGram(self, self.problem.gram)

    def pivot(
        self, K: Floats, residual: Floats, box: Box, signs: Floats | None, goal: float
    ) -> bool:
        """Run the active-set method on a block, and say whether it has finished."""
        method = pivot if self.problem.convex else pivot_uphill
        steps, finished = method(K, residual, box, signs, goal)
        self._count(steps, len(residual))
        return finished

    def descend(
        self, K: Floats, residual: Floats, box: Box, signs: Floats | None, goal: float, limit: int
    ) -> int:
        """Take steps in pairs on a block, no more than `max_iter` leaves. Return their number."""
        allowed = max(0, min(limit, self.steps_left(len(residual))))
        steps = descend(K, residual, box, signs, goal, math.ceil(allowed))
        self._count(steps, len(residual))
        return steps

    def steps_left(self, size: int) -> float:
        return self.request.effort.left / self._iterations_a_step(size)

    def _count(self, steps: int, size: int) -> None:
        self.steps += steps
        self.request.effort.spent += steps * self._iterations_a_step(size)

    def _iterations_a_step(self, size: int) -> float:
        """A step in a block looks at only its share of the variables."""
        if self.problem.linear and not self.terms.free_intercept:
            return size / len(self) / max(1, PASS * len(self))
        return 1 if len(self) <= SMALL else size / len(self) / TWO_LEVELS

    def spread(self, c: Floats) -> Floats:
        return super().spread(c if self.terms.free_intercept else self.factors * c)

    def per_row(self) -> Floats:
        return (
            self.spread(self.c)[self.rows[: self.distinct]] if self.flipped else super().per_row()
        )

    def group_signs(self, variables: Indices | slice) -> Floats | None:
        """What tells the two groups apart, if there are two."""
        return self.signs[variables] if self.split else None

    def gap(
        self, residual: Floats, variables: Indices, box: Box, b: float, clearance: float
    ) -> float:
        gap = super().gap(residual, variables, box, b, clearance)
        if self.anchored and self.terms.looseness and not self.terms.squared:
            gap += (residual[variables.argmax()] - b) ** 2 / (2 * self.terms.looseness)
        return gap


class VariableGram(Gram):
    """The Hessian among a dual's variables: factors x (K + constant) x factors + ridge."""

    def __init__(self, dual: Paired, source: Gram) -> None:
        self.source, self.rows, self.factors, self.ridge = (
            source,
            dual.rows,
            dual.factors,
            dual.ridge,
        )
        self.twins, self.anchored, self.flipped = dual.twins, dual.anchored, dual.flipped
        self.constant = dual.terms.looseness if dual.flipped else 0.0
        self.has_ridge = dual.terms.squared or dual.anchored
        self.size, self.real, self.scattered = len(dual), source.real, source.scattered
        self.nanoseconds, self.uses_blas = source.nanoseconds, source.uses_blas
        self.sizes = source.magnitudes[dual.rows]
        if self.has_ridge or self.flipped:
            self.sizes = np.sqrt((self.sizes**2 + self.constant) * self.factors**2 + self.ridge)

    @property
    def magnitudes(self) -> Floats:
        return self.sizes

    @property
    def roundoffs(self) -> Floats:
        return self.source.roundoffs[self.rows] + 1

    @cached_property
    def single(self) -> Gram:
        if self.source.single is self.source or self.sizes.max() > 1e6:
            return self
        twin = copy.copy(self)
        twin.source = source = self.source.single
        twin.real, twin.nanoseconds = source.real, source.nanoseconds
        return twin

    def _spans(self, rows: Indices, columns: Indices) -> list[slice]:
        return self.source._spans(rows, columns)

    def write(
        self, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
    ) -> None:
        self.source.write(self.rows[rows], self.rows[columns], out, slots, offset)
        window = out[:, offset : offset + len(columns)]
        if self.flipped:
            window[slots] = (window[slots] + self.constant) * np.outer(
                self.factors[rows], self.factors[columns]
            )
        if self.anchored:
            window[slots[rows == self.size - 1]] = 0
            window[np.ix_(slots, columns == self.size - 1)] = 0
        if self.has_ridge:
            place = np.full(self.size, -1)
            place[columns] = np.arange(len(columns))
            met = place[rows] >= 0
            window[slots[met], place[rows[met]]] += self.ridge[rows[met]]

    def sums(self, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        signed = weights * self.factors[rows] if self.anchored or self.flipped else weights
        if not self.twins:
            sums = self.source.sums(signed, self.rows[rows], self.rows[columns])
            return self.completed(sums, weights, rows, columns)
        # Two variables of one row have the same kernel values, which are made once.
        net, across = np.bincount(self.rows[rows], signed), self.rows[columns]
        wanted, sums = np.zeros(self.source.size, bool), np.empty(self.source.size)
        wanted[across] = True
        used, distinct = np.flatnonzero(net != 0), np.flatnonzero(wanted)  # masks are read fastest
        sums[distinct] = self.source.sums(net[used], used, distinct)
        return self.completed(sums[across], weights, rows, columns)

    def completed(self, sums: Floats, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        """weights @ this matrix, from the kernel's part of it."""
        if self.anchored or self.flipped:
            sums = (sums + self.constant * (weights @ self.factors[rows])) * self.factors[columns]
        if self.has_ridge:
            sums += np.bincount(rows, weights * self.ridge[rows], self.size)[columns]
        return sums
