"""The dual as the built-in solvers see it: a quadratic, a box and at most two sums."""

import math
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.duplicates import MERGE_FROM
from qpsvm.kernels.row_sums import combine_rows
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.solvers.blocks.step import Box
from qpsvm.solvers.merging import number_groups, share_out
from qpsvm.solvers.optimality import estimate_gap, survey
from qpsvm.solvers.starts import cold_start, filled

SMALL = 500  # variables up to which a problem is solved to the last digit, whatever the tolerance

# At large C, a row that is past its bend by a hair costs C times that hair. So the solvers aim a
# little short of it, which costs at most twice this share of tol.
CLEARANCE = 0.3

CLAIMS = {"converged": Status.optimal, "unbounded": Status.infeasible}


class Dual:
    """Maximise target'c - c'(K + ridge)c / 2 over lower <= c <= upper.

    The intercept b is the multiplier of sum(c) = total, and epsilon that of signs'c = budget.

    Each variable stands for one of `rows`. Rows without weight are left out, and equal rows share
    their variables. A row whose loss bends twice has twins, one of each sign, which take the kink
    out of |c|. A row whose loss bends once, but is two-sided, has one with the sign 0.

    Targets, c, w and b are all divided by `scale`, so that 1 is a large residual in any problem.
    """

    def __init__(
        self, problem: Problem, request: Request, merge: bool = True, steps: int = 0
    ) -> None:
        self.problem, self.request, self.steps = problem, request, steps
        terms = self.terms = problem.terms
        self.rows = problem.rows.copy()  # writable, so that one compiled signature serves
        self.merged_into = np.arange(len(self.rows))
        if merge and len(self.rows) >= MERGE_FROM:
            self.rows = self.rows[number_groups(self._keys(), 2 * problem.n, self.merged_into)]
        self.distinct = len(self.rows)
        self.centre, self.scale = self._units()
        self.total = terms.total / self.scale
        self.budget = None if terms.budget is None else terms.budget / self.scale

        given = request.start.alpha if request.start else None
        c = cold_start(terms) if given is None else given * terms.signs
        c = self._totals(c) / self.scale if c.any() else np.zeros(self.distinct)
        self.lower, self.upper = (self._totals(part) / self.scale for part in terms.box)
        self.c = np.clip(c, self.lower, self.upper)
        self.target = (terms.target[self.rows] - self.centre) / self.scale
        self.ridge = 0.5 / self._totals(terms.prices) if terms.squared else np.zeros(self.distinct)
        self.signs = terms.signs[self.rows] * (not terms.two_sided)
        self.twins = terms.two_sided and (terms.epsilon > 0 or self.budget is not None)
        if self.twins:
            self._split_into_twins()
        # Aiming short of a bend must not make the two bends cross, and a free epsilon undoes it.
        self.most_clearance = (
            terms.epsilon / self.scale if terms.two_sided else float(not terms.homogeneous)
        )

    def __len__(self) -> int:
        return len(self.rows)

    def _keys(self) -> Indices:
        """The same number for rows whose features and losses are the same."""
        terms, rows = self.terms, self.rows
        first = self.problem.first_equal[rows]
        if terms.two_sided:
            return np.where(terms.target[first] == terms.target[rows], first, rows)
        return 2 * first + (terms.signs[rows] > 0)

    def _units(self) -> tuple[float, float]:
        terms = self.terms
        if terms.homogeneous:  # the scores cannot exceed this
            squares = np.square(self.problem.gram.magnitudes[self.rows]).mean()
            centre, size = 0.0, (terms.budget or terms.total) * squares
        elif terms.two_sided:
            target = terms.target[self.rows]
            centre = float(np.median(target)) * terms.free_intercept
            size = 1.25 * np.abs(target - centre).mean()
        else:
            return 0.0, 1.0
        # Dividing by a power of two rounds nothing.
        return centre, 2.0 ** round(math.log2(size)) if 1e-150 < size < 1e150 else 1.0

    def _totals(self, values: Floats) -> Floats:
        values = values if len(values) == len(self.merged_into) else values[self.problem.rows]
        return values if len(values) == self.distinct else np.bincount(self.merged_into, values)

    def _split_into_twins(self) -> None:
        above, below, zeros = self.c.clip(0), self.c.clip(max=0), np.zeros(self.distinct)
        if self.budget is not None:  # use it up by growing both twins of some rows
            room = np.minimum(self.upper - above, below - self.lower)
            likeliest_first = np.lexsort([-np.abs(self.target), self.c == 0])
            spent = filled(room, likeliest_first, (self.budget - np.abs(self.c).sum()) / 2)
            above, below = above + spent, below - spent
        self.rows, self.ridge = np.tile(self.rows, 2), np.tile(self.ridge, 2)
        self.signs = np.repeat([1.0, -1.0], self.distinct)
        self.target = np.tile(self.target, 2) - self.signs * (self.terms.epsilon / self.scale)
        self.lower, self.upper = np.append(zeros, self.lower), np.append(self.upper, zeros)
        self.c = np.clip(np.append(above, below), self.lower, self.upper)

    def spread(self, c: Floats) -> Floats:
        """Put each variable on its own input row, which keeps K c as it is."""
        return np.bincount(self.rows, c, self.problem.n)

    def clearance(self, tol: float, value: float) -> float:
        """What is affordable, given the objective's value so far."""
        if not self.terms.two_sided:  # the optimum is at least sum |c| / 2
            return CLEARANCE * tol * self.most_clearance
        share = min(1.0, 2 * max(value, 0) / (np.abs(self.c).sum() or 1))
        return min(CLEARANCE * tol * share, self.most_clearance)

    def gap(self, residual: Floats, variables: Any, box: Box, b: float, clearance: float) -> float:
        """An estimate of the duality gap, from the residuals of the variables that matter."""
        c, lower, upper = box
        if self.total:  # the verifier will put every row on the boundary inside it
            b = max(b, survey(residual, *box)[0])
        if not (self.terms.hard or self.terms.squared):
            return estimate_gap(residual, *box, b, clearance)
        signs, ridge = self.signs[variables], self.ridge[variables]
        slope = residual - b - signs * clearance
        if self.terms.hard:  # the whole model is scaled up until the least margin is 1
            return float(
                np.abs(c * signs).sum() * (signs * slope).max(initial=0) - (c * signs**2) @ slope
            )
        step = np.clip(slope / np.where(ridge > 0, ridge, np.inf), lower - c, upper - c)
        return float((step * (slope - ridge * step / 2)).sum())

    def relative(self, gap: float, value: float) -> float:
        """The gap over the optimum's size, for which the objective's value stands in."""
        size = -value if self.terms.homogeneous else value
        if not self.problem.convex:  # as the verifier has it
            most = float(np.abs(self.per_row()).sum()) * self.terms.spread / self.scale
            size = abs(size) if self.terms.homogeneous else min(size, most)
        return gap / size if size > 0 else math.inf

    def per_row(self) -> Floats:
        """c for each distinct row."""
        c = self.c[: self.distinct]
        return c + self.c[self.distinct : 2 * self.distinct] if self.twins else c

    def row_values(self) -> Floats:
        """c for each input row, in the problem's own scale."""
        terms, rows, full = self.terms, self.problem.rows, np.zeros(self.problem.n)
        c = self.per_row() * self.scale
        if self.distinct == len(rows):
            full[rows] = c
        elif terms.squared:
            full[rows] = (c / self._totals(terms.prices))[self.merged_into] * terms.prices[rows]
        else:
            limits = np.where(c[self.merged_into] > 0, terms.upper[rows], -terms.lower[rows])
            at_limit = np.abs(c) == np.bincount(self.merged_into, limits)
            full[rows] = np.sign(c)[self.merged_into] * share_out(
                np.abs(c), at_limit, self.merged_into, limits
            )
        return full

    def answer(self, b: float, ending: str, w: Floats | None = None, **settings: Any) -> Answer:
        problem, terms, c = self.problem, self.terms, self.row_values()
        b = b * self.scale + self.centre if terms.looseness else 0.0
        if problem.linear:
            w = combine_rows(problem.centred.points, c).values if w is None else w * self.scale
            w = problem.centred.outer(w)
            b = problem.centred.to_user(w, b)
        # With no free variable, an interval of intercepts is optimal, and the verifier takes its
        # middle. It also chooses b where there is an epsilon or a boundary to choose with it.
        room = np.minimum(self.c - self.lower, self.upper - self.c)
        pinned = ending != "converged" or room.max() > 1e-9 * np.abs(self.c).max()
        ours = pinned and self.budget is None and not terms.total
        claim = CLAIMS.get(ending, Status.inaccurate)
        return Answer(
            c * terms.signs + 0.0,
            float(b) if ours else None,
            w,
            self.steps,
            claim,
            ending,
            settings,
        )


def constant_answers(problem: Problem, solver: str) -> list[Answer]:
    """c = 0, if a constant has no loss. No relative gap could lead a search to it."""
    ending = Status.optimal, "converged"
    zero = Answer(np.zeros(problem.n), None, None, 0, *ending, {"solver": solver})
    return [zero] if problem.terms.fits_a_constant else []


def cache_size(request: Request) -> float:
    """The built-in solvers' one option, in MiB."""
    check_option_names(request.options, ["cache_size"], "built-in solver")
    try:
        return inputs.positive(request.options.get("cache_size", 1024), "cache_size")
    except ValueError as error:
        raise OptionError(error) from error
