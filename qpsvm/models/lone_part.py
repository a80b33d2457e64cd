"""Training a small model without classes, by the compiled loop that solves a pair of them.

The two sides of each row's loss stand in for the classes: one pulls f down, and its twin pulls it
up. The answer is then bounded afresh, on the problem as it was posed.
"""

import math
from collections.abc import Sequence

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.common.cancelling import stop_if_cancelled
from qpsvm.kernels.gram import Gram
from qpsvm.kernels.row_sums import Bounded
from qpsvm.models.batch_loop import Books, Classes, set_errors, solve_pairs
from qpsvm.models.certificates import constancy
from qpsvm.models.ledger import Ledger
from qpsvm.models.records import fill_record
from qpsvm.models.space import Space, borrowed_space
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.summation import add_rows
from qpsvm.problems.answers import report_gap
from qpsvm.problems.feasibility import clip, imbalance
from qpsvm.problems.terms import Packed
from qpsvm.verifier.certificate import FLAT
from qpsvm.verifier.directions import square_of
from qpsvm.verifier.offsets import with_boundary_inside

ONE_PAIR = np.array([[0, 0, 1]], np.intp)


def solve_lone_part(gram: Gram, linear: bool, path: Sequence[Ledger], deadline: float) -> None:
    """Enter the one part of each ledger, from the answer before it."""
    with np.errstate(all="ignore"), borrowed_space() as space:  # wild numbers give no bounds
        part = _Part(gram, linear, path[0], space)
        for ledger in path:
            if clock() < deadline:
                part.enter(ledger, *part.solve(ledger))


class _Part:
    """The rows that have weight. They are solved in a `unit` of the targets, about their middle."""

    def __init__(self, gram: Gram, linear: bool, ledger: Ledger, space: Space) -> None:
        self.rows = rows = np.flatnonzero(ledger.owners >= 0)
        n, self.two_sided = len(rows), not ledger.numbers["total"][0]
        self.K = space.shared(0, n, n)
        gram.fill(rows, rows, self.K, np.arange(n))
        starts = np.array([0, n, 2 * n] if self.two_sided else [0, 0, n])
        sizes = gram.magnitudes[rows], gram.roundoffs[rows]
        twins, corners = np.arange(2 * n) % n, np.zeros(2, np.intp)
        self.classes = Classes(twins, starts, corners, *sizes, linear, self.two_sided)
        self.space, self.sides = space.for_pairs(int(starts[2])), np.empty((0, 0))
        targets = ledger.losses[1, 0, rows]
        self.middle = targets.sum() / n
        spread = np.abs(targets - self.middle).sum() / n or 1.0
        self.unit = 2.0 ** (math.frexp(spread)[1] - 1)  # which divides without rounding

    def solve(self, ledger: Ledger) -> tuple[Floats, float, float]:
        """c, b and epsilon."""
        losses, numbers = ledger.losses.take(self.rows, axis=2), ledger.numbers.copy()
        record, K, n = numbers[0], self.K, len(self.rows)
        tube, budget = record["tube"], record["budget"]
        losses[0, 0] += tube - self.middle
        losses[1, 0] -= tube + self.middle
        losses[0, 2] = losses[1, 1] = 0
        losses /= self.unit
        record["budget"], record["exact_budget"] = budget / self.unit, not math.isnan(budget)
        start, self.sides = self.sides, np.zeros((2, n))
        books = Books(losses, self.sides, np.empty((2, n)), numbers, start, np.empty(1, bool))
        solve_pairs(ONE_PAIR, self.classes, K, K, K, books, self.space)
        ledger.numbers["iterations"] = record["iterations"]
        epsilon = tube if math.isnan(budget) else max(record["epsilon"] * self.unit, 0.0)
        c = (self.sides[0] - self.sides[1]) * self.unit
        return c, record["b"] * self.unit + self.middle, epsilon

    def enter(self, ledger: Ledger, c: Floats, b: float, epsilon: float) -> None:
        record, rows, n, classes = ledger.numbers[0], self.rows, len(c), self.classes
        target, lower, upper = ledger.losses[1].take(rows, axis=1)
        loss = False, self.two_sided, float(record["tube"]), False
        sums = float(record["total"]), float(record["budget"]), False, math.inf
        terms = Packed(target, lower, upper, np.ones(n), *loss, *sums)
        clip(terms, c)
        support, scores, errors = np.flatnonzero(c), np.zeros(n), np.empty(n)
        add_rows(self.K, support, c[support], 0, scores)
        set_errors(errors, classes.magnitudes, classes.roundoffs, classes.linear, c, scores)
        if not self.two_sided:
            b = with_boundary_inside(terms, Bounded(scores, errors), c, b, record["tol"] / 1000)
        square = square_of(terms, c, scores, errors, classes.magnitudes, imbalance(terms, c))[:2]
        record["b"], record["epsilon"] = b, epsilon
        gap, low, high = fill_record(record, terms, c, scores, errors, square, square)
        ledger.alpha[0, rows], ledger.scores[0, rows] = c + 0.0, scores + b
        stop_if_cancelled()
        report_gap(gap)
        suspect = high - low <= FLAT * (target.max() - target.min() or abs(b) or 1.0)
        if suspect and (flat := constancy(ledger.certificate(0))):
            ledger.findings[0] = flat
