"""Where a search stands, as the residuals of its active variables show it."""

from typing import NamedTuple

import numpy as np

from qpsvm.solvers.optimality import levels, survey
from qpsvm.solvers.smo.active_rows import ActiveRows

# These are in units of the margin.
SETTLING = 0.05  # the violation below which the free set is roughly known
NEAR, FAR = 0.02, 0.15  # variables nearer to the margin stay active, and farther ones do not


class Standing(NamedTuple):
    top: float  # the largest residual that may rise
    bottom: float  # the least that may fall
    b: float
    margin: float  # the size of a large residual
    gap: float  # an estimate of the relative duality gap

    @property
    def violation(self) -> float:
        return self.top - self.bottom

    @property
    def settling(self) -> bool:
        return self.violation <= SETTLING * self.margin

    @property
    def reach(self) -> float:
        """How far from the margin a variable may be, and still be worth keeping active."""
        return min(FAR * self.margin, max(NEAR * self.margin, 0.6 * self.violation))


def standing_of(active: ActiveRows) -> Standing:
    """Under a budget, this first brings both groups to one level, so that a single b serves."""
    dual, margin = active.dual, 1.0
    if dual.split:
        active.widen(levels(active.residual, *active.box, dual.signs[active.variables])[1])
    top, bottom, b = survey(active.residual, *active.box)
    if dual.anchored and not dual.terms.looseness:
        b = 0.0
    if dual.terms.homogeneous:  # the margin is a variable, and the mean score is at most that
        mean_score = -2 * active.value / (dual.budget or dual.total)
        sizes = np.array([-active.epsilon if dual.split else -b, mean_score, 1e-300])
        margin = float((sizes if dual.problem.convex else np.abs(sizes)).max())
    gap = dual.gap(active.residual, active.variables, active.box, b, active.clearance)
    return Standing(top, bottom, b, margin, dual.relative(gap, active.value))
