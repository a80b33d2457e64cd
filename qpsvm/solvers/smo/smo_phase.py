"""One round of two-level SMO: shrink, choose a working set, solve on its block, update."""

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics import costs
from qpsvm.solvers.dual import CLEARANCE
from qpsvm.solvers.optimality import survey
from qpsvm.solvers.smo.active_rows import ActiveRows
from qpsvm.solvers.smo.standing import Standing
from qpsvm.solvers.smo.working_set import choose

WORKING_SET = 704
LOCAL = 0.6  # the share of one for a neighbourhood, since neighbours hinder each other most
FULL_ROWS = 14_000  # variables up to which costly rows are made in full
STORED_ROWS = 8000  # and up to which a stored matrix is read in full
BURST, PATIENCE = 3, 100  # steps a variable: between looks at the cost, and that show stiffness


class SmoPhase:
    def __init__(self, active: ActiveRows) -> None:
        self.active, size = active, len(active.dual)
        costly, stored = active.gram.nanoseconds > costs.COSTLY, active.gram.scattered
        # A round cuts the violation to this share. Where rounds cost more, they should be fewer.
        self.reduction = 0.03 if costly or stored else 0.1
        # Rows made once against every variable are never made again, if the cache can hold them.
        fits = size**2 < 2 * len(active.kernel.memory)
        self.full_rows = fits and size <= (FULL_ROWS if costly else STORED_ROWS if stored else 0)
        self.working: Indices = np.empty(0, np.intp)
        self.stiff = False  # whether steps in pairs made no headway in the last round

    def step(self, now: Standing) -> None:
        active = self.active
        if not self.full_rows and (kept := active.shrink(now.b, now.reach)) is not None:
            self.working = (np.cumsum(kept) - 1)[self.working[kept[self.working]]]
        if len(active) > min(WORKING_SET, len(active.kernel.cache)):
            self.working = self._chosen(now)
            working = np.sort(self.working)  # memory is read faster in order
            block = _Block(active, working, active.kernel.block(working, working), now.b)
        else:
            self.working = working = np.arange(len(active))
            block = _Block(active, working, active.kernel.whole(), now.b)
        goal = block.violation * self.reduction
        if len(working) == len(active.dual):  # nothing to review, so try to finish at once
            finest = CLEARANCE * active.dual.request.tol * now.margin / 2
            block.burst(max(goal / 1e4, active.drift, finest))
        self.stiff = not block.solve(goal)
        active.move(working, block.box[0])

    def _chosen(self, now: Standing) -> Indices:
        """The worst violators and, if not all free variables fit, those around the very worst."""
        active = self.active
        if active.count_free() <= WORKING_SET:
            return self._violators(now, WORKING_SET)
        count, unsettled = int(LOCAL * WORKING_SET), np.flatnonzero(active.distances(now.b) <= 0)
        violations = np.abs(active.residual[unsettled] - now.b)
        worst = unsettled[[violations.argmax()]]
        likeness = active.gram.block(active.variables[worst], active.variables[unsettled])[0]
        likeness = likeness * np.cbrt(violations)  # where all are alike, this decides
        around = unsettled[np.argpartition(-likeness, count)[:count]]
        chosen = np.zeros(len(active), bool)
        chosen[around] = chosen[self._violators(now, WORKING_SET - count)] = True
        return np.flatnonzero(chosen)

    def _violators(self, now: Standing, count: int) -> Indices:
        active, (c, lower, upper) = self.active, self.active.box
        extremes = now.top, now.bottom, now.b
        if (signs := active.dual.group_signs(active.variables)) is None:
            return choose(active.residual, *active.box, *extremes, self.working, count)
        halves = []
        for own in (signs > 0, signs < 0):  # each needs partners of its own sign
            held = c, np.where(own, lower, c), np.where(own, upper, c)
            halves.append(choose(active.residual, *held, *extremes, self.working, count // 2))
        return np.concatenate(halves)


class _Block:
    """The problem in some active variables, with the others held still."""

    def __init__(self, active: ActiveRows, working: Indices, K: Floats, b: float) -> None:
        self.active, self.K, self.size = active, K, len(working)
        self.box = active.box[0][working], active.box[1][working], active.box[2][working]
        self.signs = active.dual.group_signs(active.variables[working])
        residual = active.residual[working] - b
        top, bottom, _ = survey(residual, *self.box)
        self.violation, self.residual = top - bottom, residual.astype(K.dtype)

    def solve(self, goal: float) -> bool:
        """Step in pairs until that has cost what pivoting would. Say whether either did the job."""
        active, (c, lower, upper), began = self.active, self.box, self.active.work
        for _ in range(PATIENCE // BURST):
            if self.burst(goal):
                return True
            cost = costs.active_set(self.size, int(np.count_nonzero((c > lower) & (c < upper))))
            if active.work - began > cost:
                self._pivot(goal, cost)
                return True
        if not active.is_single:
            self._pivot(goal, cost)
        return False

    def burst(self, goal: float) -> bool:
        """Take some steps in pairs, and say whether they reached the goal, or `max_iter`."""
        block = self.K, self.residual, self.box, self.signs
        steps = self.active.dual.descend(*block, goal, BURST * self.size)
        self.active.work += costs.smo_steps(self.size, steps, self.K.itemsize)
        return steps < BURST * self.size

    def _pivot(self, goal: float, cost: float) -> None:
        K = self.K[: self.size, : self.size].astype(np.float64, order="C")
        if self.active.is_single:  # this ridge outweighs the rounding, and only shortens the step
            K[np.diag_indices(self.size)] *= 1 + 2 * np.sqrt(self.size) * np.finfo(np.float32).eps
        residual = self.residual.astype(np.float64)
        self.active.dual.pivot(K, residual, self.box, self.signs, goal)
        self.active.work += cost
