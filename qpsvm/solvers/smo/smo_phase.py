"""One round of two-level SMO: shrink, choose a working set, solve on its block, update."""

import numpy as np

from qpsvm.common.arrays import Indices
from qpsvm.numerics.costs import COSTLY, smo_round
from qpsvm.solvers.blocks.active_set import pivot
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.smo.active_rows import ActiveRows
from qpsvm.solvers.smo.working_set import choose

WORKING_SET = 512
WHOLE = 1400  # active variables that form one working set, where kernel values are cheap
FULL_ROWS = 14_000  # variables up to which costly rows are made in full
STORED_ROWS = 8000  # and up to which a stored matrix is read in full
# Steps per variable, without reaching the round's goal, that show a problem to be stiff.
STIFF_SINGLE, STIFF_DOUBLE = 100, 20


class SmoPhase:
    def __init__(self, active: ActiveRows) -> None:
        self.active, size = active, len(active.dual)
        self.costly, stored = active.gram.nanoseconds > COSTLY, active.gram.scattered
        self.whole_size = WORKING_SET if self.costly else WHOLE
        largest = 2 * WORKING_SET if self.costly else WORKING_SET // 2 if stored else WORKING_SET
        self.working_size = min(largest, max(128, size // 8))
        # A round cuts the violation to this share. Where rounds cost more, they should be fewer.
        self.reduction = 0.03 if self.costly or stored else 0.1
        # Rows made once against every variable are never made again, if the cache can hold them.
        fits = size**2 < 2 * len(active.kernel.memory)
        self.full_rows = fits and size <= (
            FULL_ROWS if self.costly else STORED_ROWS if stored else WHOLE
        )
        self.working: Indices = np.empty(0, np.intp)
        self.effort = 0

    @property
    def stiff(self) -> bool:
        return self.effort >= (STIFF_SINGLE if self.active.is_single else STIFF_DOUBLE)

    def step(self, top: float, bottom: float, b: float, reach: float, finest: float) -> float:
        """Do a round, given what `survey` found. Return its cost in rough nanoseconds."""
        active = self.active
        if not self.full_rows and (kept := active.shrink(b, reach)) is not None:
            self.working = (np.cumsum(kept) - 1)[self.working[kept[self.working]]]

        goal = (top - bottom) * self.reduction
        patience = STIFF_SINGLE if active.is_single else STIFF_DOUBLE
        if len(active) > min(self.whole_size, len(active.kernel.cache)):
            self.working = self._chosen(top, bottom)
            working = np.sort(self.working)  # memory is read faster in order
            K = active.kernel.block(working, working)
        else:
            self.working = working = np.arange(len(active))
            K = active.kernel.whole()
            if len(active) == len(active.dual):  # nothing to review, so try to finish at once
                goal, patience = max(goal / 1e4, active.drift, finest), 5

        box = active.box[0][working], active.box[1][working], active.box[2][working]
        signs = active.dual.group_signs(active.variables[working])
        residual = (active.residual[working] - b).astype(K.dtype)
        steps = descend(K, residual, box, signs, goal, patience * len(working))
        self.effort = self.effort + patience if steps == patience * len(working) else 0
        if self.stiff and not active.is_single:
            steps += pivot(K, residual, box, signs, goal)[0]
        if self.effort and not self.costly:
            self.full_rows = False  # many steps are to come, so shrinking will pay

        active.dual.steps += steps
        updating = active.move(working, box[0]) * len(active) * active.kernel.nanoseconds
        return smo_round(len(working), steps) + updating

    def _chosen(self, top: float, bottom: float) -> Indices:
        active, (c, lower, upper) = self.active, self.active.box
        if (signs := active.dual.group_signs(active.variables)) is None:
            return choose(
                active.residual, *active.box, top, bottom, self.working, self.working_size
            )
        halves = []
        for own in (signs > 0, signs < 0):  # each needs partners of its own sign
            held = c, np.where(own, lower, c), np.where(own, upper, c)
            halves.append(
                choose(active.residual, *held, top, bottom, self.working, self.working_size // 2)
            )
        return np.concatenate(halves)
