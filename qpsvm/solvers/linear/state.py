"""What the linear solvers share: they keep w itself, so a residual costs one pass over the data."""

import math

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.kernels.points import Points, add_row, row_dot, row_norms
from qpsvm.kernels.row_sums import combine_rows, project_rows
from qpsvm.numerics.compiled import reordered
from qpsvm.numerics.threads import parallel_map, spans
from qpsvm.problems.answers import Answer, report_gap
from qpsvm.solvers.dual import CLEARANCE, SMALL, Dual, distances, estimate_gap

EXACT = 1e-12  # the relative gap to which small problems are taken


class LinearState:
    """The model (w, b) beside the multipliers c, with v = sum_i c_i x_i, in centred coordinates."""

    def __init__(self, dual: Dual, name: str) -> None:
        self.dual, self.name, self.points = dual, name, dual.problem.centred.points
        self.squares = row_norms(self.points, True, True)[dual.rows]
        self.careful = len(dual) <= SMALL  # whether to spend time on rounding errors
        self.goal = 0.9 * (min(dual.request.tol, EXACT) if self.careful else dual.request.tol)
        self.clearance = CLEARANCE * self.goal
        self.recombine()
        self.w, self.b = self.v.copy(), 0.0
        start = dual.request.start
        if start is not None and start.w is not None and start.b is not None:
            self.b = dual.problem.centred.to_centred(start.w, start.b)
            self.w = dual.problem.centred.inner(start.w)

    def recombine(self) -> None:
        self.v = combine_rows(self.points, self.dual.spread(self.dual.c)).values

    def measure(self) -> float:
        """Bring all residuals up to date, and estimate the relative gap."""
        dual = self.dual
        if self.careful:
            self.clearance = max(CLEARANCE * self.goal, rounding_of_margins(dual, self.w, self.b))
        self.residual = dual.y * (1 + self.clearance) - self.scores(dual.rows, self.w)
        box = dual.c, dual.lower, dual.upper
        self.distances = distances(self.residual, *box, self.b)
        self.total, imbalance = float(np.abs(dual.c).sum()), float(dual.c.sum())
        self.value = self.total - float(self.v @ self.v) / 2 - self.b * imbalance
        gap = estimate_gap(self.residual, *box, self.b, self.clearance)
        gap += float(np.square(self.w - self.v).sum()) / 2
        relative = (
            max(gap / self.value, 3 * abs(imbalance) / self.total) if self.value > 0 else math.inf
        )
        report_gap(relative)
        return relative

    def scores(self, rows: Indices, w: Floats) -> Floats:
        out = np.empty(len(rows))
        parallel_map(
            lambda span: _scores(self.points, rows[span], w, out[span]),
            spans(len(rows), len(rows) * (1 + 0.4 * self.points.entries_per_row)),
        )
        return out

    def assign(self, variables: Indices, c: Floats) -> None:
        """Give some multipliers new values, and let v follow."""
        _assign(self.points, self.dual.rows, variables, c, self.dual.c, self.v)

    def is_done(self, gap: float) -> bool:
        return gap <= self.goal + 2 * self.clearance * self.careful

    def tighten(self) -> float:
        """Go on after the verifier has refused an answer."""
        self.careful, self.goal = True, self.goal / 4
        self.recombine()
        return self.measure()

    def answer(self, ending: str) -> Answer:
        return self.dual.answer(self.b, ending, self.w.copy(), solver=self.name)


def rounding_of_margins(dual: Dual, w: Floats, b: float) -> float:
    """What the verifier will allow for on the free rows, and the rounding of the user's b."""
    centred, sizes = dual.problem.centred, np.abs(dual.c)
    errors = project_rows(centred.points, w).errors[dual.rows[(sizes > 0) & (sizes < dual.C)]]
    far = centred.offset_size(w)
    return min(0.01, 2 * errors.max(initial=0) + ROUNDOFF * (8 + 8 * abs(b) + 1.1 * far))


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
