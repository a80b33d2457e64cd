"""A linear solver for many features: dual coordinate descent (Hsieh et al. 2008).

One coordinate cannot move alone under a fixed sum, so the sums are kept by an augmented
Lagrangian, whose multipliers are the intercept and epsilon.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics import costs
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.solvers.dual import cache_size, constant_answers
from qpsvm.solvers.linear import sweeps
from qpsvm.solvers.linear.damping import Damped
from qpsvm.solvers.linear.near_margin import block_cost, near_margin, solve_block
from qpsvm.solvers.linear.passes import row_cost
from qpsvm.solvers.linear.rounds import converge
from qpsvm.solvers.linear.state import LinearState, variable_count
from qpsvm.solvers.linear.sweeps import sweep

PENALTY = 0.005  # on the square of what a sum misses by, as a share of the mean |x|^2
PENALTY_GROWTH = 5
REDUCTION = 0.1  # of the violation, between looks at all the rows
SWEEPS = 8  # a round that needs this many is slow
PATIENCE = 50  # rounds in which the gap must halve


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    yield from constant_answers(problem, Coordinate.name)
    state = LinearState(problem, request)
    yield from converge(first := Coordinate(state, Damped(state)))
    if len(first.damped.columns):  # a damped weight that lags too far behind makes rounds circle
        yield from converge(Coordinate(state, Damped(state, most=0)))


def least_cost(problem: Problem) -> float:
    """What a solve takes if it goes well."""
    n, row = variable_count(problem.terms), row_cost(problem.centred.points)
    return n * SWEEPS * costs.coordinate_step(row) + 4 * costs.look(n, row) + costs.SWEEPS_OVERHEAD


class Coordinate:
    """`allowance` says how much work may go into the state as it now is, before it is handed on."""

    name = "coordinate"

    def __init__(
        self, state: LinearState, damped: Damped, allowance: Callable[[], float] = lambda: math.inf
    ) -> None:
        self.state, self.damped, self.allowance = state, damped, allowance
        self.seed, self.row_cost = np.ones(1, np.uint64), row_cost(state.points)
        self.penalty = PENALTY * damped.squares.mean() or 1.0
        self.work = self.swept = 0.0  # in all, and in sweeps since the last block
        self.left, self.ahead = allowance(), math.inf  # the work allowed, and that foreseen
        self.best, self.idle = math.inf, 0
        self.slow = False  # whether the last sweeps were cut short

    @property
    def stalled(self) -> bool:
        return self.idle > PATIENCE

    @property
    def outbid(self) -> bool:
        return self.left < 0

    def improve(self) -> None:
        state = self.state
        if self.damped.rejoin():
            state.measure()
        last_gap, last_miss, last_work = state.gap, state.infeasibility, self.work
        if swept := not (self.slow and self._settle_block()):
            self._sweep()
        state.measure()
        state.dual.request.effort.spent += 1
        self.work += costs.look(len(state.dual), self.row_cost)
        if swept and not self.slow and state.gap == state.infeasibility > last_miss / 2:
            self.penalty *= PENALTY_GROWTH  # the sweeps are done, and b or epsilon lags behind
        self._take_stock(last_gap, self.work - last_work)

    def _take_stock(self, last_gap: float, work: float) -> None:
        """Judge a round that took this work, and foresee the rest at its rate."""
        gap, goal = self.state.gap, self.state.goal
        self.best, self.idle = (gap, 0) if gap < self.best / 2 else (self.best, self.idle + 1)
        self.left, self.ahead = self.allowance() - self.work, math.inf
        if goal < gap < last_gap < math.inf:
            self.ahead = work * math.log(gap / goal) / math.log(last_gap / gap)

    def _settle_block(self) -> bool:
        """Solve for the variables near the margin together, if sweeps have cost about as much."""
        block = near_margin(self.state)
        if block_cost(self.damped, block) > min(2 * self.swept, self.ahead, self.left):
            return False
        work = solve_block(self.state, self.damped, block)
        self.work, self.slow, self.swept = self.work + work, False, 0.0
        return work > 0

    def _sweep(self) -> None:
        """Sweep over the variables near the margin."""
        state, damped, dual = self.state, self.damped, self.state.dual
        violations, each = state.violations(), costs.coordinate_step(self.row_cost)
        worst = max(violations.max(), 0)
        near = np.flatnonzero(violations >= -worst / 2)
        # Sweeps over few variables are cheap beside a look at all, and over very many must be few.
        wanted = max(SWEEPS * len(near), len(dual), 2 * costs.LINEAR_LOOK / each)
        most = int(min(wanted, max(1, min(self.left, costs.LONGEST_SWEEPS) / each)))
        penalties = state.penalties(self.penalty)
        table, w, sums = self._table(near, penalties), damped.weights(), state.v[damped.columns]
        offsets = np.array([state.b, state.epsilon])
        damping = w[damped.columns], sums, damped.columns, damped.roots
        point, limits = (table, w, offsets, state.excesses()), (worst * REDUCTION, most)
        steps = sweep(damped.points, *point, damping, penalties, *limits, self.seed)
        dual.c[near] = table[:, sweeps.C]
        damped.adopt(w, sums)
        (state.b, state.epsilon), dual.steps = offsets, dual.steps + steps
        self.work, self.swept = self.work + steps * each, self.swept + steps * each
        self.slow = steps >= most and dual.relative(1, state.value) < math.inf

    def _table(self, near: Indices, penalties: tuple[float, float, float]) -> Floats:
        """What a step needs of each variable, in the order of the columns in `sweeps.py`."""
        dual, (penalty, following, budget_penalty) = self.state.dual, penalties
        ridge, signs = dual.ridge[near], dual.signs[near]
        target = dual.target[near] + signs * self.state.clearance
        curvature = self.damped.squares[near] + ridge + (following * penalty + budget_penalty)
        step = 1 / np.maximum(curvature, 1e-100)  # an empty row goes to its bound
        box = dual.lower[near], dual.upper[near]
        return np.stack([dual.rows[near], dual.c[near], target, ridge, signs, *box, step], axis=1)
