"""Training the small parts of a linear model without a `Problem` or a `solve` for each.

It is for LIBLINEAR's problems: every part has all the rows, and no sum binds its multipliers.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.common.cancelling import stop_if_cancelled
from qpsvm.common.inputs import LARGEST_VALUE
from qpsvm.kernels.points import Points
from qpsvm.kernels.row_sums import combine_rows, project_rows
from qpsvm.models.certificates import constancy
from qpsvm.models.ledger import Ledger
from qpsvm.models.parallel import map_solves
from qpsvm.models.records import Square, fill_record
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import borrowing, clock
from qpsvm.numerics.threads import limit_threads, serial_blas
from qpsvm.problems.answers import report_gap
from qpsvm.problems.status import Status
from qpsvm.problems.terms import Packed
from qpsvm.solvers.dual import SMALL
from qpsvm.solvers.linear import coordinate, narrow, newton
from qpsvm.solvers.linear.passes import row_cost, squared_lengths
from qpsvm.solvers.linear.products import cross_product_cost
from qpsvm.solvers.linear.state import EXACT
from qpsvm.solvers.linear.sweeps import LOWER, RIDGE, ROW, STEP, TARGET, UPPER, C, sweep
from qpsvm.verifier.certificate import FLAT, is_flat
from qpsvm.verifier.directions import square_of_sum, square_of_weights

UNDAMPED = np.empty(0), np.empty(0), np.empty(0, np.intp), np.empty(0)
# The Newton steps and the sweeps of a solve, for each kind of loss.
USUAL_PLAIN, USUAL_SQUARED = (45, 80), (8, 35)
STAGE = 30  # by which the violation falls, between looks at all the variables
MOST_STEPS = 300  # of Newton's, after which `solve` takes over


class LinearBatch:
    """What the parts of a blank ledger share: the rows, and what each method should cost."""

    def __init__(self, points: Points, ledger: Ledger, max_iter: float, deadline: float) -> None:
        self.points, self.ledger, self.weights = points, ledger, dict[int, Floats]()
        self.max_iter, self.deadline, self.stopped = max_iter, deadline, list[int]()
        self.why_flat: tuple[str, ...] = ()
        first, n, d, row = ledger.numbers[0], len(ledger.owners), points.width, row_cost(points)
        self.squared, self.looseness = bool(first["squared"]), float(first["looseness"])
        self.tube, self.tol = float(first["tube"]), float(first["tol"])
        self.size, targets = n * (1 + (self.tube > 0)), np.abs(ledger.losses[1, 0])
        self.unit, self.largest = float(targets.sum()) / n or 1.0, float(targets.max())
        products, self.step = cross_product_cost(points), costs.coordinate_step(row)
        self.by_entries = products < costs.dense_cross_product(d)
        steps, sweeps = USUAL_SQUARED if self.squared else USUAL_PLAIN
        self.by_newton = steps * costs.compiled_step(self.size, row, d) + 2 * n * products
        self.most_steps = min(MOST_STEPS, int(costs.LONGEST_SWEEPS * steps / self.by_newton))
        self.goal = min(self.tol, EXACT) if self.size <= SMALL else self.tol
        self.by_sweeps = sweeps * self.size * self.step * (1 + (self.size <= SMALL))
        self.most = costs.LONGEST_BATCHED * min(len(ledger), 5)  # `solve` shares one among threads

    def solve(self, tell: Callable[[int], None]) -> dict[int, Floats]:
        """Enter the parts, if they are small enough, and return their w."""
        if (least := min(self.by_newton, self.by_sweeps / 4)) > self.most:
            return {}
        self.squares = squared_lengths(self.points, np.arange(len(self.ledger.owners)))
        self.mean_square = float(self.squares.sum()) / len(self.squares) or 1.0

        def solve_part(place: int) -> None:
            part = _Part(self, place)
            if self.by_newton > min(self.by_sweeps, self.most) and not part.must_stop:
                part.sweep()
            if self.by_newton <= self.most and part.gap > self.goal and not part.must_stop:
                part.take_newton_steps()
            if part.gap <= self.tol:
                tell(1)
            elif part.iterations >= self.max_iter:
                self.stopped.append(place)

        alone = least * len(self.ledger) < 4 * costs.SHARED_JOB
        with serial_blas, limit_threads(1 if alone else None):
            map_solves(solve_part, range(len(self.ledger)))
        if self.stopped:
            self.ledger.stop(self.stopped, Status.iteration_limit)
        return self.weights


class _Part:
    """Its multipliers are in `table`, and its model is x = (w, b, 0)."""

    def __init__(self, batch: LinearBatch, place: int) -> None:
        self.batch, self.place, ledger = batch, place, batch.ledger
        self.table, self.x = np.zeros((batch.size, 8)), np.zeros(batch.points.width + 2)
        rows, sums = np.empty((4, len(ledger.owners))), (0.0, math.nan, False, batch.looseness)
        loss = False, not ledger.labels, batch.tube, batch.squared
        self.terms = Packed(rows[0], rows[1], rows[2], rows[3], *loss, *sums)
        self.positive, self.gap, self.iterations = ledger.part(place).positive or 0, math.inf, 0
        penalty = coordinate.PENALTY * batch.mean_square
        self.penalties = penalty, batch.looseness / (batch.looseness + penalty), 0.0
        sides = ledger.losses, ledger.owners, self.positive
        _pose(*sides, self.terms, batch.squares, penalty * self.penalties[1], self.table)

    @property
    def must_stop(self) -> bool:
        return self.iterations >= self.batch.max_iter or clock() >= self.batch.deadline

    def sweep(self) -> None:
        """Coordinate descent, until it is done or proves slow."""
        batch, table, x = self.batch, self.table, self.x
        left = int(1.5 * batch.by_sweeps / batch.step)
        power, seed = 1 + batch.squared, np.ones(1, np.uint64)
        goal, enough = batch.unit, batch.unit * batch.goal ** (1 / power) * 3
        while True:
            goal, excesses = max(goal / STAGE, enough), np.array([table[:, C].sum(), 0.0])
            point = table, x[:-2], x[-2:], excesses, UNDAMPED, self.penalties
            left -= (steps := sweep(batch.points, *point, goal, left // 2, seed))
            self.iterations += 1
            over = self.must_stop or steps >= left - 1  # the next stage would take as long
            if over or goal == enough:
                self._enter()
                if over or self.gap <= batch.tol:
                    return
                enough *= (batch.tol / self.gap / 3) ** (1 / power)

    def take_newton_steps(self) -> None:
        batch, table = self.batch, self.table
        price, sigma = self.terms.upper.max() or 1.0, newton.FIRST_STIFFNESS / batch.mean_square
        if not batch.squared:
            sigma = min(sigma, price / batch.unit)
        elif 2 * price * batch.mean_square < newton.STIFF:
            sigma = newton.PRIMAL * 2 * price
        sigma /= math.sqrt(min(1, max(self.gap, 1e-6)))
        limits = 0.9 * batch.goal, int(min(batch.most_steps, batch.max_iter - self.iterations))
        with suppress(np.linalg.LinAlgError):  # `solve` has ways to keep more digits
            self.iterations += narrow.minimise(
                batch.points, table, self.x, batch.looseness, sigma, *limits, batch.by_entries
            )
        self._enter()

    def _enter(self) -> None:
        batch, ledger, place, w = self.batch, self.batch.ledger, self.place, self.x[:-2].copy()
        c = np.add.reduce(self.table[:, C].reshape(-1, len(ledger.owners)))
        with np.errstate(all="ignore"):
            v, w_square = combine_rows(batch.points, c), square_of_weights(w)
            squares = tuple(w_square), tuple(square_of_sum(v))
            if not w_square.value + squares[1][0] + abs(self.x[-2]) < LARGEST_VALUE:
                return
            model = *project_rows(batch.points, w), self.x, v.values, *squares
        books = ledger.numbers[place:], ledger.owners, ledger.alpha, ledger.scores
        line = self.positive if len(ledger.labels) != 2 else -1
        self.gap, low, high = _enter(*books, line, self.terms, c, *model)
        batch.weights[place], ledger.numbers["iterations"][place] = w, self.iterations
        stop_if_cancelled()
        report_gap(self.gap)
        flat = is_flat(low, high, 1.0) if ledger.labels else high - low <= FLAT * batch.largest
        if flat and self.gap <= batch.tol:  # every part of a classifier has the same reason
            batch.why_flat = batch.why_flat or constancy(ledger.certificate(place))
            ledger.findings.update({place: batch.why_flat} if batch.why_flat else {})


@borrowing
def _pose(
    losses: Floats,
    owners: Indices,
    positive: int,
    terms: Packed,
    squares: Floats,
    penalty: float,
    table: Floats,
) -> None:
    """Fill in the terms, and the variables: one a row, or under a tube one for each side."""
    n = len(owners)
    for k in range(len(table)):
        i, twin = (k, 1.0) if k < n else (k - n, -1.0)
        side = np.int64(owners[i] == positive)
        target, lower, upper = losses[side, 0, i], losses[side, 1, i], losses[side, 2, i]
        terms.target[i], terms.lower[i], terms.upper[i] = target, lower, upper
        terms.signs[i], price = 2.0 * side - 1, max(upper, -lower)
        if terms.epsilon:
            lower, upper = (0.0, upper) if twin > 0 else (lower, 0.0)
        if terms.squared and price:
            lower, upper = -math.inf if lower else 0.0, math.inf if upper else 0.0
            table[k, RIDGE] = 0.5 / price
        table[k, ROW], table[k, TARGET] = i, target - twin * terms.epsilon
        table[k, LOWER], table[k, UPPER] = lower, upper
        table[k, STEP] = 1 / max(squares[i] + table[k, RIDGE] + penalty, 1e-100)


@borrowing
def _enter(
    numbers: Any,
    owners: Indices,
    alpha: Floats,
    values: Floats,
    line: int,
    terms: Packed,
    c: Floats,
    scores: Floats,
    errors: Floats,
    x: Floats,
    v: Floats,
    w_square: Square,
    v_square: Square,
) -> tuple[float, float, float]:
    """Write a part into a ledger's arrays. `line` is -1 for two classes: each has the other's."""
    record, b, total, distance = numbers[0], x[-2], 0.0, 0.0
    for i in range(len(c)):
        if owners[i] >= 0:
            own, total = 1 - owners[i] if line < 0 else line, total + c[i]
            alpha[own, i], values[own, i] = c[i] * terms.signs[i] + 0.0, scores[i] + b
    for j in range(len(v)):
        distance += (x[j] - v[j]) * (x[j] - v[j])
    if terms.looseness:
        distance += (b - terms.looseness * total) * (b / terms.looseness - total)
    record.b, record.epsilon, record.stationarity = b, terms.epsilon, abs(distance)
    return fill_record(record, terms, c, scores, errors, w_square, v_square)
