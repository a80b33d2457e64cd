"""The sums that a certificate rests on, each with a bound on its rounding error.

docs/certificate.md derives the bounds.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.kernels.duplicates import MERGE_FROM
from qpsvm.kernels.gram import TILE, Gram, tiles
from qpsvm.kernels.points import Points
from qpsvm.numerics.compiled import compiled, reordered
from qpsvm.numerics.summation import RUN, two_sum
from qpsvm.numerics.threads import parallel_map, spans
from qpsvm.problems.problem import Problem

EXTENDED_ROUNDOFF = float(np.finfo(np.longdouble).eps) / 2
EXTENDED_WORK = 1e9  # operations that may be spent in extended precision: some seconds
SAFETY = 1.01  # covers terms of second order, and the rounding of the bounds themselves


class Bounded(NamedTuple):
    """Numbers that lie within `errors` of the exact ones."""

    values: Floats
    errors: Floats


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
    unit, additions = (
        (EXTENDED_ROUNDOFF, 64)
        if extended
        else (ROUNDOFF, RUN + 3 + gram.size // TILE * gram.adds_tiles)
    )
    sizes = np.abs(c) * gram.magnitudes
    made = (gram.roundoffs + additions) * sizes.sum() + (gram.roundoffs * sizes).sum()
    errors = SAFETY * unit * gram.magnitudes * made
    return errors + gram.doubt * np.abs(c).sum() if gram.doubt else errors


def can_extend(problem: Problem, c: Floats) -> bool:
    """Whether K c in longer floats would be both more accurate and affordable."""
    work = problem.n * np.count_nonzero(c) * (_row_length(problem) + 30)
    possible = not problem.linear and problem.gram.extends and EXTENDED_ROUNDOFF < ROUNDOFF
    return possible and bool(work < EXTENDED_WORK)


def _row_length(problem: Problem) -> int:
    if problem.kernel.name in ("precomputed", "callable"):
        return 1
    return min(problem.X.shape[1], problem.X.size)


def combine_rows(points: Points, c: Floats) -> Bounded:
    """X'c."""
    values, lost, sizes = np.zeros((3, points.width))
    _combine(points, np.flatnonzero(c), c, values, lost, sizes)
    values += lost
    # One roundoff for centring the data and one for the product; the additions lose nothing.
    return Bounded(values, SAFETY * ROUNDOFF * (2 * sizes + np.abs(values)))


@compiled
def _combine(
    points: Points, rows: Indices, c: Floats, total: Floats, lost: Floats, sizes: Floats
) -> None:
    for i in rows:
        for k in range(points.dense.shape[1]):
            term = c[i] * points.dense[i, k]
            total[k], error = two_sum(total[k], term)
            lost[k] += error
            sizes[k] += abs(term)
        for place in range(points.starts[i], points.starts[i + 1]):
            k, term = points.indices[place], c[i] * points.values[place]
            total[k], error = two_sum(total[k], term)
            lost[k] += error
            sizes[k] += abs(term)


def project_rows(points: Points, w: Floats) -> Bounded:
    """X w."""
    n, w = len(points.dense), np.array(w)
    values, sizes = np.empty(n), np.empty(n)
    parallel_map(
        lambda span: _project(points, w, span.start, span.stop, values, sizes),
        spans(n, 0.3 * n * points.entries_per_row),
    )
    terms = points.dense.shape[1] + (np.diff(points.starts) if len(points.values) else 0)
    return Bounded(values, SAFETY * ROUNDOFF * (terms + 1) * sizes)


@reordered
def _project(
    points: Points, w: Floats, start: int, stop: int, values: Floats, sizes: Floats
) -> None:
    for i in range(start, stop):
        total = size = 0.0
        for k in range(points.dense.shape[1]):
            total += points.dense[i, k] * w[k]
            size += abs(points.dense[i, k] * w[k])
        for place in range(points.starts[i], points.starts[i + 1]):
            term = points.values[place] * w[points.indices[place]]
            total += term
            size += abs(term)
        values[i], sizes[i] = total, size
