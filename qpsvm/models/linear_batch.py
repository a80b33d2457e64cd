"""Training the small parts of a linear model without a `Problem` or a `solve` for each.

It is for LIBLINEAR's problems: every part has all the rows, and no sum binds its multipliers.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats, Indices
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
from qpsvm.problems.terms import Packed
from qpsvm.solvers.dual import SMALL
from qpsvm.solvers.linear import coordinate, narrow, newton
from qpsvm.solvers.linear.passes import row_cost, squared_lengths
from qpsvm.solvers.linear.products import cross_product_cost
from qpsvm.solvers.linear.state import EXACT
from qpsvm.solvers.linear.sweeps import LOWER, RIDGE, ROW, STEP, TARGET, UPPER, C, sweep
from qpsvm.verifier.certificate import FLAT
from qpsvm.verifier.directions import square_of_sum, square_of_weights

UNDAMPED = np.empty(0), np.empty(0), np.empty(0, np.intp), np.empty(0)
# The Newton steps and the sweeps of a solve, for each kind of loss.
USUAL_PLAIN, USUAL_SQUARED = (45, 80), (8, 35)
STAGE = 30  # by which the violation falls, between looks at all the variables


class LinearBatch:
    """What the parts of a blank ledger share: the rows, and what each method should cost."""

    def __init__(self, points: Points, ledger: Ledger) -> None:
        self.points, self.ledger, self.weights = points, ledger, dict[int, Floats]()
        first, n, d, row = ledger.numbers[0], len(ledger.owners), points.width, row_cost(points)
        self.squared, self.looseness = bool(first["squared"]), float(first["looseness"])
        self.tube, self.tol = float(first["tube"]), float(first["tol"])
        self.size, targets = n * (1 + (self.tube > 0)), np.abs(ledger.losses[1, 0])
        self.unit, self.largest = float(targets.sum()) / n or 1.0, float(targets.max())
        products, self.step = cross_product_cost(points), costs.coordinate_step(row)
        self.by_entries = products < costs.dense_cross_product(d)
        steps, sweeps = USUAL_SQUARED if self.squared else USUAL_PLAIN
        self.by_newton = steps * costs.compiled_step(self.size, row, d) + 2 * n * products
        self.by_sweeps = sweeps * self.size * self.step
        self.most = costs.LONGEST_BATCHED * min(len(ledger), 5)  # `solve` shares one among threads

    def solve(self, deadline: float, tell: Callable[[int], None]) -> dict[int, Floats]:
        """Enter the parts, if they are small enough, and return their w."""
        if (least := min(self.by_newton, self.by_sweeps / 4)) > self.most:
            return {}
        self.squares = squared_lengths(self.points, np.arange(len(self.ledger.owners)))
        self.mean_square = float(self.squares.sum()) / len(self.squares) or 1.0

        def solve_part(place: int) -> None:
            if clock() < deadline:
                part = _Part(self, place)
                if part.sweep() or (clock() < deadline and part.take_newton_steps()):
                    tell(1)

        alone = least * len(self.ledger) < 4 * costs.SHARED_JOB
        with serial_blas, limit_threads(1 if alone else None):
            map_solves(solve_part, range(len(self.ledger)))
        return self.weights


class _Part:
    """Its multipliers are in `table`, and its model is x = (w, b, 0). Methods say if it is done."""

    def __init__(self, batch: LinearBatch, place: int) -> None:
        self.batch, self.place, ledger = batch, place, batch.ledger
        self.table, self.x = np.zeros((batch.size, 8)), np.zeros(batch.points.width + 2)
        rows, sums = np.empty((4, len(ledger.owners))), (0.0, math.nan, False, batch.looseness)
        loss = False, not ledger.labels, batch.tube, batch.squared
        self.terms = Packed(rows[0], rows[1], rows[2], rows[3], *loss, *sums)
        self.positive, self.gap = ledger.part(place).positive or 0, math.inf
        penalty = coordinate.PENALTY * batch.mean_square
        self.penalties = penalty, batch.looseness / (batch.looseness + penalty), 0.0
        sides = ledger.losses, ledger.owners, self.positive
        _pose(*sides, self.terms, batch.squares, penalty * self.penalties[1], self.table)

    def sweep(self) -> bool:
        """Coordinate descent, if it should be the cheaper, and until it proves slow."""
        batch, table, x = self.batch, self.table, self.x
        if batch.by_newton <= min(batch.by_sweeps, batch.most):
            return False
        left = int(1.5 * batch.by_sweeps / batch.step)
        power, seed = 1 + batch.squared, np.ones(1, np.uint64)
        goal, enough = batch.unit, batch.unit * batch.tol ** (1 / power) * 3
        while True:
            goal, excesses = max(goal / STAGE, enough), np.array([table[:, C].sum(), 0.0])
            point = table, x[:-2], x[-2:], excesses, UNDAMPED, self.penalties
            left -= (steps := sweep(batch.points, *point, goal, left // 2, seed))
            batch.ledger.numbers["iterations"][self.place] += steps
            if steps >= left - 1:  # the next stage would take as long
                return self._enter()
            if goal == enough:
                if self._enter():
                    return True
                enough *= (batch.tol / self.gap / 3) ** (1 / power)

    def take_newton_steps(self) -> bool:
        batch, table = self.batch, self.table
        if batch.by_newton > batch.most:
            return False
        price, sigma = self.terms.upper.max() or 1.0, newton.FIRST_STIFFNESS / batch.mean_square
        if not batch.squared:
            sigma = min(sigma, price / batch.unit)
        elif 2 * price * batch.mean_square < newton.STIFF:
            sigma = newton.PRIMAL * 2 * price
        sigma /= math.sqrt(min(1, max(self.gap, 1e-6)))
        goal = 0.9 * (min(batch.tol, EXACT) if batch.size <= SMALL else batch.tol)
        with suppress(np.linalg.LinAlgError):  # `solve` has ways to keep more digits
            batch.ledger.numbers["iterations"][self.place] += narrow.minimise(
                batch.points, table, self.x, batch.looseness, sigma, goal, batch.by_entries
            )
        return self._enter()

    def _enter(self) -> bool:
        batch, ledger, place, w = self.batch, self.batch.ledger, self.place, self.x[:-2].copy()
        c = np.add.reduce(self.table[:, C].reshape(-1, len(ledger.owners)))
        with np.errstate(all="ignore"):
            v, w_square = combine_rows(batch.points, c), square_of_weights(w)
            squares = tuple(w_square), tuple(square_of_sum(v))
            if not w_square.value + squares[1][0] + abs(self.x[-2]) < LARGEST_VALUE:
                return False
            model = *project_rows(batch.points, w), self.x, v.values, *squares
        books = ledger.numbers[place:], ledger.owners, ledger.alpha, ledger.scores
        line = self.positive if len(ledger.labels) != 2 else -1
        self.gap, low, high = _enter(*books, line, self.terms, c, *model)
        batch.weights[place] = w
        report_gap(self.gap)
        suspect = high - low <= FLAT * batch.largest
        if self.gap <= batch.tol and suspect and (flat := constancy(ledger.certificate(place))):
            ledger.findings[place] = flat
        return self.gap <= batch.tol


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
