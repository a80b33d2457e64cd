"""What the linear solvers share: they keep w itself, so a residual costs one pass over the data."""

import math

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.common.cancelling import stop_if_cancelled
from qpsvm.kernels.centring import VANISHING
from qpsvm.kernels.duplicates import MERGE_FROM
from qpsvm.kernels.points import Points
from qpsvm.kernels.row_sums import combine_rows, project_rows
from qpsvm.numerics import costs
from qpsvm.problems.answers import Answer, Request, report_gap
from qpsvm.problems.problem import Problem
from qpsvm.problems.terms import Terms
from qpsvm.solvers.dual import SMALL, Dual
from qpsvm.solvers.linear.passes import add_rows, row_cost, scores, squared_lengths, summed
from qpsvm.solvers.optimality import distances, levels, survey

EXACT = 1e-12  # the relative gap to which small problems are taken


class LinearState:
    """The model (w, b, epsilon) beside the multipliers c, with v = sum_i c_i x_i.

    All are in the dual's scale, and in centred coordinates. `measure` sets `residual`,
    `distances`, the objective's `value`, and the relative `gap`, which is at least what the sums'
    `infeasibility` would cost.
    """

    def __init__(self, problem: Problem, request: Request) -> None:
        self.points = problem.centred.points
        self.dual = dual = Dual(problem, request, merge=_repeats_rows(self.points))
        self.squares = squared_lengths(self.points, dual.rows)
        looseness = dual.terms.looseness
        self.curvature = 1 / looseness if looseness else 0.0  # of the penalty on b
        self.careful = len(dual) <= SMALL  # whether to spend time on rounding errors
        self.refused = False  # whether the verifier has refused an answer
        self.goal = 0.9 * (min(dual.request.tol, EXACT) if self.careful else dual.request.tol)
        self.b = self.epsilon = self.value = self.rounding = 0.0
        self.v = np.zeros(self.points.width)
        if dual.c.any():
            self.recombine()
        self.w, start, centred = self.v.copy(), dual.request.start, dual.problem.centred
        if start is not None and start.w is not None and start.b is not None:
            self.w = centred.inner(start.w) / dual.scale
            self.b = (centred.to_centred(start.w, start.b) - dual.centre) / dual.scale
        if dual.budget or dual.total:
            self._level()
        self.b *= looseness > 0
        self.measure()

    def recombine(self) -> None:
        self.v = combine_rows(self.points, self.dual.spread(self.dual.c)).values

    def _level(self) -> None:
        """Take b and epsilon from the residuals."""
        dual = self.dual
        point = dual.target - self._scores(slice(None)), dual.c, dual.lower, dual.upper
        self.b, self.epsilon = (
            levels(*point, dual.signs) if dual.budget else (survey(*point)[2], 0.0)
        )

    def _scores(self, span: slice) -> Floats:
        rows = self.dual.rows[span]
        return scores(self.points, rows, self.w) if self.w.any() else np.zeros(len(rows))

    def move(self, step: Floats) -> None:
        """Add a step to (w, b, epsilon)."""
        self.w += step[:-2]
        self.b, self.epsilon = self.b + step[-2], self.epsilon + step[-1]

    def violations(self) -> Floats:
        """By how much each variable breaks KKT. It is negative for one safely at a bound."""
        return np.where(self.distances == 0, np.abs(self.residual - self.b), -self.distances)

    def excesses(self) -> Floats:
        """By how much c exceeds the total and the budget."""
        dual = self.dual
        return np.array(
            [dual.c.sum() - dual.total, dual.c @ dual.signs - dual.budget if dual.budget else 0.0]
        )

    def misses(self) -> Floats:
        """The Lagrangian's descent in b and in epsilon."""
        misses = self.excesses()
        misses[0] = misses[0] - self.b * self.curvature if self.dual.terms.looseness else 0.0
        return misses

    def penalties(self, penalty: float) -> tuple[float, float, float]:
        """The penalty on the total, the share by which b follows it, and that on the budget."""
        following = 1 / (1 + penalty * self.curvature) if self.dual.terms.looseness else 0.0
        return penalty, following, penalty * bool(self.dual.budget)

    def measure(self) -> None:
        """Bring all residuals up to date, and estimate the relative gap."""
        dual, misses = self.dual, self.misses()
        self.total, self.value = float(np.abs(dual.c).sum()), self._objective(misses)
        self.rounding = rounding_of_margins(dual, self.w, self.b) if self.careful else 0.0
        self.clearance = max(
            dual.clearance(self.goal, self.value), min(self.rounding, dual.most_clearance)
        )
        self.residual, self.distances = np.empty((2, len(dual)))
        gap = summed(self._measure_part, len(dual), row_cost(self.points) + costs.JUDGING, 1)
        if dual.total or dual.terms.hard:  # then the worst row has a say in every row's share
            gap = self._gap_of(slice(None))
        gap += float(np.square(self.w - self.v).sum()) / 2
        if not dual.terms.free_intercept:  # then the first sum is a matter of price
            gap, misses[0] = gap + dual.terms.looseness * misses[0] ** 2 / 2, 0
        self.infeasibility = 3 * float(np.abs(misses).sum()) / (self.total or 1)
        self.gap = max(dual.relative(gap, self.value), self.infeasibility)
        stop_if_cancelled()
        report_gap(self.gap)

    def _objective(self, misses: Floats) -> float:
        """The dual's, with each missed sum at its price."""
        dual, c = self.dual, self.dual.c
        value = float(np.einsum("i,i", dual.target, c) - self.v @ self.v / 2)
        if dual.terms.squared:
            value -= float(np.einsum("i,i,i", dual.ridge, c, c)) / 2
        return float(
            value - self.b * (misses[0] + self.curvature * self.b / 2) - self.epsilon * misses[1]
        )

    def _measure_part(self, start: int, stop: int) -> float:
        dual, span = self.dual, slice(start, stop)
        residual, c = self.residual[span], dual.c[span]
        np.subtract(dual.target[span], self._scores(span), out=residual)
        if dual.terms.squared:
            residual -= dual.ridge[span] * c
        residual += dual.signs[span] * (self.clearance - self.epsilon)
        self.distances[span] = distances(residual, c, dual.lower[span], dual.upper[span], self.b)
        return self._gap_of(span)

    def _gap_of(self, span: slice) -> float:
        dual = self.dual
        box = dual.c[span], dual.lower[span], dual.upper[span]
        return dual.gap(self.residual[span], span, box, self.b, self.clearance)

    def assign(self, variables: Indices, c: Floats) -> None:
        """Give some multipliers new values, and let v follow."""
        add_rows(self.points, self.dual.rows[variables], c - self.dual.c[variables], self.v)
        self.dual.c[variables] = c

    @property
    def margin(self) -> float:
        """The size of a large residual, which is a variable where the targets are all 0."""
        return (
            max(-self.epsilon if self.dual.budget else -self.b, 0)
            if self.dual.terms.homogeneous
            else 1.0
        )

    def is_done(self) -> bool:
        terms, centred = self.dual.terms, self.dual.problem.centred
        priced = (
            0 < terms.looseness < np.inf and abs(self.dual.c.sum()) > VANISHING * self.total / 8
        )
        if terms.homogeneous and not priced and centred.cancels(self.v, self.total / 8):
            return True  # the optimum is 0, beside which no gap is small
        blur = min(0.02, self.dual.relative(2 * self.rounding * self.total, self.value))
        return self.gap <= self.goal + blur * self.careful

    def tighten(self) -> None:
        """Go on after the verifier has refused an answer."""
        self.careful, self.refused, self.goal = True, True, self.goal / 4
        self.recombine()
        self.measure()

    def answer(self, ending: str, solver: str) -> Answer:
        return self.dual.answer(self.b, ending, self.w.copy(), solver=solver)


def variable_count(terms: Terms) -> int:
    """How many the dual will have, before equal rows are merged."""
    twins = terms.two_sided and (terms.epsilon > 0 or terms.budget is not None)
    return len(terms.rows) * (1 + twins)


def rounding_of_margins(dual: Dual, w: Floats, b: float) -> float:
    """What the verifier will allow for on the free rows, and the rounding of the user's b."""
    centred, free = dual.problem.centred, (dual.c > dual.lower) & (dual.c < dual.upper)
    errors = project_rows(centred.points, w).errors[dual.rows[free]]
    far = centred.offset_size(w) + abs(dual.centre) / dual.scale
    size = np.abs(dual.target[free]).max(initial=0) + abs(b)
    return min(0.01, 2 * errors.max(initial=0) + ROUNDOFF * (8 * size + 1.1 * far))


def _repeats_rows(points: Points) -> bool:
    """Whether so many rows are equal that merging them pays, as a sample shows."""
    if (n := len(points.dense)) < MERGE_FROM:
        return False
    # If each row has one copy on average, this sample holds about 32 equal pairs.
    rows = np.random.default_rng(0).choice(n, min(n, int(8 * math.sqrt(n))), replace=False)
    keys = np.sort(scores(points, rows, np.sqrt(np.arange(points.width) + math.pi)))
    return bool(np.count_nonzero(keys[1:] == keys[:-1]) > 12)
