"""What the linear solvers share: they keep w itself, so a residual costs one pass over the data."""

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.kernels.centring import VANISHING
from qpsvm.kernels.points import Points, add_row, row_dot, row_norms
from qpsvm.kernels.row_sums import combine_rows, project_rows
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import reordered
from qpsvm.numerics.threads import parallel_map, spans
from qpsvm.problems.answers import Answer, report_gap
from qpsvm.solvers.blocks.step import Box
from qpsvm.solvers.dual import SMALL, Dual
from qpsvm.solvers.optimality import distances, levels, survey

EXACT = 1e-12  # the relative gap to which small problems are taken


class LinearState:
    """The model (w, b, epsilon) beside the multipliers c, with v = sum_i c_i x_i.

    All are in the dual's scale, and in centred coordinates.
    """

    def __init__(self, dual: Dual, name: str) -> None:
        self.dual, self.name, self.points = dual, name, dual.problem.centred.points
        self.squares = row_norms(self.points, True, True)[dual.rows]
        self.careful = len(dual) <= SMALL  # whether to spend time on rounding errors
        self.goal = 0.9 * (min(dual.request.tol, EXACT) if self.careful else dual.request.tol)
        self.b = self.epsilon = self.value = self.rounding = 0.0
        self.recombine()
        self.w, start, centred = self.v.copy(), dual.request.start, dual.problem.centred
        if start is not None and start.w is not None and start.b is not None:
            self.w = centred.inner(start.w) / dual.scale
            self.b = (centred.to_centred(start.w, start.b) - dual.centre) / dual.scale
        if dual.budget or dual.total:
            residual = dual.target - self.scores(dual.rows, self.w)
            self.level(residual, (dual.c, dual.lower, dual.upper), dual.signs)
        self.b *= dual.terms.looseness > 0

    def recombine(self) -> None:
        self.v = combine_rows(self.points, self.dual.spread(self.dual.c)).values

    def level(self, residual: Floats, box: Box, signs: Floats) -> None:
        """Take b, and the change in epsilon, from some variables' residuals."""
        b, change = (
            levels(residual, *box, signs) if self.dual.budget else (survey(residual, *box)[2], 0)
        )
        self.b, self.epsilon = b, self.epsilon + change

    def violations(self) -> Floats:
        """By how much each variable breaks KKT. It is negative for one safely at a bound."""
        return np.where(self.distances == 0, np.abs(self.residual - self.b), -self.distances)

    def misses(self) -> Floats:
        """By how much c misses the sums that go with b and with epsilon."""
        dual, looseness = self.dual, self.dual.terms.looseness
        total = dual.c.sum() - dual.total - self.b / looseness if looseness else 0.0
        return np.array([total, dual.c @ dual.signs - dual.budget if dual.budget else 0.0])

    def measure(self) -> float:
        """Bring all residuals up to date, and estimate the relative gap."""
        dual, looseness = self.dual, self.dual.terms.looseness
        c, box, misses = dual.c, (dual.c, dual.lower, dual.upper), self.misses()
        self.total = float(np.abs(c).sum())
        self.value = float(np.einsum("i,i", dual.target, c) - self.v @ self.v / 2)
        self.value -= self.b * misses[0] + self.epsilon * misses[1]
        self.value -= self.b / looseness * self.b / 2 if looseness else 0.0
        self.rounding = rounding_of_margins(dual, self.w, self.b) if self.careful else 0.0
        self.residual = dual.target - self.scores(dual.rows, self.w)
        if dual.terms.squared:
            self.value -= float(np.einsum("i,i,i", dual.ridge, c, c)) / 2
            self.residual -= dual.ridge * c
        self.clearance = max(
            dual.clearance(self.goal, self.value), min(self.rounding, dual.most_clearance)
        )
        self.residual += dual.signs * (self.clearance - self.epsilon)
        self.distances = distances(self.residual, *box, self.b)

        gap = dual.gap(self.residual, slice(None), box, self.b, self.clearance)
        gap += float(np.square(self.w - self.v).sum()) / 2
        if not dual.terms.free_intercept:  # then the first sum is a matter of price
            gap, misses[0] = gap + looseness * misses[0] ** 2 / 2, 0
        relative = max(dual.relative(gap, self.value), 3 * np.abs(misses).sum() / (self.total or 1))
        report_gap(relative)
        return relative

    def scores(self, rows: Indices, w: Floats) -> Floats:
        out = np.empty(len(rows))
        parallel_map(
            lambda span: _scores(self.points, rows[span], w, out[span]),
            spans(len(rows), costs.projecting(len(rows), self.points.entries_per_row)),
        )
        return out

    def assign(self, variables: Indices, c: Floats) -> None:
        """Give some multipliers new values, and let v follow."""
        _assign(self.points, self.dual.rows, variables, c, self.dual.c, self.v)

    @property
    def margin(self) -> float:
        """The size of a large residual, which is a variable where the targets are all 0."""
        return (
            max(-self.epsilon if self.dual.budget else -self.b, 0)
            if self.dual.terms.homogeneous
            else 1.0
        )

    def is_done(self, gap: float) -> bool:
        terms, centred = self.dual.terms, self.dual.problem.centred
        priced = (
            0 < terms.looseness < np.inf and abs(self.dual.c.sum()) > VANISHING * self.total / 8
        )
        if terms.homogeneous and not priced and centred.cancels(self.v, self.total / 8):
            return True  # the optimum is 0, beside which no gap is small
        blur = min(0.02, self.dual.relative(2 * self.rounding * self.total, self.value))
        return gap <= self.goal + blur * self.careful

    def tighten(self) -> float:
        """Go on after the verifier has refused an answer."""
        self.careful, self.goal = True, self.goal / 4
        self.recombine()
        return self.measure()

    def answer(self, ending: str) -> Answer:
        return self.dual.answer(self.b, ending, self.w.copy(), solver=self.name)


def rounding_of_margins(dual: Dual, w: Floats, b: float) -> float:
    """What the verifier will allow for on the free rows, and the rounding of the user's b."""
    centred, free = dual.problem.centred, (dual.c > dual.lower) & (dual.c < dual.upper)
    errors = project_rows(centred.points, w).errors[dual.rows[free]]
    far = centred.offset_size(w) + abs(dual.centre) / dual.scale
    size = np.abs(dual.target[free]).max(initial=0) + abs(b)
    return min(0.01, 2 * errors.max(initial=0) + ROUNDOFF * (8 * size + 1.1 * far))


@reordered
def _scores(points: Points, rows: Indices, w: Floats, out: Floats) -> None:
    for k in range(len(rows)):
        out[k] = row_dot(points, rows[k], w)


@reordered
def _assign(
    points: Points, rows: Indices, variables: Indices, new: Floats, c: Floats, v: Floats
) -> None:
    for k in range(len(variables)):
        i = variables[k]
        if new[k] != c[i]:
            add_row(points, rows[i], new[k] - c[i], v)
            c[i] = new[k]
