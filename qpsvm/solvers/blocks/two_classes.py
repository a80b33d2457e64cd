"""A whole small classifier in compiled code, from the Gram blocks of its two classes.

The rows that matter are admitted to a working set, on which SMO and the active-set method run.
"""

import math
from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics.compiled import inlined, inner
from qpsvm.numerics.summation import add_rows
from qpsvm.problems.terms import Packed
from qpsvm.solvers.blocks.active_set import WORK as MOST_WORK
from qpsvm.solvers.blocks.active_set import pivot_in_groups
from qpsvm.solvers.blocks.second_order import descend_together, take_turns
from qpsvm.solvers.optimality import survey

ROUGH = 0.02  # of the margin: the violation to reach while rows are still being admitted
FEW = 48  # rows that a class may add in any round, and free rows that are always pivoted on
ROUNDS, WORK = 60, 6


class Pair(NamedTuple):
    """The kernel values of two classes. The rows of the negative one come first.

    Attributes
    ----------
    negative, across, positive : matrices that contain the blocks of the two, and that between them
    corners : where the two classes start in them
    split : the number of negative rows
    held : in its first place the size of the working set, and then its members
    slots : each row's place in the working set, or -1
    lines, block : the members' kernel values with all the rows, and with each other
    work, places : space to work in, with WORK lines and with one
    """

    negative: Floats
    across: Floats
    positive: Floats
    corners: tuple[int, int]
    split: int
    held: Indices
    slots: Indices
    lines: Floats
    block: Floats
    work: Floats
    places: Indices


@inner
def _admit(pair: Pair, i: int) -> bool:
    """Add a row to the working set, if there is room."""
    count, split, (top, left) = pair.held[0], pair.split, pair.corners
    if count == len(pair.block):
        return False
    line, others = pair.lines[count], len(pair.slots) - split
    if i < split:
        _copy(pair.negative[top + i, top:], line[:split])
        _copy(pair.across[top + i, left:], line[split : split + others])
    else:
        for j in range(split):
            line[j] = pair.across[np.uint64(top + j), np.uint64(left + i - split)]
        _copy(pair.positive[left + i - split, left:], line[split : split + others])
    pair.held[0], pair.held[count + 1], pair.slots[i] = count + 1, i, count
    for s in range(count + 1):
        pair.block[count, s] = pair.block[s, count] = line[np.uint64(pair.held[s + 1])]
    return True


@inner
def _copy(source: Floats, target: Floats) -> None:
    for j in range(len(target)):
        target[j] = source[j]


@inner
def times(pair: Pair, c: Floats, scores: Floats) -> bool:
    """Set scores = K c, and say whether the working set had room for the support vectors."""
    slots, weights, count = pair.places, pair.work[0], 0
    for i in range(len(c)):
        scores[i] = 0
        if c[i] != 0:
            if pair.slots[i] < 0 and not _admit(pair, i):
                return False
            slots[count], weights[count] = pair.slots[i], c[i]
            count += 1
    add_rows(pair.lines, slots[:count], weights[:count], np.int64(0), scores)
    return True


@inner
def levels_of(pair: Pair, terms: Packed, c: Floats, residual: Floats) -> tuple[float, float]:
    """The residual of a free negative row, and of a positive one. Only a budget parts them."""
    lower, upper, k = terms.lower, terms.upper, pair.split
    if not terms.exact_budget:
        b = survey(residual, c, lower, upper)[2]
        return b, b
    below = survey(residual[:k], c[:k], lower[:k], upper[:k])[2]
    return below, survey(residual[k:], c[k:], lower[k:], upper[k:])[2]


@inlined
def optimise(
    pair: Pair, terms: Packed, c: Floats, aim: float, tol: float, exact: bool, spent: float
) -> tuple[int, float]:
    """Improve a feasible c in place. Return the steps taken, and the share of work now `spent`.

    It stops once all is spent, since nothing here looks at the clock or hears Ctrl-C.
    `aim` is how far past each bend to go. `exact` insists on the last digit.
    """
    n, steps, goal = len(c), np.int64(0), math.inf
    residual, settling = pair.work[5, :n], exact or n <= 2 * FEW
    for _ in range(ROUNDS):
        if not times(pair, c, residual):
            break
        square = size = 0.0
        for i in range(n):
            square, size = square + c[i] * residual[i], size + abs(c[i])
            residual[i] = terms.target[i] + terms.signs[i] * aim - residual[i]
        margin = square / size if _without_targets(terms) else 1.0  # it is at most that
        below, above = levels_of(pair, terms, c, residual)
        least = min(goal, ROUGH * margin) if n > 2 * FEW else -math.inf
        for i in range(n):
            if terms.lower[i] == terms.upper[i]:  # held out, and so never worth admitting
                residual[i] = -terms.signs[i] * math.inf
        more = _admit_worst(pair, residual, np.int64(0), pair.split, below, -1.0, least)
        more += _admit_worst(pair, residual, pair.split, n, above, 1.0, least)
        if goal < math.inf and not more:
            break
        settling = settling or not more or pair.held[0] == n
        steps, goal, work = _descend(pair, terms, c, residual, margin, tol, settling, exact, steps)
        spent += work / MOST_WORK
        if spent >= 1 or (settling and pair.held[0] == n):
            break
    return int(steps), spent


@inlined
def _without_targets(terms: Packed) -> bool:
    """Whether the margin is a variable, so that only c gives the residuals a scale."""
    return bool(terms.total != 0 or (terms.exact_budget and not terms.two_sided))


@inner
def _admit_worst(
    pair: Pair, residual: Floats, start: int, end: int, level: float, sign: float, least: float
) -> int:
    """Admit the rows of one class that violate most, by over `least`, and return their number."""
    wishes, places = pair.work[0], pair.places
    count, low, high = 0, least, least
    for i in range(start, end):
        wishes[count], places[count] = sign * (residual[i] - level), i
        if wishes[count] > least and pair.slots[i] < 0:
            count, high = count + 1, max(high, wishes[count])
    wanted, admitted = max(FEW // 2, pair.held[0] // 4), 0
    for _ in range(8 if count > 2 * wanted and least > -math.inf else 0):
        middle, over = (low + high) / 2, 0
        for k in range(count):
            over += wishes[k] > middle
        low, high = (middle, high) if over >= wanted else (low, middle)
    for k in range(count):
        if wishes[k] > low and (admitted < 2 * wanted or wishes[k] > high or low == -math.inf):
            admitted += _admit(pair, places[k])
    return admitted


@inlined
def _descend(
    pair: Pair,
    terms: Packed,
    every_c: Floats,
    every_residual: Floats,
    margin: float,
    tol: float,
    settling: bool,
    exact: bool,
    steps: int,
) -> tuple[int, float, float]:
    """Solve on the working set: roughly, or if `settling`, to the violation that is returned.

    The steps come before it, and the operations after.
    """
    count, K, work = pair.held[0], pair.block, pair.work
    residual, c, group = work[0, :count], work[1, :count], pair.places[:count]
    lower, upper, signs = work[2, :count], work[3, :count], work[4, :count]
    for s in range(count):
        i = pair.held[s + 1]
        residual[s], c[s], signs[s] = every_residual[i], every_c[i], terms.signs[i]
        lower[s], upper[s] = terms.lower[i], terms.upper[i]
        group[s] = terms.exact_budget and i < pair.split
    goal, limit, operations = ROUGH * margin, 8 * count, 0.0
    for last in range(2):
        if terms.exact_budget:
            taken = take_turns(K, residual, c, lower, upper, signs, goal, limit)
        else:
            taken = descend_together(K, residual, c, lower, upper, goal, limit)
        steps, operations = steps + taken, operations + 2.0 * taken * count
        free, size, exposed, square = 0, 0.0, 0.0, 0.0
        for s in range(count):
            size, square = size + abs(c[s]), square - c[s] * residual[s]
            if lower[s] < c[s] < upper[s]:
                free, exposed = free + 1, exposed + upper[s] - lower[s]
        # A free row that misses its margin costs its price times the miss.
        goal = tol / 4 * (abs(square) / size if _without_targets(terms) else 1.0)
        goal *= size / exposed if size < exposed < math.inf else 1.0
        cheap = free <= FEW or free * free * free < 8 * steps * count
        if taken == limit or (settling and not last and (exact or cheap)):
            pivots = pivot_in_groups(K, residual, c, lower, upper, group, goal / 1000)
            steps += abs(pivots)
            operations += pivots * free * (count + free) if pivots >= 0 else MOST_WORK
            break
        if not settling:
            break
    for s in range(count):
        every_c[pair.held[s + 1]] = c[s]
    return steps, goal if settling else math.inf, operations
