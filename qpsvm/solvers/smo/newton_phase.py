"""Deciding when Newton steps beat SMO, and taking them."""

import math

import numpy as np
from scipy.linalg import LinAlgError

from qpsvm.common.arrays import Indices
from qpsvm.numerics import costs
from qpsvm.numerics.threads import serial_blas
from qpsvm.solvers.smo.active_rows import ActiveRows
from qpsvm.solvers.smo.block_pivots import BlockPivots
from qpsvm.solvers.smo.standing import Standing

FACTOR_BYTES = 2e8  # a larger factor would take over a second, during which Ctrl-C waits
IDLE_STEPS = 5  # that may fail to cut the gap before SMO takes over again


class NewtonPhase:
    """Takes over once SMO, at its present rate, would need more work than a factorisation."""

    def __init__(self, active: ActiveRows, cache_bytes: float) -> None:
        self.active = active
        self.itemsize = np.dtype(active.gram.real).itemsize
        self.largest = math.sqrt(min(FACTOR_BYTES, cache_bytes / 4) / self.itemsize)
        self.cost = self.wasted = self.next_try = 0.0  # SMO gets as much work as failures took
        self._watch_smo_from(math.inf)

    def _watch_smo_from(self, gap: float) -> None:
        self.pivots: BlockPivots | None = None
        self.members: Indices = np.empty(0, np.intp)  # positions among the active variables
        self.first_gap, self.first_work, self.idle_steps = gap, self.active.work, 0

    def step(self, now: Standing, goal: float) -> bool:
        """Take a Newton step if that pays, and say whether one was taken."""
        if self.pivots is None and not self._pays(now, goal):
            return False
        try:
            taken = self._try_step(now)
        except LinAlgError:
            taken = False
        self.idle_steps = 0 if now.gap < 0.7 * self.first_gap else self.idle_steps + 1
        self.first_gap = min(now.gap, self.first_gap)
        if not taken or self.idle_steps > IDLE_STEPS:
            self.wasted += self.cost
            self.next_try = self.active.work + self.wasted
            self._watch_smo_from(now.gap)
        return taken

    def _pays(self, now: Standing, goal: float) -> bool:
        if not now.settling or now.gap < self.first_gap / 2:
            self._watch_smo_from(now.gap)
        halving = self.active.work - self.first_work  # the next takes at least that
        affordable = halving * math.log2(max(now.gap / goal, 1))
        if not affordable > costs.NEWTON_OVERHEAD or self.active.work < self.next_try:
            return False
        size = 1.15 * self.active.count_free()
        size += 3 * np.count_nonzero(self.active.distances(now.b) < 0)  # each may have to be pinned
        self.cost = costs.newton_phase(size, self.itemsize)
        return bool(1 < size < self.largest and affordable > self.cost)

    def _try_step(self, now: Standing) -> bool:
        active, free = self.active, self.active.count_free()
        distance, (c, lower, upper) = active.distances(now.b), active.box
        distance[self.members] = math.inf
        wanted = int(np.count_nonzero(distance <= 0))  # free variables and violators
        if self.pivots is None:  # also take in bound variables that may yet come free
            self.pivots = BlockPivots(active.gram.real, 1 + active.dual.split)
            nearby = int(np.count_nonzero(distance < now.violation))
            wanted = max(wanted, min(int(1.15 * free), nearby))
        if len(self.members) + wanted > min(self.largest, 3 * free + 500):
            return False
        new = np.argsort(distance)[:wanted]
        new = new[np.argsort(-np.minimum(c - lower, upper - c)[new])]  # those near a bound last
        self.members = members = np.concatenate([self.members, new])
        rows = active.kernel.block(new, members)
        with serial_blas:
            if wanted:
                self.pivots.append(rows, active.dual.group_signs(active.variables[new]))
            better = self.pivots.improve(
                active.residual[members] - now.b, c[members], lower[members], upper[members]
            )
        if better is not None:
            active.move(members, better)
        return better is not None
