"""A linear solver that minds neither C nor the columns' units: an augmented Lagrangian method.

Each round minimises over (w, b, epsilon) the smooth function whose multipliers are

    c = clip(z, lower, upper),    z = c_before + sigma (target - X w - b - signs epsilon),

and then raises sigma. Only rows with lower < z < upper enter its Hessian, I + sigma X'X, so late
rounds are cheap, and the zeros in c are exact. A ridge lowers a variable's own sigma to
sigma / (1 + sigma ridge). So with a squared loss and a large sigma, a round is Newton's method on
the primal itself.
"""

import math
from collections.abc import Iterator

import numpy as np
from numba.extending import register_jitable

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics import costs
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.solvers.dual import cache_size, constant_answers
from qpsvm.solvers.linear.hessian import Hessian, factoring_cost
from qpsvm.solvers.linear.lagrangian import Lagrangian
from qpsvm.solvers.linear.passes import row_cost
from qpsvm.solvers.linear.products import cross_product_cost
from qpsvm.solvers.linear.rounds import converge
from qpsvm.solvers.linear.state import LinearState, variable_count

STEP_LIMIT = 100  # in one round
PATIENCE = 8  # rounds without progress that count as a stall
ACCURACY = 0.01  # of a round, as a share of the gap before it
FIRST_STIFFNESS = 100  # sigma |x|^2 in the first round
EASY_ROUND = 40  # sigma grows by this over the steps that the last round took,
LEAST_GROWTH, MOST_GROWTH = 2.0, 30.0  # within these limits
PRIMAL = 1e8  # sigma x ridge in a round on the primal
STIFF = 1e4  # |x|^2 / ridge, past which that round is only a trial
PRIMAL_STEPS = 10  # of such a trial
# The rounds of a solve, its steps, and the conjugate gradients of a step, for each kind of loss.
USUAL_PLAIN, USUAL_SQUARED = (6, 45, 20.0), (1, 6, 10.0)


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    yield from constant_answers(problem, Newton.name)
    yield from converge(Newton(LinearState(problem, request)))


def expected_cost(problem: Problem, free: int = 0, sweeps: float = 0.0) -> float:
    """Roughly what a solve takes, given what coordinate descent has seen, if it has run.

    That is how many variables are free, and how many sweeps over them have not been enough.
    Conjugate gradients need about the square root of that number.
    """
    points, n, squared = (
        problem.centred.points,
        variable_count(problem.terms),
        problem.terms.squared,
    )
    row, free = row_cost(points), free or len(problem.rows) // 2
    rounds, steps, iterations = USUAL_SQUARED if squared else USUAL_PLAIN
    if squared and free < 2 * points.width:  # a separator nearly exists, so rows come and go
        steps *= 2
    iterations = max(iterations, 4 * math.sqrt(sweeps))
    # With a plain loss, few variables stay near the margin, and at most one a feature is free.
    near = n if squared else min(n, max(n // 4, _least_near(points.width)))
    last_free = free if squared else min(free, points.width)
    directions = min(
        steps * factoring_cost(points.width) + 1.5 * free * cross_product_cost(points),
        steps * factoring_cost(last_free)
        + 2 * last_free**2 * costs.product_of_rows(points.entries_per_row),
        steps * iterations * costs.iteration(free, row, points.width),
    )
    return directions + steps * costs.linear_step(near, row) + rounds * costs.look(n, row)


class Newton:
    name, outbid = "newton", False

    def __init__(self, state: LinearState) -> None:
        self.state, self.hessian, self.sigma = state, Hessian(state), _first_sigma(state)
        self.reach = math.inf  # variables farther from the margin sit a round out
        self.best, self.idle = math.inf, 0
        self.primal = bool(state.dual.ridge[0])  # whether the next round is on the primal itself

    @property
    def stalled(self) -> bool:
        return self.idle > PATIENCE

    def improve(self) -> None:
        if self.primal:
            self._try_the_primal()
            return
        state, near = self.state, self._near()
        last_gap, before = state.gap, state.residual - state.b
        steps = self._round(near, self.sigma, ACCURACY * min(state.gap, 1), STEP_LIMIT)
        missed = self._adjust_reach(near, state.residual - state.b - before)
        if self._has_digits_left() and steps < STEP_LIMIT and (not missed or state.gap < last_gap):
            self.sigma *= growth(steps)
        else:
            self.idle = 0 if state.gap < 0.8 * self.best else self.idle + 1
        self.best = min(self.best, state.gap)

    def _round(self, near: Indices | slice, sigma: float, accuracy: float, limit: int) -> int:
        steps = Lagrangian(self.state, self.hessian, near, sigma).minimise(accuracy, limit)
        self.state.dual.steps += steps
        self.state.measure()
        return steps

    def _try_the_primal(self) -> None:
        """A few steps solve it, unless C is large and a separator nearly exists."""
        state, ridge = self.state, self.state.dual.ridge.min()
        stiff = state.squares.mean() > STIFF * ridge
        limit, self.primal = PRIMAL_STEPS if stiff else STEP_LIMIT, False
        if (
            self._round(slice(None), PRIMAL / ridge, state.goal / 10, limit) < limit
            or state.gap < 1
        ):
            self.sigma = PRIMAL / ridge
        else:  # w is a fair start, but the multipliers are as large as C times its errors
            state.dual.c[:], state.v[:] = 0, 0
            state.measure()

    def _near(self) -> Indices | slice:
        """The variables within reach of the margin, and more if that leaves too few."""
        distances, least = self.state.distances, _least_near(len(self.state.w))
        if self.reach == math.inf or least >= len(distances):
            return slice(None)
        near = np.flatnonzero(distances <= self.reach)
        return (
            near
            if len(near) >= least
            else np.flatnonzero(distances <= np.partition(distances, least)[least])
        )

    def _adjust_reach(self, near: Indices | slice, moves: Floats) -> int:
        """Return how many variables sat out and now violate KKT, which shows a reach too short."""
        violating = self.state.distances < 0
        inside = violating[near]
        missed = np.count_nonzero(violating) - np.count_nonzero(inside)
        shrunk = self.reach if missed > len(inside) / 5 else min(self.reach, 3) / 5
        self.reach = max(math.sqrt(moves @ moves / len(moves)) / 2, shrunk)
        return int(missed)

    def _has_digits_left(self) -> bool:
        """Past these limits, rounding in a residual would move a multiplier across its range."""
        state = self.state
        resolved = self.sigma * state.margin < 1e13 * np.abs(state.dual.c).max()
        return bool(resolved and self.sigma * (state.squares.max() or 1) < 1e32)


@register_jitable
def growth(steps: int) -> float:
    """That of sigma, after a round of so many steps. Compiled code may call it."""
    return min(MOST_GROWTH, max(LEAST_GROWTH, EASY_ROUND / (steps or 1)))


def _least_near(width: int) -> int:
    """The variables that a round needs, so that they pin w down."""
    return 1000 + 5 * width


def _first_sigma(state: LinearState) -> float:
    """A better start has smaller residuals, which a larger sigma tells apart."""
    dual = state.dual
    cold = min((dual.upper - dual.lower).min(), FIRST_STIFFNESS / (state.squares.mean() or 1))
    return float(cold / math.sqrt(min(1, max(state.gap, 1e-6))))
