"""The outer loop of SMO: which rows are active, which method moves them, and when to stop.

Rows are admitted in growing random batches, so most are seen to be far from the margin and are
never active. Those set aside are reviewed each time that the violation has fallen some way.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from qpsvm.common.arrays import Indices
from qpsvm.common.cancelling import stop_if_cancelled
from qpsvm.kernels.gram import Gram
from qpsvm.problems.answers import Answer, report_gap
from qpsvm.solvers.dual import CLEARANCE, cache_size
from qpsvm.solvers.smo.active_rows import ActiveRows
from qpsvm.solvers.smo.newton_phase import NewtonPhase
from qpsvm.solvers.smo.paired import Paired
from qpsvm.solvers.smo.smo_phase import SmoPhase
from qpsvm.solvers.smo.standing import standing_of

FIRST_BATCH, GROWTH = 2000, 2
ROUGH = 2.0  # the violation, in margins, at which the next batch is admitted
REVIEW = 4  # the factor by which the violation falls between reviews
REFRESHES = 6  # of float32 residuals, after which doubles must take over
PATIENCE = 200  # rounds without progress that count as a stall
CAUTION = 1.5  # a review looks this many times as far from the margin as any residual has moved
TOO_COARSE = 0.1  # the share of the margin that rounding may blur
NEAR_GAP = 0.03  # from a point this good, a search in doubles goes straight on


class Search:
    """One descent at one precision. It stops early once `outbid` says so of its counted work."""

    def __init__(
        self,
        dual: Paired,
        gram: Gram,
        outbid: Callable[[float], bool] = lambda _: False,
    ) -> None:
        self.dual, self.request = dual, dual.request
        self.cache_bytes = cache_bytes = cache_size(dual.request) * 2**20
        self.goal, self.outbid = 0.9 * dual.request.tol, outbid
        self.active = ActiveRows(dual, gram, cache_bytes)
        self.smo, self.newton = SmoPhase(self.active), NewtonPhase(self.active, cache_bytes)
        self.idle_rounds = 0

    def run(self) -> Iterator[Answer]:
        yield from self._admit_in_batches()
        for caution in (CAUTION, math.inf):  # once the verifier has objected, review every row
            yield from self._converge(caution)
            if self.cannot_go_on or not self.converged:
                if not self.active.is_single or self.request.must_stop:
                    yield self._answer("stalled")
                return
            yield self._answer("converged")
            self.goal /= 2
            self.goal += CLEARANCE * self.request.tol * bool(self.active.clearance)  # it stays
            self._refresh()

    @property
    def converged(self) -> bool:
        return self.now.gap <= self.goal

    @property
    def came_near(self) -> bool:
        return self.active.all_seen and self.now.gap < NEAR_GAP

    @property
    def lost_in_rounding(self) -> bool:
        """Whether the error in the residuals hides what is left to do, until they are refreshed."""
        return not self.now.violation > self.active.drift

    @property
    def cannot_go_on(self) -> bool:
        too_coarse = self.active.drift > TOO_COARSE * self.now.margin
        return (
            too_coarse
            or (self.smo.stiff and self.active.is_single)
            or self.idle_rounds >= PATIENCE
            or self.request.must_stop
            or self.outbid(self.active.work)
        )

    def _admit_in_batches(self) -> Iterator[Answer]:
        first, *others = self._batches()
        self.active.aim()
        self.active.admit(first, 0.0, math.inf)
        self._survey()
        for batch in others:
            yield from self._descend(until=ROUGH * self.now.margin)
            if self.cannot_go_on:
                return
            self.active.admit(batch, self.now.b, self.now.reach)
            self._survey()
        yield from self._descend(until=ROUGH * self.now.margin)
        self.active.aim()
        self._survey()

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
        if dual.anchored:
            batches[0] = np.append(batches[0], len(dual) - 1)
        return batches

    def _converge(self, caution: float) -> Iterator[Answer]:
        refreshes = REFRESHES if self.active.is_single else 0
        while True:
            yield from self._descend(until=self.now.violation / REVIEW)
            if self.cannot_go_on:
                return
            if self.active.review(self.now.b, self.now.reach / 2, caution):
                self._survey()
            if self.converged or self.lost_in_rounding:
                if not refreshes or (self.converged and not self.active.drift_matters(self.goal)):
                    return
                self._refresh()
                refreshes -= 1

    def _descend(self, until: float) -> Iterator[Answer]:
        least_violation = math.inf
        while self.now.violation > until and not (
            self.converged or self.lost_in_rounding or self.cannot_go_on
        ):
            if self.request.every_iterate:
                yield self._answer("running")
            visible_gain = self.active.value + 1e-12 * abs(self.active.value)
            if self.newton.step(self.now, self.goal):
                self.request.effort.spent += 1
            else:
                self.smo.step(self.now)
            self._survey()
            progress = self.now.violation < least_violation or self.active.value > visible_gain
            least_violation = min(least_violation, self.now.violation)
            self.idle_rounds = 0 if progress else self.idle_rounds + 1

    def _survey(self) -> None:
        self.now = standing_of(self.active)
        stop_if_cancelled()
        report_gap(self.now.gap)

    def _refresh(self) -> None:
        self.active.refresh(self.now.b, abs(self.now.violation), self.now.reach)
        self._survey()

    def _answer(self, ending: str) -> Answer:
        settings = {"solver": "smo", "cache_size": self.cache_bytes / 2**20}
        return self.dual.answer(self.now.b, ending, None, **settings)
