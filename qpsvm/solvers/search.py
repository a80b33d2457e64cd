"""The outer level of SMO.

It chooses a working set among the active variables, and the inner level runs SMO on that set's
small Gram block. The residuals then follow the multipliers that changed. Rows are admitted in
growing random batches, so most are seen to be far from the margin and are never active.
"""

import math
from collections.abc import Iterator

import numpy as np

from qpsvm.core.arrays import Indices
from qpsvm.core.exchange import Answer, report_gap
from qpsvm.core.gram import Gram
from qpsvm.solvers.active_rows import ActiveRows
from qpsvm.solvers.active_set import pivot
from qpsvm.solvers.dual import CLEARANCE, Dual, estimate_gap, survey
from qpsvm.solvers.kernel_rows import COSTLY
from qpsvm.solvers.newton_phase import NewtonPhase
from qpsvm.solvers.second_order import descend
from qpsvm.solvers.working_set import choose

WORKING_SET = 512
REDUCTION = 0.1  # the inner level stops when the violation has fallen to this share
FIRST_BATCH, GROWTH = 3000, 3
ROUGH = 1.0  # the violation at which the next batch is admitted
NEAR, FAR = 0.03, 0.4  # variables nearer to the margin stay active, and farther ones do not
PATIENCE = 200  # rounds without progress that count as a stall


class Search:
    """One descent at one precision. In float32, it gives up as soon as the problem proves stiff."""

    def __init__(self, dual: Dual, gram: Gram, cache_bytes: float) -> None:
        self.dual, self.request, self.single = dual, dual.request, gram.real is np.float32
        self.clearance, self.goal = CLEARANCE * dual.request.tol, 0.9 * dual.request.tol
        self.active = ActiveRows(dual, gram, self.clearance, cache_bytes)
        # Costly rows that the cache can hold are made once, in full, and never again.
        self.costly = gram.nanoseconds > COSTLY
        self.whole_size = 512 if self.costly else 1400
        self.working_size = min(WORKING_SET, max(128, len(dual) // 8))
        self.full_rows = (self.costly or len(dual) <= self.whole_size) and 2 * len(dual) ** 2 < min(
            cache_bytes, 4e8
        )
        self.newton = NewtonPhase(self.active, cache_bytes)
        self.settings = {"solver": "smo", "cache_size": cache_bytes / 2**20}
        self.working: Indices = np.empty(0, np.intp)
        self.b = self.top = self.bottom = 0.0
        self.gap = self.least_violation = math.inf
        self.idle_rounds = self.effort = 0

    def run(self) -> Iterator[Answer]:
        for batch in self._batches():
            self.active.admit(batch, self.b, FAR if len(self.active) else math.inf)
            self._survey()
            yield from self._descend(ROUGH)
        for caution in (1.5, math.inf):  # if the verifier objects, trust no estimate
            refreshes = 0
            while not self._stuck():
                yield from self._descend(self.violation / 8)
                if self.active.review(self.b, self._reach() * 0.5, caution):
                    self._survey()
                if self._blind() or (self._done() and self._drift_matters()):
                    if not self.single or refreshes == 4:
                        break
                    self._refresh()
                    refreshes += 1
                elif self._done():
                    break
            if self._done() or not self.single or self.request.out_of_time:
                yield self._answer("converged" if self._done() else "stalled")
            if not self._done():
                return
            self.goal = (self.goal + 2 * self.clearance) / 2
            self._refresh()

    def _batches(self) -> list[Indices]:
        size, ends = len(self.dual), []
        while size > FIRST_BATCH and not (self.full_rows or self.dual.c.any()):
            size //= GROWTH
            ends.insert(0, size)
        if not ends:
            return [np.arange(size)]
        return [
            np.sort(batch)
            for batch in np.split(np.random.default_rng(0).permutation(len(self.dual)), ends)
        ]

    def _descend(self, until: float) -> Iterator[Answer]:
        self.least_violation = math.inf
        while self.violation > until and not (self._done() or self._blind() or self._stuck()):
            if self.request.every_iterate:
                yield self._answer("running")
            before = self.active.value
            if until >= ROUGH or not self.newton.step(self.gap, self.goal, self.violation, self.b):
                self._smo_round()
            self._survey()
            progress = self.violation < self.least_violation or self.active.value > before * (
                1 + 1e-12
            )
            self.least_violation = min(self.least_violation, self.violation)
            self.idle_rounds = 0 if progress and not self._stuck() else self.idle_rounds + 1

    def _smo_round(self) -> None:
        active = self.active
        if not self.full_rows and (kept := active.shrink(self.b, self._reach())) is not None:
            self.working = (np.cumsum(kept) - 1)[self.working[kept[self.working]]]
        goal, patience = (
            self.violation * REDUCTION / (3 if self.costly else 1),
            100 if self.single else 20,
        )
        if len(active) <= min(self.whole_size, len(active.kernel.cache)):
            working, K = np.arange(len(active)), active.kernel.whole()
            if len(active) == len(self.dual):  # nothing to review, so go deep before shrinking
                goal, patience = max(goal / 1e4, active.drift, self.clearance / 2), 5
        else:
            working = choose(
                active.residual, *active.box, self.top, self.bottom, self.working, self.working_size
            )
            K = active.kernel.block(working, working)
        c, lower, upper = (part[working] for part in active.box)
        residual = (active.residual[working] - self.b).astype(K.dtype)
        steps = descend(K, residual, c, lower, upper, goal, patience * len(working))
        self.effort = self.effort + patience if steps == patience * len(working) else 0
        if self.single and self.effort >= 100:
            self.idle_rounds = PATIENCE
        elif not self.single and self.effort >= 20:
            steps += pivot(K, residual, c, lower, upper, goal)[0]
        self.working, self.dual.steps = working, self.dual.steps + steps
        self.full_rows = self.full_rows and (self.costly or not self.effort)
        updates = active.move(working, c) * len(active) * active.kernel.nanoseconds
        self.newton.smo_work += 1e5 + len(working) * (steps + len(working)) / 2 + updates

    def _survey(self) -> None:
        active = self.active
        self.top, self.bottom, self.b = survey(active.residual, *active.box)
        gap = estimate_gap(active.residual, *active.box, self.b, self.clearance)
        self.gap = gap / active.value if active.value > 0 else math.inf
        report_gap(self.gap)

    @property
    def violation(self) -> float:
        return self.top - self.bottom

    def _reach(self) -> float:
        return min(FAR, max(NEAR, 0.7 * self.violation))

    def _done(self) -> bool:
        return self.gap <= self.goal

    def _blind(self) -> bool:
        """Whether rounding in the residuals hides what is left to do."""
        return not self.violation > self.active.drift and not self._done()

    def _stuck(self) -> bool:
        return self.idle_rounds >= PATIENCE or self.active.drift > NEAR or self.request.out_of_time

    def _drift_matters(self) -> bool:
        c, lower, upper = self.active.box
        exposure = (upper - lower)[(c > lower) & (c < upper)].sum()
        drift = self.active.drift
        return drift > self.clearance / 2 and drift * exposure > self.goal * self.active.value / 5

    def _refresh(self) -> None:
        self.active.refresh(
            self.active.distances(self.b) < abs(self.violation) + 100 * self.active.drift
        )
        self._survey()

    def _answer(self, ending: str) -> Answer:
        return self.dual.answer(self.b, ending, **self.settings)
