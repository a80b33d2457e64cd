"""From the numbers to be judged to the vectors that the two bounds are made of."""

from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import Gram
from qpsvm.kernels.row_sums import Bounded
from qpsvm.problems.answers import OutOfTime
from qpsvm.problems.feasibility import make_feasible
from qpsvm.problems.problem import Problem
from qpsvm.problems.sums import kernel_sums
from qpsvm.verifier.directions import Direction, Square, combination, expansion, explicit
from qpsvm.verifier.screening import screened_sums
from qpsvm.verifier.zero import zero_scale


class Vectors(NamedTuple):
    c: Floats  # as given
    feasible: Floats
    given_scores: Floats  # of the numbers as given, without b
    model: Direction
    convex: Direction  # the model under a Gram matrix that had to be repaired, or else `model`
    v_square: Square  # of `feasible`
    zero_scale: float  # 0, unless the optimum is
    w: Floats | None = None
    distance: float = 0.0  # |w - v|^2 as given

    def without_model(self) -> "Vectors":
        zero = Direction(Bounded(*np.zeros((2, len(self.c)))), Square(0, 0))
        w = None if self.w is None else np.zeros(len(self.w))
        return self._replace(given_scores=zero.scores.values, model=zero, convex=zero, w=w)


def linear_vectors(problem: Problem, c: Floats, w: Floats | None, repair_model: bool) -> Vectors:
    feasible, centred = make_feasible(problem.terms, c), problem.centred
    v, v_square = combination(problem, feasible)
    given = v if np.array_equal(feasible, c) else combination(problem, c)[0]
    w = centred.outer((v if repair_model else given).values) if w is None else w
    model = explicit(problem, w)
    distance = np.square(np.append(centred.inner(w) - given.values, centred.unseen(w))).sum()
    at_zero = zero_scale(problem, feasible, v, v_square, flat=not w.any())
    return Vectors(c, feasible, model.scores.values, model, model, v_square, at_zero, w, distance)


class KernelPasses:
    """The passes over the kernel that a certificate needs. Usually one serves both bounds."""

    def __init__(self, problem: Problem, c: Floats, repair_model: bool, deadline: float) -> None:
        feasible, given = make_feasible(problem.terms, c), problem.given_gram
        # Off sum(c) = 0, a kernel that is semidefinite only there gives no norm and no model.
        repaired = repair_model or problem.convexity != "known" or np.array_equal(feasible, c)
        self.problem, self.c, self.feasible, self.deadline = problem, c, feasible, deadline
        self.products: list[tuple[Floats, Gram]] = [(feasible if repaired else c, given)]
        if not repaired or problem.gram is not given:
            self.products.append((feasible, problem.gram))
        self.taken_out = self._taken_out() if repaired else 0.0
        if repair_model and len(self.products) == 1:  # numbers that a user gives get every digit
            self.sums = [screened_sums(problem, feasible)]
        else:
            self.sums = [kernel_sums(problem, each, gram=gram) for each, gram in self.products]

    def _taken_out(self) -> Floats | float:
        """What the repair took out of the scores. Out of time, c counts as repaired."""
        if (change := self.c - self.feasible).any():
            problem, deadline = self.problem, self.deadline
            try:
                return kernel_sums(problem, change, gram=problem.given_gram, deadline=deadline)[0]
            except OutOfTime:
                self.c = self.feasible
        return 0.0

    @property
    def largest_error(self) -> float:
        """Among the support vectors. Some other rows are known more roughly."""
        return max(
            float(sums.errors.max(where=self.feasible != 0, initial=0)) for sums in self.sums
        )

    def sharpen(self, rows: Indices) -> None:
        """Make these scores, and those that |v|^2 needs, again in pairs of doubles."""
        for (c, gram), (values, errors) in zip(self.products, self.sums, strict=True):
            chosen = np.union1d(rows, np.flatnonzero(c))
            values[chosen], errors[chosen] = kernel_sums(
                self.problem, c, True, gram, rows=chosen, deadline=self.deadline
            )

    def vectors(self) -> Vectors:
        problem, feasible = self.problem, self.feasible
        found = [
            expansion(problem, c, sums, gram, repaired=c is feasible)
            for (c, gram), sums in zip(self.products, self.sums, strict=True)
        ]
        model, v = found[0], found[-1]
        flat = not any(c.any() for c, _ in self.products)
        return Vectors(
            self.c,
            feasible,
            given_scores=model.scores.values + self.taken_out,
            model=model,
            convex=model if problem.gram is problem.given_gram else v,
            v_square=v.square,
            zero_scale=zero_scale(problem, feasible, v.scores, v.square, flat),
        )
