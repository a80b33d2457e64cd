"""Two-level SMO, for any kernel and any number of rows.

The outer level chooses a working set among the active rows. The inner one runs SMO on that set's
small Gram block. The residuals of the active rows then follow the multipliers that changed.
"""

import math
from collections.abc import Iterator

import numpy as np

from qpsvm.core.arrays import Floats, Indices
from qpsvm.core.exchange import Answer, Request, report_gap
from qpsvm.core.problem import Problem
from qpsvm.solvers.active_rows import ActiveRows
from qpsvm.solvers.active_set import pivot
from qpsvm.solvers.dual import CLEARANCE, SMALL, Dual, cache_size, estimate_gap, survey
from qpsvm.solvers.second_order import descend
from qpsvm.solvers.whole import solve_whole

WORKING_SET = 512
REDUCTION = 0.2  # the inner level stops when the violation has fallen to this share
WHOLE_LIMIT = 3000  # rows up to which a stalled problem is finished on its whole Gram matrix
PATIENCE = 200


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    dual, cache_bytes = Dual(problem, request), cache_size(request) * 2**20
    if len(dual) > SMALL:
        yield from _decompose(dual, cache_bytes)
    if len(dual) <= SMALL or (len(dual) <= WHOLE_LIMIT and 16 * len(dual) ** 2 <= cache_bytes):
        yield from solve_whole(dual)


def _decompose(dual: Dual, cache_bytes: float) -> Iterator[Answer]:
    request = dual.request
    clearance, goal = CLEARANCE * request.tol, 0.9 * request.tol
    active = ActiveRows(dual, clearance, cache_bytes)
    working: Indices = np.empty(0, np.intp)
    checkpoint, failures = 0.03, 0
    best, idle = math.inf, 0
    while True:
        top, bottom, b = survey(active.residual, *active.box)
        violation = top - bottom
        gap = estimate_gap(active.residual, *active.box, b, clearance) / max(active.value, 1e-300)
        report_gap(gap)
        done = gap <= goal and active.value > 0
        blind = violation <= active.drift  # rounding hides what is left to do
        if active.shrunk and (done or violation < checkpoint):
            checkpoint = min(checkpoint, violation) * 1e-9
            active.restore()
            working = working[:0]
            continue
        if request.out_of_time or idle > PATIENCE or (blind and not active.is_single and not done):
            yield active.answer(b, "stalled")
            return
        if active.is_single and (blind or done) and active.drift > active.harmless_drift(goal):
            active.refresh(top, bottom, violation)
            continue
        if done:
            yield active.answer(b, "converged")
            failures += 1
            if failures == 3:
                return
            goal = (goal + 2 * clearance) / 2
            active.use_doubles()
            working = working[:0]
            continue
        if request.every_iterate:
            yield active.answer(b, "running")

        working = active.shrink(top, bottom, working)
        working = _working_set(active, top, bottom, working)
        before = active.value
        _improve(dual, active, working, b, violation)
        progress = violation < best or active.value > before * (1 + 1e-12)
        best, idle = min(best, violation), 0 if progress else idle + 1


def _working_set(active: ActiveRows, top: float, bottom: float, last: Indices) -> Indices:
    """The worst violators on either side, and the rows that the last round left free."""
    c, lower, upper = active.box
    if len(c) <= 1024:
        return np.arange(len(c))
    free = last[(c[last] > lower[last]) & (c[last] < upper[last])][: int(WORKING_SET * 0.5)]
    residual = active.residual
    rising, falling = (c < upper) & (residual > bottom), (c > lower) & (residual < top)
    rising[free] = falling[free] = False
    share = (WORKING_SET - len(free)) // 2
    up = _largest(np.flatnonzero(rising), residual, share, 1)
    falling[up] = False
    return np.concatenate([up, _largest(np.flatnonzero(falling), residual, share, -1), free])


def _largest(rows: Indices, residual: Floats, count: int, sign: int) -> Indices:
    if len(rows) <= count:
        return rows
    values = sign * residual[rows]
    if values[0] == values[-1] and values.min() == values.max():  # the start: spread out
        return rows[np.arange(count) * len(rows) // count]
    return rows[np.argpartition(values, -count)[-count:]]


def _improve(dual: Dual, active: ActiveRows, working: Indices, b: float, violation: float) -> None:
    K = active.kernel.block(working)
    c, lower, upper = (part[working] for part in active.box)
    residual = (active.residual[working] - b).astype(K.dtype)
    whole = len(working) == len(active.residual)
    goal, limit = violation * (0.05 if whole else REDUCTION), 100 * len(working)
    steps = descend(K, residual, c, lower, upper, goal, limit)
    dual.steps += steps
    if steps == limit and not active.is_single:
        dual.steps += pivot(K, residual, c, lower, upper, goal)[0]
    active.move(working, c)
    if active.is_single and (steps == limit or active.drift > 0.03):
        active.use_doubles()
