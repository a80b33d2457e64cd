"""A problem's Gram matrix times a vector, with a bound on the error (docs/certificate.md)."""

import math

import numpy as np
from numba.extending import register_jitable

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.kernels.duplicates import MERGE_FROM
from qpsvm.kernels.extended import WIDTH, Extended, extension_of
from qpsvm.kernels.gram import TILE, Gram, tiles
from qpsvm.kernels.row_sums import Bounded
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.summation import RUN, SAFETY
from qpsvm.numerics.threads import parallel_map, spans, thread_count
from qpsvm.problems.answers import OutOfTime
from qpsvm.problems.problem import Problem


def kernel_sums(
    problem: Problem,
    c: Floats,
    extended: bool = False,
    gram: Gram | None = None,
    *,
    rows: Indices | None = None,
    deadline: float = math.inf,
) -> Bounded:
    """(K c)[rows], for all rows and the problem's `gram` by default.

    With `extended`, it is made in pairs of doubles if the matrix has more digits to give.
    Raises `OutOfTime` if `clock` reaches the deadline first.
    """
    gram, support = gram or problem.gram, np.flatnonzero(c)
    longer = extension_of(gram) if extended else None
    rows = distinct = np.arange(problem.n) if rows is None else rows
    if merged := len(rows) >= MERGE_FROM:
        wanted = np.zeros(problem.n, bool)
        wanted[problem.first_equal[rows]] = True
        distinct = np.flatnonzero(wanted)
    values, step = np.zeros(problem.n), problem.n
    if deadline < math.inf:
        each = (len(support) + 1) * (longer or gram).nanoseconds
        step = thread_count() * max(2 * WIDTH, int(costs.BETWEEN_LOOKS / each))
    for part in tiles(len(distinct), step):
        if clock() >= deadline:
            raise OutOfTime
        values[distinct[part]] = _sums(longer or gram, c[support], support, distinct[part])
    values = values[problem.first_equal[rows] if merged else rows]
    errors = _errors(gram, longer, c)[rows] + ROUNDOFF * np.abs(values)
    if longer and longer.delta:
        values += (shift := longer.delta * c[rows])
        errors += ROUNDOFF * (np.abs(shift) + np.abs(values))
    return Bounded(values, errors)


def _sums(gram: Gram | Extended, weights: Floats, rows: Indices, columns: Indices) -> Floats:
    if isinstance(gram, Gram):
        return gram.sums(weights, rows, columns)
    pieces = spans(len(columns), len(rows) * len(columns) * gram.nanoseconds, WIDTH)
    return np.concatenate(
        parallel_map(lambda span: gram.sums(weights, rows, columns[span]), pieces)
    )


def kernel_errors(gram: Gram, c: Floats, extended: bool = False) -> Floats:
    """What the verifier allows in each entry of K c, besides a roundoff of the entry itself."""
    return _errors(gram, extension_of(gram) if extended else None, c)


def _errors(gram: Gram, longer: Extended | None, c: Floats) -> Floats:
    adding = 2 * (np.count_nonzero(c) + 3) ** 2 * ROUNDOFF if longer else additions(gram)
    errors = sum_errors(gram.magnitudes, (longer or gram).roundoffs, adding, c)
    return errors + gram.doubt * np.abs(c).sum() if gram.doubt else errors


def additions(gram: Gram) -> int:
    """The roundoffs that adding up a score in doubles costs."""
    return RUN + 3 + gram.size // TILE * gram.adds_tiles


@register_jitable
def sum_errors(magnitudes: Floats, roundoffs: Floats, additions: float, c: Floats) -> Floats:
    """The error of each entry of K c, before its last rounding. Compiled code may call it."""
    sizes = np.abs(c) * magnitudes
    made = (roundoffs + additions) * sizes.sum() + (roundoffs * sizes).sum()
    return SAFETY * ROUNDOFF * magnitudes * made


def can_extend(problem: Problem) -> bool:
    """Whether `extended` gains any digits. A linear model is judged by its w instead."""
    return not problem.linear and extension_of(problem.gram) is not None
