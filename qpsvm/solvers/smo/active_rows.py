"""The variables that SMO works on, and the residuals of all of them."""

import math

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import Gram
from qpsvm.numerics import costs
from qpsvm.solvers.optimality import distances
from qpsvm.solvers.smo.kernel_rows import KernelRows, cache_memory
from qpsvm.solvers.smo.paired import Paired

UNSEEN, ACTIVE = 0, 1  # the stamps that name no snapshot
PROBES = 128


class ActiveRows:
    """Keeps residual = target - K c up to date on the active variables.

    A variable that is set aside gets a stamp, which names the snapshot of c that its residual is
    right for. Kernel values may be float32, and `drift` estimates the error that they have put
    into the residuals since these were last made in doubles.
    """

    def __init__(self, dual: Paired, gram: Gram, cache_bytes: float) -> None:
        self.dual, self.gram = dual, gram
        self.is_single = gram.real is np.float32
        self.magnitudes = dual.gram.magnitudes
        self.unit = 0.5 * float(np.finfo(gram.real).eps) * self.magnitudes.max()
        self.variance = float(np.square(dual.c * self.magnitudes).sum())
        self.worst_drift = 0.0  # of the residuals that no refresh has reached
        self.target = dual.target.copy()
        self.residuals = self.target.copy()
        self.stamps, self.last_stamp = np.full(len(dual), UNSEEN), ACTIVE
        self.snapshots: dict[int, Floats] = {}
        self.value = 0.0  # of the dual objective
        self.work = 0.0  # counted, in rough nanoseconds
        self.epsilon = self.clearance = 0.0  # how far the targets have been moved for each
        self.variables: Indices = np.empty(0, np.intp)
        self.residual: Floats = np.empty(0)
        self.box = (self.residual,) * 3  # c, lower and upper on the active variables
        self.kernel = KernelRows(gram, self.variables, cache_memory(gram, len(dual), cache_bytes))

    def __len__(self) -> int:
        return len(self.variables)

    @property
    def all_seen(self) -> bool:
        return bool(self.stamps.all())

    @property
    def drift(self) -> float:
        return self.unit * math.sqrt(self.variance)

    def drift_matters(self, goal: float) -> bool:
        """Whether the error in the residuals could make the true gap miss the goal."""
        c, lower, upper = self.box
        widths = 2 * np.abs(c) if self.dual.terms.squared else upper - lower
        exposure = widths[(c > lower) & (c < upper) & (self.variables < self.dual.own)].sum()
        covered = self.drift < self.clearance / 2
        return not covered and self.drift * exposure > goal * abs(self.value) / 5

    def count_free(self) -> int:
        c, lower, upper = self.box
        return int(np.count_nonzero((c > lower) & (c < upper)))

    def distances(self, b: float) -> Floats:
        return distances(self.residual, *self.box, b)

    def move(self, working: Indices, c: Floats) -> None:
        """Give some active variables new values."""
        change = c - self.box[0][working]
        moved, change = working[change != 0], change[change != 0]
        before = self.residual[moved]
        self.residual -= self.kernel.sums(change, moved)
        self.box[0][working] = self.dual.c[self.variables[working]] = c
        self.value += float((change * (before + self.residual[moved])).sum()) / 2
        self.variance += float(np.square(change * self.magnitudes[self.variables[moved]]).sum())
        self.work += (
            costs.smo_round(len(working)) + len(moved) * len(self) * self.kernel.nanoseconds
        )

    def aim(self) -> None:
        """Aim as far short of each bend as the objective's value so far affords."""
        before, self.clearance = (
            self.clearance,
            self.dual.clearance(self.dual.request.tol, self.value),
        )
        self._move_targets(self.clearance - before)

    def widen(self, amount: float) -> None:
        self.epsilon += amount
        self._move_targets(-amount)

    def _move_targets(self, amount: float) -> None:
        """Each in the direction of its sign."""
        change = amount * self.dual.signs
        self.target += change
        self.residuals += change
        self.residual += change[self.variables]

    def admit(self, unseen: Indices, b: float, reach: float) -> None:
        """Work out the residuals of new variables, and activate those within `reach` of KKT."""
        c = self.dual.c
        self.residuals[unseen] -= self._sums(self.gram, c, unseen)
        self.value += float((c * (self.target + self.residuals))[unseen].sum()) / 2
        self._sort_out(np.concatenate([unseen, self._catch_up(b, 1.0)]), b, reach)

    def review(self, b: float, reach: float, caution: float) -> bool:
        """Activate the variables set aside that have come within `reach` of violating KKT."""
        size = len(self)
        if self.snapshots:
            self._sort_out(self._catch_up(b, caution), b, reach)
        return len(self) > size

    def shrink(self, b: float, reach: float) -> Floats | None:
        """Set aside the variables beyond `reach`, if they are many. Return a mask of the rest."""
        kept = self.distances(b) < reach
        share = 0.6 if self.kernel.filled else 0.85
        if not 2 <= np.count_nonzero(kept) < share * len(self) or len(self) <= 256:
            return None
        self.residuals[self.variables] = self.residual
        self._set_aside(self.variables[~kept])
        self._activate(np.flatnonzero(kept), self.variables[:0])
        return kept

    def refresh(self, b: float, violation: float, reach: float) -> None:
        """Remake in doubles the residuals that rounding could have put on the wrong side of b."""
        self.worst_drift, self.variance = max(self.worst_drift, self.drift), 0.0
        self.residuals[self.variables] = self.residual
        near = np.flatnonzero(
            self._distances_of(slice(None), b) < violation + 20 * self.worst_drift
        )
        self.residuals[near] = self.target[near] - self._sums(self.dual.gram, self.dual.c, near)
        self.residual = self.residuals[self.variables]
        self._sort_out(near[self.stamps[near] != ACTIVE], b, reach)

    def _catch_up(self, b: float, caution: float) -> Indices:
        """Update the residuals that may matter, and return their variables.

        The nearest of each stamp go first. How far they moved tells which others need a look.
        """
        dual, updated = self.dual, [self.variables[:0]]
        every = self._distances_of(slice(None), b)
        for stamp, snapshot in self.snapshots.items():
            group, used = np.flatnonzero(self.stamps == stamp), np.flatnonzero(dual.c != snapshot)
            if len(used) == 0:
                continue
            change, distance = dual.c[used] - snapshot[used], every[group]
            rank = min(PROBES, len(group) - 1)
            few = len(group) * len(used) * self.gram.nanoseconds < costs.SHARED_JOB
            done, limit = -math.inf, math.inf if few else np.partition(distance, rank)[rank]
            while len(due := group[(distance > done) & (distance <= limit)]):
                shift = self.gram.sums(change, used, due)
                self.residuals[due] -= shift
                self.work += len(used) * len(due) * self.gram.nanoseconds
                updated.append(due)
                done, limit = limit, caution * np.abs(shift).max()
        return np.concatenate(updated)

    def _sort_out(self, current: Indices, b: float, reach: float) -> None:
        near = self._distances_of(current, b) < reach
        self.stamps[current[near]] = ACTIVE
        self._set_aside(current[~near])
        if near.any():
            self.residuals[self.variables] = self.residual
            self._activate(np.arange(len(self)), current[near])

    def _distances_of(self, variables: Indices | slice, b: float) -> Floats:
        dual = self.dual
        parts = (self.residuals, dual.c, dual.lower, dual.upper)
        return distances(*(part[variables] for part in parts), b)

    def _sums(self, gram: Gram, c: Floats, variables: Indices) -> Floats:
        used = np.flatnonzero(c != 0)
        self.work += len(used) * len(variables) * gram.nanoseconds
        return gram.sums(c[used], used, variables)

    def _set_aside(self, variables: Indices) -> None:
        if len(variables):
            self.stamps[variables] = self.last_stamp = self.last_stamp + 1
            self.snapshots[self.last_stamp] = self.dual.c.copy()
        counts = np.bincount(self.stamps, minlength=self.last_stamp + 1)
        self.snapshots = {stamp: c for stamp, c in self.snapshots.items() if counts[stamp]}

    def _activate(self, kept: Indices, newcomers: Indices) -> None:
        dual = self.dual
        self.variables = variables = np.concatenate([self.variables[kept], newcomers])
        self.residual = self.residuals[variables]
        self.box = dual.c[variables], dual.lower[variables], dual.upper[variables]
        c, lower, upper = (part[: len(kept)] for part in self.box)
        self.kernel = self.kernel.changed(kept, newcomers, (c > lower) & (c < upper))
