"""The outer loop of SMO: which rows are active, which method moves them, and when to stop.

Rows are admitted in growing random batches, so most are seen to be far from the margin and are
never active. Those set aside are reviewed each time that the violation has fallen some way.
"""

import math
from collections.abc import Iterator

import numpy as np

from qpsvm.common.arrays import Indices
from qpsvm.kernels.gram import Gram
from qpsvm.problems.answers import Answer, report_gap
from qpsvm.solvers.dual import CLEARANCE
from qpsvm.solvers.optimality import levels, survey
from qpsvm.solvers.smo.active_rows import ActiveRows
from qpsvm.solvers.smo.newton_phase import NewtonPhase
from qpsvm.solvers.smo.paired import Paired
from qpsvm.solvers.smo.smo_phase import SmoPhase

FIRST_BATCH, GROWTH = 3000, 3
REVIEW = 8  # the factor by which the violation falls between reviews
# These four are in units of the margin.
ROUGH = 1.0  # the violation at which the next batch is admitted
SETTLING = 0.1  # the violation below which the free set is roughly known
NEAR, FAR = 0.03, 0.4  # variables nearer to the margin stay active, and farther ones do not
PATIENCE = 200  # rounds without progress that count as a stall


class Search:
    """One descent at one precision. In float32, it gives up as soon as the problem proves stiff."""

    def __init__(self, dual: Paired, gram: Gram, cache_bytes: float) -> None:
        self.dual, self.request, self.cache_bytes = dual, dual.request, cache_bytes
        self.goal = 0.9 * dual.request.tol
        self.active = ActiveRows(dual, gram, cache_bytes)
        self.smo, self.newton = SmoPhase(self.active), NewtonPhase(self.active, cache_bytes)
        self.b = self.epsilon = self.top = self.bottom = self.clearance = 0.0
        self.margin = 1.0
        self.gap, self.idle_rounds = math.inf, 0

    def run(self) -> Iterator[Answer]:
        self._aim()
        for batch in self._batches():
            if self._stuck() and len(self.active):
                break
            self.active.admit(batch, self.b, FAR if len(self.active) else math.inf)
            self._survey()
            yield from self._descend(until=ROUGH * self.margin)
        self._aim()
        self._survey()
        for caution in (1.5, math.inf):  # once the verifier has objected, review every row
            yield from self._converge(caution)
            done = self._done() and not self._stuck()
            if done or not self.active.is_single or self.request.out_of_time:
                yield self._answer("converged" if done else "stalled")
            if not done:
                return
            self.goal = self.goal / 2 + (CLEARANCE * self.request.tol if self.clearance else 0)
            self._refresh()

    def _aim(self) -> None:
        clearance = self.dual.clearance(self.request.tol, self.active.value)
        self.active.narrow(clearance - self.clearance)
        self.clearance = clearance

    def _batches(self) -> list[Indices]:
        dual, size = self.dual, self.dual.distinct
        if size <= FIRST_BATCH or self.smo.full_rows or dual.c.any():
            return [np.arange(len(dual))]
        count = math.ceil(math.log(size / FIRST_BATCH, GROWTH))
        ends = [int(size / GROWTH**power) for power in range(count, 0, -1)]
        order = np.random.default_rng(0).permutation(size)
        batches = [np.sort(batch) for batch in np.split(order, ends)]
        if dual.twins:
            batches = [np.append(batch, batch + size) for batch in batches]
        return [
            np.append(batches[0], [len(dual) - 1] * dual.anchored).astype(np.intp),
            *batches[1:],
        ]

    def _converge(self, caution: float) -> Iterator[Answer]:
        refreshes_left = 4 if self.active.is_single else 0
        while not self._stuck():
            yield from self._descend(until=self.violation / REVIEW)
            if not self._stuck() and self.active.review(self.b, self._reach() / 2, caution):
                self._survey()
            if self._blind() or self._done():
                if not refreshes_left or (self._done() and not self._drift_matters()):
                    return
                self._refresh()
                refreshes_left -= 1

    def _descend(self, until: float) -> Iterator[Answer]:
        least_violation = math.inf
        while self.violation > until and not (self._done() or self._blind() or self._stuck()):
            if self.request.every_iterate:
                yield self._answer("running")
            visible_gain = self.active.value + 1e-12 * abs(self.active.value)
            settling = self.violation <= SETTLING * self.margin
            if until >= ROUGH * self.margin or not self.newton.step(
                self.gap, self.goal, self.violation, self.b, settling
            ):
                finest = CLEARANCE * self.request.tol * self.margin / 2
                self.newton.note_smo(
                    self.smo.step(self.top, self.bottom, self.b, self._reach(), finest)
                )
            self._survey()
            progress = self.violation < least_violation or self.active.value > visible_gain
            least_violation = min(least_violation, self.violation)
            self.idle_rounds = 0 if progress else self.idle_rounds + 1

    def _survey(self) -> None:
        active, dual = self.active, self.dual
        if dual.split:  # bring both groups to one level, so that a single b serves
            change = levels(active.residual, *active.box, dual.signs[active.variables])[1]
            active.narrow(-change)
            self.epsilon += change
        self.top, self.bottom, self.b = survey(active.residual, *active.box)
        if dual.anchored and not dual.terms.looseness:
            self.b = 0.0
        if dual.terms.homogeneous:  # the margin is a variable, and the mean score is at most that
            mean_score = -2 * active.value / (dual.budget or dual.total)
            self.margin = max(-self.epsilon if dual.split else -self.b, mean_score, 1e-300)
        gap = dual.gap(active.residual, active.variables, active.box, self.b, self.clearance)
        self.gap = dual.relative(gap, active.value)
        report_gap(self.gap)

    @property
    def violation(self) -> float:
        return self.top - self.bottom

    def _reach(self) -> float:
        return min(FAR * self.margin, max(NEAR * self.margin, 0.7 * self.violation))

    def _done(self) -> bool:
        return self.gap <= self.goal

    def _blind(self) -> bool:
        """Whether rounding in the residuals hides what is left to do."""
        return not self.violation > self.active.drift

    def _stuck(self) -> bool:
        hopeless = self.active.drift > NEAR * self.margin or (
            self.active.is_single and self.smo.stiff
        )
        return hopeless or self.idle_rounds >= PATIENCE or self.request.out_of_time

    def _drift_matters(self) -> bool:
        """Whether the error in the residuals could make the true gap miss the goal."""
        active = self.active
        c, lower, upper = active.box
        widths = 2 * np.abs(c) if self.dual.terms.squared else upper - lower
        exposure = widths[(c > lower) & (c < upper) & (active.variables < self.dual.own)].sum()
        covered = active.drift < self.clearance / 2
        return not covered and active.drift * exposure > self.goal * abs(active.value) / 5

    def _refresh(self) -> None:
        reach = abs(self.violation) + 100 * self.active.drift
        self.active.refresh(self.active.distances(self.b) < reach)
        self._survey()

    def _answer(self, ending: str) -> Answer:
        return self.dual.answer(self.b, ending, solver="smo", cache_size=self.cache_bytes / 2**20)
