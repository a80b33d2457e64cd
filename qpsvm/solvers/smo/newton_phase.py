"""Deciding when Newton steps beat SMO, and taking them."""

import math

import numpy as np
from scipy.linalg import LinAlgError

from qpsvm.common.arrays import Indices
from qpsvm.numerics import costs
from qpsvm.numerics.threads import blas_for
from qpsvm.solvers.smo.active_rows import ActiveRows
from qpsvm.solvers.smo.block_pivots import BlockPivots

FACTOR_BYTES = 2e8  # a larger factor would take over a second, during which Ctrl-C waits


class NewtonPhase:
    """Takes over once SMO, at its present rate, would need more work than a factorisation."""

    def __init__(self, active: ActiveRows, cache_bytes: float) -> None:
        self.active = active
        self.itemsize = np.dtype(active.gram.real).itemsize
        self.largest = math.sqrt(min(FACTOR_BYTES, cache_bytes / 4) / self.itemsize)
        self.pivots: BlockPivots | None = None
        self.members: Indices = np.empty(0, np.intp)  # positions among the active variables
        self.reluctance = 0.7  # it grows with each failure
        self._watch_from(math.inf)

    def _watch_from(self, gap: float) -> None:
        self.first_gap, self.smo_work, self.idle_steps = gap, 0.0, 0

    def note_smo(self, work: float) -> None:
        """SMO has done a round, which may have moved the members to other positions."""
        self.smo_work += work
        self.pivots, self.members = None, self.members[:0]

    def step(self, gap: float, goal: float, violation: float, b: float, settling: bool) -> bool:
        """Take a Newton step if that pays, and say whether one was taken."""
        if self.pivots is None and not self._pays(gap, goal, b, settling):
            return False
        try:
            taken = self._try_step(violation, b)
        except LinAlgError:
            taken = False
        self.idle_steps = 0 if gap < 0.7 * self.first_gap else self.idle_steps + 1
        self.first_gap = min(gap, self.first_gap)
        if not taken or self.idle_steps > 5:
            self.pivots, self.members = None, self.members[:0]
            self.reluctance *= 3
            self._watch_from(gap)
        return taken

    def _pays(self, gap: float, goal: float, b: float, settling: bool) -> bool:
        if not settling or gap < self.first_gap / 2:
            self._watch_from(gap)
        smo_cost = self.smo_work * math.log2(max(gap / goal, 1))  # a halving takes at least that
        if not smo_cost > costs.NEWTON_OVERHEAD * self.reluctance:
            return False
        c, lower, upper = self.active.box
        size = 1.15 * np.count_nonzero((c > lower) & (c < upper))
        size += 3 * np.count_nonzero(self.active.distances(b) < 0)  # each may have to be pinned
        cost = costs.newton_phase(size, self.itemsize)
        return bool(1 < size < self.largest and smo_cost > cost * self.reluctance)

    def _try_step(self, violation: float, b: float) -> bool:
        active = self.active
        distance, (c, lower, upper) = active.distances(b), active.box
        distance[self.members] = math.inf
        free = int(np.count_nonzero((c > lower) & (c < upper)))
        wanted = int(np.count_nonzero(distance <= 0))  # free variables and violators
        if self.pivots is None:  # also take in bound variables that may yet come free
            self.pivots = BlockPivots(active.gram.real, 1 + active.dual.split)
            nearby = int(np.count_nonzero(distance < violation))
            wanted = max(wanted, min(int(1.15 * free), nearby))
        if len(self.members) + wanted > min(self.largest, 3 * free + 500):
            return False
        new = np.argsort(distance)[:wanted]
        new = new[np.argsort(-np.minimum(c - lower, upper - c)[new])]  # those near a bound last
        self.members = members = np.concatenate([self.members, new])
        rows = active.kernel.block(new, members)
        with blas_for(len(members) ** 3 / 3):
            if wanted:
                self.pivots.append(rows, active.dual.group_signs(active.variables[new]))
            better = self.pivots.improve(
                active.residual[members] - b, c[members], lower[members], upper[members]
            )
        if better is not None:
            active.move(members, better)
        return better is not None
