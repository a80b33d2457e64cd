"""Passes over some rows of the data, shared out among threads."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points, add_row, row_dot
from qpsvm.kernels.row_sums import summing_spans
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import reordered
from qpsvm.numerics.threads import parallel_map, spans

Sum = TypeVar("Sum", float, Floats)


def row_cost(points: Points) -> float:
    return costs.row_product(points.dense.shape[1], len(points.values) / len(points.dense))


def summed(part: Callable[[int, int], Sum], length: int, each: float, size: int) -> Sum:
    """The sum of part(start, stop), of `size` entries, over pieces of range(length) in order."""
    if length * each < costs.SHARED_JOB:
        return part(0, length)
    pieces = summing_spans(length, length * each, size)
    return reduce(operator.add, parallel_map(lambda span: part(*span.indices(length)[:2]), pieces))


def scores(
    points: Points, rows: Indices, w: Floats, b: float = 0.0, out: Floats | None = None
) -> Floats:
    """X[rows] @ w + b."""
    out = np.empty(len(rows)) if out is None else out
    parallel_map(
        lambda span: fill_scores(points, rows[span], w, b, out[span]),
        spans(len(rows), len(rows) * row_cost(points)),
    )
    return out


def squared_lengths(points: Points, rows: Indices) -> Floats:
    out = np.empty(len(rows))
    parallel_map(
        lambda span: _squares(points, rows[span], out[span]),
        spans(len(rows), len(rows) * row_cost(points)),
    )
    return out


@reordered
def fill_scores(points: Points, rows: Indices, w: Floats, b: float, out: Floats) -> None:
    for k in range(len(rows)):
        out[k] = row_dot(points, rows[k], w) + b


@reordered
def _squares(points: Points, rows: Indices, out: Floats) -> None:
    for k in range(len(rows)):
        i, total = rows[k], 0.0
        for j in range(points.dense.shape[1]):
            total += points.dense[i, j] * points.dense[i, j]
        for place in range(points.starts[i], points.starts[i + 1]):
            total += points.values[place] * points.values[place]
        out[k] = total


@reordered
def add_rows(points: Points, rows: Indices, weights: Floats, out: Floats) -> None:
    """out += weights @ X[rows]."""
    for k in range(len(rows)):
        if weights[k]:
            add_row(points, rows[k], weights[k], out)
