"""The compiled loop that poses, solves and bounds many pairs of classes."""

import math
from typing import Any, NamedTuple

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.models.records import fill_record
from qpsvm.numerics.compiled import borrowing, compiled, inlined
from qpsvm.numerics.summation import RUN
from qpsvm.problems.feasibility import clip, imbalance, misses
from qpsvm.problems.sums import sum_errors
from qpsvm.problems.terms import Packed
from qpsvm.solvers.blocks.two_classes import WORK, Pair, levels_of, optimise, times
from qpsvm.verifier.certificate import is_flat
from qpsvm.verifier.directions import square_of

DRIFT = 1e-13  # the share of |c|_1 by which steps may leave its sums off. The bounds allow for it.


class Classes(NamedTuple):
    """The rows that have weight, class by class, and what `Gram` says of their kernel values."""

    rows: Indices
    starts: Indices
    corners: Indices  # where each class starts in its band
    magnitudes: Floats
    roundoffs: Floats
    linear: bool
    twins: bool = False  # whether the two classes are the two sides of the same rows


class Books(NamedTuple):
    """The arrays of a `Ledger`, the multipliers to start from, and which pairs are constant."""

    losses: Floats
    alpha: Floats
    scores: Floats
    numbers: Any
    start: Floats
    flat: Any


@borrowing
def solve_pairs(
    pairs: Indices,
    classes: Classes,
    negative: Floats,
    across: Floats,
    positive: Floats,
    books: Books,
    space: tuple[Floats, Floats, Floats, Indices],
) -> float:
    """Enter each (place, earlier, later) of two bands in the books. Return the worst gap."""
    rows, starts, worst = classes.rows, classes.starts, 0.0
    lines, block, spare, whole = space
    work = spare[WORK:]
    for p in range(len(pairs)):
        place, a, b = pairs[p, 0], pairs[p, 1], pairs[p, 2]
        record, split = books.numbers[place], starts[a + 1] - starts[a]
        n = split + starts[b + 1] - starts[b]
        target, lower, upper, signs = work[0, :n], work[1, :n], work[2, :n], work[3, :n]
        c, f, magnitudes, roundoffs = work[4, :n], work[5, :n], work[6, :n], work[7, :n]
        held, slots, own = whole[0], whole[1, :n], whole[2, :n]
        held[0], hard = 0, False
        for i in range(n):
            side = np.int64(i >= split)
            row = own[i] = rows[starts[b] + i - split if side else starts[a] + i]
            target[i], signs[i], slots[i] = books.losses[side, 0, row], 2.0 * side - 1, -1
            lower[i], upper[i] = books.losses[side, 1, row], books.losses[side, 2, row]
            hard |= math.isinf(lower[i])
            magnitudes[i], roundoffs[i] = classes.magnitudes[row], classes.roundoffs[row]
            c[i] = signs[i] * books.start[a if side else b, row] if len(books.start) else 0.0
        sums = record.total, record.budget, record.exact_budget, math.inf
        terms = Packed(target, lower, upper, signs, hard, classes.twins, 0.0, False, *sums)
        corners = classes.corners[a], classes.corners[b]
        pair = Pair(
            negative, across, positive, corners, split, held, slots, lines, block, spare, whole[3]
        )
        _begin(terms, c)
        gap, error, spent = math.inf, 0.0, 0.0
        for attempt in range(3):  # then aim past the margin by as much as rounding could hide
            aim = min(2 * error, record.tol)
            steps, spent = optimise(pair, terms, c, aim, record.tol, attempt > 0, spent)
            record.iterations += steps
            if not (_tidy(terms, c) and times(pair, c, f)):
                break
            errors = spare[0, :n]
            set_errors(errors, magnitudes, roundoffs, classes.linear, c, f)
            for i in range(n):
                work[8, i] = target[i] + signs[i] * aim - f[i]
            below, above = levels_of(pair, terms, c, work[8, :n])
            record.b, record.epsilon = (above + below) / 2, (above - below) / 2
            square = square_of(terms, c, f, errors, magnitudes, imbalance(terms, c))[:2]
            gap, low, high = fill_record(record, terms, c, f, errors, square, square)
            books.flat[place] = not terms.exact_budget and is_flat(low, high, 1.0)
            for i in range(n):
                line, error = b if i < split else a, max(error, errors[i])
                books.alpha[line, own[i]], books.scores[line, own[i]] = abs(c[i]), f[i] + record.b
            if gap <= record.tol or spent >= 1:
                break
        worst = max(worst, gap)
    return worst


@inlined
def _begin(terms: Packed, c: Floats) -> None:
    """Unless the start is feasible, begin with as few rows as will meet the sums."""
    clip(terms, c)
    miss, size = misses(terms, c)
    if not miss <= DRIFT * size:
        falling = terms.budget / 2 if terms.exact_budget else 0.0
        rising = falling + terms.total
        for i in range(len(c)):
            c[i] = min(rising, terms.upper[i]) - min(falling, -terms.lower[i])
            rising, falling = rising - max(c[i], 0.0), falling + min(c[i], 0.0)


@inlined
def _tidy(terms: Packed, c: Floats) -> bool:
    """Put on its bound what is only a rounding away. Say whether c is finite."""
    size = misses(terms, c)[1]
    for i in range(len(c)):
        bound = terms.upper[i] + terms.lower[i]
        if abs(c[i] - bound) < 8 * ROUNDOFF * min(size, 1e3 * abs(bound)):
            c[i] = bound
        elif abs(c[i]) < 8 * ROUNDOFF * min(size, 1e3 * abs(bound)):
            c[i] = 0
    clip(terms, c)
    return math.isfinite(size)


@compiled
def set_errors(
    errors: Floats, magnitudes: Floats, roundoffs: Floats, linear: bool, c: Floats, f: Floats
) -> None:
    """Those of f = K c, as `add_rows` makes it."""
    additions = RUN + 3.0  # and a linear model's w may be summed in any order
    for i in range(len(c) if linear else 0):
        additions += 2 * (c[i] != 0)
    made = sum_errors(magnitudes, roundoffs, additions, c)
    for i in range(len(c)):
        errors[i] = made[i] + ROUNDOFF * abs(f[i])
