"""A problem's Gram matrix times a vector, with a bound on the error (docs/certificate.md)."""

import numpy as np
from numba.extending import register_jitable

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.duplicates import MERGE_FROM
from qpsvm.kernels.gram import TILE, Gram, tiles
from qpsvm.kernels.row_sums import Bounded
from qpsvm.numerics.summation import RUN, SAFETY
from qpsvm.numerics.threads import parallel_map
from qpsvm.problems.problem import Problem

EXTENDED_ROUNDOFF = float(np.finfo(np.longdouble).eps) / 2
EXTENDED_WORK = 1e9  # operations that may be spent in extended precision: some seconds


def kernel_sums(
    problem: Problem, c: Floats, extended: bool = False, gram: Gram | None = None
) -> Bounded:
    """K c, where K is the problem's `gram` by default."""
    gram, support, every = gram or problem.gram, np.flatnonzero(c), np.arange(problem.n)
    if extended:
        step = max(1, 2**20 // (len(support) * _row_length(problem) + 1))
        parts = parallel_map(
            lambda part: (gram.extended(support, every[part]).T.copy() * c[support]).sum(axis=1),
            tiles(problem.n, step),
        )
        values = np.concatenate(parts).astype(np.float64)
    elif problem.n < MERGE_FROM:
        values = gram.sums(c[support], support, every)
    else:
        values, distinct = np.empty(problem.n), np.flatnonzero(problem.first_equal == every)
        values[distinct] = gram.sums(c[support], support, distinct)
        values = values[problem.first_equal]
    return Bounded(values, kernel_errors(gram, c, extended) + ROUNDOFF * np.abs(values))


def kernel_errors(gram: Gram, c: Floats, extended: bool = False) -> Floats:
    errors = sum_errors(gram.magnitudes, gram.roundoffs, 64 if extended else additions(gram), c)
    errors *= EXTENDED_ROUNDOFF / ROUNDOFF if extended else 1
    return errors + gram.doubt * np.abs(c).sum() if gram.doubt else errors


def additions(gram: Gram) -> int:
    """The roundoffs that adding up a score costs."""
    return RUN + 3 + gram.size // TILE * gram.adds_tiles


@register_jitable
def sum_errors(magnitudes: Floats, roundoffs: Floats, additions: float, c: Floats) -> Floats:
    """The error of each entry of K c, before its last rounding. Compiled code may call it."""
    sizes = np.abs(c) * magnitudes
    made = (roundoffs + additions) * sizes.sum() + (roundoffs * sizes).sum()
    return SAFETY * ROUNDOFF * magnitudes * made


def can_extend(problem: Problem, c: Floats) -> bool:
    """Whether K c in longer floats would be both more accurate and affordable."""
    work = problem.n * np.count_nonzero(c) * (_row_length(problem) + 30)
    possible = not problem.linear and problem.gram.extends and EXTENDED_ROUNDOFF < ROUNDOFF
    return possible and bool(work < EXTENDED_WORK)


def _row_length(problem: Problem) -> int:
    if problem.kernel.name in ("precomputed", "callable"):
        return 1
    return min(problem.X.shape[1], problem.X.size)
