"""The variables that SMO works on, and the residuals of all of them."""

import math

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import Gram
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
        self.unit = 0.3 * float(np.finfo(gram.real).eps) * self.magnitudes.max()
        self.variance = float(np.square(dual.c * self.magnitudes).sum())
        self.target = dual.target.copy()
        self.residuals = self.target.copy()
        self.stamps, self.last_stamp = np.full(len(dual), UNSEEN), ACTIVE
        self.snapshots: dict[int, Floats] = {}
        self.value = 0.0  # of the dual objective
        self.variables: Indices = np.empty(0, np.intp)
        self.residual: Floats = np.empty(0)
        self.box = (self.residual,) * 3  # c, lower and upper on the active variables
        self.kernel = KernelRows(gram, self.variables, cache_memory(gram, len(dual), cache_bytes))

    def __len__(self) -> int:
        return len(self.variables)

    @property
    def drift(self) -> float:
        return self.unit * math.sqrt(self.variance)

    def distances(self, b: float) -> Floats:
        return distances(self.residual, *self.box, b)

    def move(self, working: Indices, c: Floats) -> int:
        """Give some active variables new values, and return how many changed."""
        change = c - self.box[0][working]
        moved, change = working[change != 0], change[change != 0]
        before = self.residual[moved]
        self.residual -= self.kernel.sums(change, moved)
        self.box[0][working] = self.dual.c[self.variables[working]] = c
        self.value += float((change * (before + self.residual[moved])).sum()) / 2
        self.variance += float(np.square(change * self.magnitudes[self.variables[moved]]).sum())
        return len(moved)

    def narrow(self, amount: float) -> None:
        """Take this much off epsilon, and so move every target in the direction of its sign."""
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

    def refresh(self, near: Floats) -> None:
        """Remake the residuals of some active variables in doubles."""
        variables = self.variables[near]
        sums = self._sums(self.dual.gram, self.dual.c, variables)
        self.residual[near], self.variance = self.target[variables] - sums, 0.0

    def _catch_up(self, b: float, caution: float) -> Indices:
        """Update the residuals that may matter, and return their variables.

        The nearest of each stamp go first. How far they moved tells which others need a look.
        """
        dual, updated = self.dual, [self.variables[:0]]
        every = distances(self.residuals, dual.c, dual.lower, dual.upper, b)
        for stamp, snapshot in self.snapshots.items():
            group, used = np.flatnonzero(self.stamps == stamp), np.flatnonzero(dual.c != snapshot)
            if len(used) == 0:
                continue
            change, distance = dual.c[used] - snapshot[used], every[group]
            rank = min(PROBES, len(group) - 1)
            done, limit = -math.inf, np.partition(distance, rank)[rank]
            while len(due := group[(distance > done) & (distance <= limit)]):
                shift = self.gram.sums(change, used, due)
                self.residuals[due] -= shift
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

    def _distances_of(self, variables: Indices, b: float) -> Floats:
        dual = self.dual
        parts = (self.residuals, dual.c, dual.lower, dual.upper)
        return distances(*(part[variables] for part in parts), b)

    def _sums(self, gram: Gram, c: Floats, variables: Indices) -> Floats:
        used = np.flatnonzero(c != 0)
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
