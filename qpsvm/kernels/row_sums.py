"""The products of the data with a vector, each with a bound on its rounding error."""

from typing import Any, NamedTuple

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.kernels.gram import tiles
from qpsvm.kernels.points import Points
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import compiled, reordered
from qpsvm.numerics.summation import SAFETY, two_sum
from qpsvm.numerics.threads import parallel_map, spans

LONG = 256  # entries in a row, past which the rounding of a plain sum could keep a gap open
LANES = 32  # sums that go on side by side in such a row


class Bounded(NamedTuple):
    """Numbers that lie within `errors` of the exact ones."""

    values: Floats
    errors: Floats


def summing_spans(length: int, nanoseconds: float, size: int) -> list[slice]:
    """`spans` for a sum in which each piece has a result of this size, that it must repay."""
    pieces = spans(length, nanoseconds)
    most = max(1, int(nanoseconds / (costs.SHARED_SUM * size)))
    return pieces if len(pieces) <= most else tiles(length, -(-length // most))


def combine_rows(points: Points, c: Floats) -> Bounded:
    """X'c."""
    rows = np.flatnonzero(c != 0)  # much quicker on truth values

    def part(span: slice) -> Floats:
        _combine(points, rows[span], c, *(sums := np.zeros((3, points.width))))
        return sums

    work = 2 * costs.projecting(len(rows), points.entries_per_row)
    (values, lost, sizes), *others = parallel_map(
        part, summing_spans(len(rows), work, 3 * points.width)
    )
    for other in others:
        values, error = two_sum.py_func(values, other[0])
        lost, sizes = lost + other[1] + error, sizes + other[2]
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
    terms: Any = points.dense.shape[1] + (np.diff(points.starts) if len(points.values) else 0)
    project = _project
    if points.longest_row > LONG:
        project, terms = _project_without_loss, 2  # the product, and the result
    parallel_map(
        lambda span: project(points, w, span.start, span.stop, values, sizes),
        spans(n, costs.projecting(n, points.entries_per_row)),
    )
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


@compiled
def _project_without_loss(
    points: Points, w: Floats, start: int, stop: int, values: Floats, sizes: Floats
) -> None:
    totals, losses, parts = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    width = points.dense.shape[1]
    for i in range(start, stop):
        total = lost = size = 0.0
        for k in range(min(LANES, width)):
            totals[k] = losses[k] = parts[k] = 0.0
        for first in range(0, width, LANES):
            for k in range(np.uint64(min(LANES, width - first))):
                term = points.dense[i, np.uint64(first) + k] * w[np.uint64(first) + k]
                totals[k], error = two_sum(totals[k], term)
                losses[k], parts[k] = losses[k] + error, parts[k] + abs(term)
        for k in range(min(LANES, width)):
            total, error = two_sum(total, totals[k])
            lost, size = lost + (error + losses[k]), size + parts[k]
        for place in range(points.starts[i], points.starts[i + 1]):
            term = points.values[place] * w[points.indices[place]]
            total, error = two_sum(total, term)
            lost, size = lost + error, size + abs(term)
        values[i], sizes[i] = total + lost, size
