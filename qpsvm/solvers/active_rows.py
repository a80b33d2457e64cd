"""The rows that SMO still works on, and their residuals."""

import math
from typing import NamedTuple

import numpy as np

from qpsvm.core.arrays import Floats, Indices
from qpsvm.core.exchange import Answer
from qpsvm.core.gram import Gram
from qpsvm.solvers.dual import Dual
from qpsvm.solvers.kernel_rows import KernelRows

COSTLY = 1.0  # nanoseconds a kernel value, above which caching beats making it again


class Shelf(NamedTuple):
    """Variables set aside together, whose residuals were right for the multipliers `c`."""

    variables: Indices
    c: Floats


class ActiveRows:
    """Keeps residual = target - K c up to date on the active variables.

    Kernel values are float32 for as long as that is good enough to steer by. `drift` estimates the
    error that they have put into the residuals since these were last made in doubles.
    """

    def __init__(self, dual: Dual, clearance: float, cache_bytes: float) -> None:
        self.dual, self.cache_bytes = dual, cache_bytes
        self.target = dual.y * (1 + clearance)
        self.gram: Gram = dual.problem.gram.single
        self.magnitudes = dual.problem.gram.magnitudes[dual.rows]
        self.refreshes = 0
        self.calls = 0
        self._restart()

    def _restart(self) -> None:
        dual, every = self.dual, np.arange(len(self.dual))
        self.residuals = self.target - self._sums(self.gram, dual.c, every)
        self.value = float((dual.c * (self.target + self.residuals)).sum()) / 2
        self.shelves: list[Shelf] = []
        self.variance = float(np.square(dual.c * self.magnitudes).sum())
        self._activate(every)
        self.kernel = KernelRows(self.gram, dual.rows, self._cache_for(len(every)))

    def _activate(self, variables: Indices) -> None:
        dual = self.dual
        self.variables, self.residual = variables, self.residuals[variables]
        self.box = dual.c[variables], dual.lower[variables], dual.upper[variables]

    def _cache_for(self, size: int) -> float:
        worthwhile = self.gram.nanoseconds > COSTLY or size <= 2000
        return self.cache_bytes if worthwhile else 0

    def _sums(self, gram: Gram, c: Floats, variables: Indices) -> Floats:
        used, rows = np.flatnonzero(c), self.dual.rows
        return gram.sums(c[used], rows[used], rows[variables])

    @property
    def is_single(self) -> bool:
        return self.gram.real is np.float32

    @property
    def shrunk(self) -> bool:
        return bool(self.shelves)

    @property
    def drift(self) -> float:
        return (
            float(np.finfo(self.gram.real).eps) * self.magnitudes.max() * math.sqrt(self.variance)
        )

    def harmless_drift(self, goal: float) -> float:
        """The error in the residuals that would add little to a relative gap of `goal`."""
        c, lower, upper = self.box
        exposure = (upper - lower)[(c > lower) & (c < upper)].sum()
        return max(goal / 10, 0.2 * goal * self.value / exposure if exposure else math.inf)

    def move(self, working: Indices, c: Floats) -> None:
        """Give the working set new multipliers."""
        change = c - self.box[0][working]
        moved, change = working[change != 0], change[change != 0]
        before = self.residual[moved]
        self.residual -= self.kernel.sums(change, moved)
        self.box[0][working] = self.dual.c[self.variables[working]] = c
        self.value += float((change * (before + self.residual[moved])).sum()) / 2
        self.variance += float(np.square(change * self.magnitudes[self.variables[moved]]).sum())

    def shrink(self, top: float, bottom: float, working: Indices) -> Indices:
        """Shelve rows at a bound that are far from violating KKT. Renumber the working set."""
        c, lower, upper = self.box
        middle, reach = (top + bottom) / 2, 0.5 * (top - bottom) + 0.0
        idle = np.where(
            c == lower,
            self.residual < middle - reach,
            (c == upper) & (self.residual > middle + reach),
        )
        cached = len(self.kernel.cache) > 0
        if len(c) <= 256 or np.count_nonzero(idle) < (0.5 if cached else 0.15) * len(c):
            return working
        idle[working] &= self.shrunk or True
        kept = np.flatnonzero(~idle)
        self.residuals[self.variables] = self.residual
        self.shelves.append(Shelf(self.variables[idle], self.dual.c.copy()))
        self._activate(self.variables[kept])
        self.kernel = self.kernel.narrowed(kept, self._cache_for(len(kept)))
        return np.searchsorted(kept, working[~idle[working]])

    def restore(self) -> None:
        """Bring the shelved rows up to date, and make every row active."""
        self.residuals[self.variables] = self.residual
        for variables, c in self.shelves:
            self.residuals[variables] -= self._sums(self.gram, self.dual.c - c, variables)
        self.shelves = []
        self._activate(np.arange(len(self.dual)))
        self.kernel = KernelRows(self.gram, self.dual.rows, self._cache_for(len(self.dual)))

    def refresh(self, top: float, bottom: float, violation: float) -> None:
        """Remake in doubles the residuals of the rows that are near enough to matter."""
        self.refreshes += 1
        if self.refreshes > 3:
            self.use_doubles()
            return
        reach = abs(violation) + 100 * self.drift
        near = np.flatnonzero(np.abs(self.residual - (top + bottom) / 2) < reach)
        variables = self.variables[near]
        exact = self.target[variables] - self._sums(self.dual.problem.gram, self.dual.c, variables)
        self.residual[near], self.variance = exact, 0.0

    def use_doubles(self) -> None:
        self.gram = self.dual.problem.gram
        self._restart()

    def answer(self, b: float, ending: str) -> Answer:
        return self.dual.answer(b, ending, solver="smo", cache_size=self.cache_bytes / 2**20)
