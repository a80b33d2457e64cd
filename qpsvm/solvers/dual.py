"""The dual as the built-in solvers see it: a linear term, a box and one equality."""

import math
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.duplicates import MERGE_FROM
from qpsvm.kernels.row_sums import combine_rows
from qpsvm.numerics.compiled import compiled
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.feasibility import make_feasible
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status

SMALL = 500  # rows up to which a problem is solved to the last digit, whatever the tolerance

# At large C, a margin that falls short of 1 by a hair costs C times that hair. So the solvers aim
# for margins of 1 + clearance, which costs at most 2 x clearance of the relative gap.
CLEARANCE = 0.3  # as a share of tol

CLAIMS = {"converged": Status.optimal, "unbounded": Status.infeasible}


class Dual:
    """Minimise 1/2 c'Kc - y'c over lower <= c <= upper with sum(c) = 0, where c = y * alpha.

    Each variable stands for one of `rows`. Rows without weight are left out, and equal rows of
    one class share a variable.
    """

    def __init__(
        self, problem: Problem, request: Request, merge: bool = True, steps: int = 0
    ) -> None:
        self.problem, self.request = problem, request
        self.rows = problem.rows.copy()  # writable, so that one compiled signature serves
        self.variable_of = np.arange(len(self.rows))
        if merge and len(self.rows) >= MERGE_FROM:
            keys = 2 * problem.first_equal[self.rows] + (problem.y[self.rows] > 0)
            self.rows = self.rows[_number_groups(keys, 2 * problem.n, self.variable_of)]
        self.y = problem.y[self.rows]
        self.C = self._total(problem.upper)
        self.lower, self.upper = np.where(self.y > 0, 0, -self.C), np.where(self.y > 0, self.C, 0)
        start = request.start.alpha if request.start else None
        self.c = np.zeros(len(self.rows)) if start is None else self.y * self._total(start)
        self.steps = steps

    def __len__(self) -> int:
        return len(self.rows)

    def _total(self, values: Floats) -> Floats:
        values = values[self.problem.rows]
        return values if len(values) == len(self) else np.bincount(self.variable_of, values)

    def spread(self, c: Floats) -> Floats:
        """Put each variable on its own input row, which keeps K c as it is."""
        full = np.zeros(self.problem.n)
        full[self.rows] = c
        return full

    def answer(self, b: float, ending: str, w: Floats | None = None, **settings: Any) -> Answer:
        problem, alpha = self.problem, np.zeros(self.problem.n)
        _share_out(np.abs(self.c), self.C, self.variable_of, problem.rows, problem.upper, alpha)
        if problem.linear:
            w = combine_rows(problem.centred.points, alpha * problem.y).values if w is None else w
            w = problem.centred.outer(w)
            b = problem.centred.to_user(w, b)
        # With no free row, an interval of intercepts is optimal. The verifier takes its middle.
        sizes = np.abs(self.c)
        pinned = ((sizes > 1e-9 * sizes.max()) & (sizes < (1 - 1e-9) * self.C)).any()
        intercept = float(b) if pinned or ending != "converged" else None
        claim = CLAIMS.get(ending, Status.inaccurate)
        return Answer(alpha, intercept, w, self.steps, claim, ending, settings)


def carry_over(answer: Answer | None, before: Problem, problem: Problem) -> Answer | None:
    """A feasible start for `problem`, from an answer to another problem on the same rows."""
    if answer is None or answer.alpha is None or not np.isfinite(answer.alpha).all():
        return None
    alpha, bound = answer.alpha, answer.alpha == before.upper
    if not (before.hard_margin or problem.hard_margin):
        # Multipliers at C tend to stay at C. Where they carry the solution, all scale with it.
        growth = problem.C / before.C
        if growth < 1 or 2 * alpha[bound].sum() > alpha.sum():
            alpha = np.where(bound, problem.upper * (alpha > 0), alpha * growth)
    same_features = problem.linear and before.X.shape == problem.X.shape
    return Answer(
        np.abs(make_feasible(problem.terms, alpha * problem.y)),
        answer.b,
        answer.w if same_features else None,
    )


def cache_size(request: Request) -> float:
    """The built-in solvers' one option, in MiB."""
    check_option_names(request.options, ["cache_size"], "built-in solver")
    try:
        return inputs.positive(request.options.get("cache_size", 1024), "cache_size")
    except ValueError as error:
        raise OptionError(error) from error


@compiled
def _number_groups(keys: Indices, key_count: int, group_of: Indices) -> Indices:
    """Number the keys in order of first appearance, and return where each first appears."""
    number, firsts, count = np.zeros(key_count, np.int64), np.empty(len(keys), np.int64), 0
    for place in range(len(keys)):
        if number[keys[place]] == 0:
            firsts[count] = place
            count += 1
            number[keys[place]] = count
        group_of[place] = number[keys[place]] - 1
    return firsts[:count]


@compiled
def _share_out(
    left: Floats, C: Floats, variable_of: Indices, rows: Indices, upper: Floats, alpha: Floats
) -> None:
    """Fill equal rows one after another, so that as few as possible are support vectors."""
    for place in range(len(rows)):
        k, i = variable_of[place], rows[place]
        if left[k] == C[k]:
            alpha[i] = upper[i]
        else:
            alpha[i] = min(left[k], upper[i])
            left[k] -= alpha[i]


@compiled
def survey(residual: Floats, c: Floats, lower: Floats, upper: Floats) -> tuple[float, float, float]:
    """The largest residual that may rise, the least that may fall, and an intercept.

    KKT holds when the first is at most the second. Their difference is the violation.
    """
    top, bottom, total, free = -math.inf, math.inf, 0.0, 0
    for i in range(len(c)):
        may_rise, may_fall = c[i] < upper[i], c[i] > lower[i]
        top = max(top, residual[i] if may_rise else -math.inf)
        bottom = min(bottom, residual[i] if may_fall else math.inf)
        total += residual[i] * (may_rise & may_fall)
        free += may_rise & may_fall
    if free:
        return top, bottom, total / free
    if math.isinf(top) or math.isinf(bottom):
        return top, bottom, bottom if math.isinf(top) else top
    return top, bottom, (top + bottom) / 2


@compiled
def estimate_gap(
    residual: Floats, c: Floats, lower: Floats, upper: Floats, b: float, clearance: float
) -> float:
    """The verifier's sum over rows, from residuals that aim for margins of 1 + clearance."""
    gap = short = total = 0.0
    for i in range(len(c)):
        past = clearance + (b - residual[i] if upper[i] > 0 else residual[i] - b)  # margin - 1
        alpha, C = abs(c[i]), upper[i] - lower[i]
        if math.isinf(C):  # the whole model is scaled up until the least margin is 1
            gap, short, total = gap + alpha * past, max(short, -past), total + alpha
        else:
            gap += max(alpha * past, (alpha - C) * past)
    return gap + short * total


@compiled
def distances(residual: Floats, c: Floats, lower: Floats, upper: Floats, b: float) -> Floats:
    """By how much each variable at a bound satisfies KKT. It is 0 for a free one."""
    distance = np.empty(len(c))
    for i in range(len(c)):
        distance[i] = (b - residual[i]) * (
            np.float64(c[i] == lower[i]) - np.float64(c[i] == upper[i])
        )
    return distance
