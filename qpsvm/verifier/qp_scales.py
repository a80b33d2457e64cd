"""What a QP's residuals are relative to (docs/quadratic-programs.md).

Each condition is measured against its largest term. A term's size follows the answer only between
limits that come from the data, so a huge answer cannot make its own errors look small.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats

DUST = 1e-11
NOISE = 1e-6  # a size that is less than this share of the usual one is taken to be that share
ZERO = 1e-4  # an objective that is less than this share of its terms counts as 0


class Scales(NamedTuple):
    rows: Floats  # of each constraint
    columns: Floats  # of each entry of the Lagrangian's gradient
    least_objective: float
    variables: Floats


def scales(P: Any, q: Floats, M: Any, limits: Floats, x: Floats, multipliers: Floats) -> Scales:
    """M holds the rows of G and of A, and `limits` those of h and b. All are absolute values."""
    lengths = _largest(M, np.ones(len(q)))
    unit_rows = sparse.diags(1 / np.where(lengths > 0, lengths, 1)) @ M
    reaches = _without_dust(limits / np.where(lengths > 0, lengths, np.inf))
    resting = sparse.diags(P.diagonal()), _without_dust(q)  # where the objective alone is least
    own = _filled(np.minimum(_first_to_matter(unit_rows, reaches), _first_to_matter(*resting)))
    anchor = min(1.0, own.max())
    own = np.maximum(own, NOISE * anchor)
    size = np.clip(x, np.minimum(own, anchor), np.maximum(own, anchor))
    gradient = np.maximum(q, _largest(P, size))

    pulling = gradient[gradient > 0] if gradient.any() else np.ones(1)
    least = np.maximum(_filled(_first_to_matter(unit_rows.T, gradient)), NOISE * np.median(pulling))
    pull = np.minimum(np.maximum(multipliers * lengths, least), pulling.max())

    worths = (size * gradient)[gradient > 0] if gradient.any() else np.ones(1) / ZERO
    return Scales(
        rows=np.maximum(limits, _row_sizes(M, x, size)),
        columns=np.maximum(gradient, _largest(unit_rows.T, pull)),
        least_objective=ZERO * max(float(q @ np.minimum(x, size)), worths.min()),
        variables=size,
    )


def _row_sizes(M: Any, x: Floats, size: Floats) -> Floats:
    """A variable at 0 does not lend its row a large coefficient: x <= 1e7 y must hold at y = 0."""
    with np.errstate(divide="ignore", over="ignore"):
        smallest = _first_to_matter((M @ sparse.diags(size)).power(-1).T, np.ones(len(size)))
    floor = np.clip(smallest, NOISE * (largest := _largest(M, size)), largest)
    return np.maximum(_largest(M, np.minimum(x, size)), floor)


def _largest(M: Any, sizes: Floats) -> Floats:
    """The largest term of each row of M @ sizes."""
    if isinstance(M, np.ndarray):
        return (M * sizes).max(axis=1)
    M, largest = M.tocoo(), np.zeros(M.shape[0])
    np.maximum.at(largest, M.row, M.data * sizes[M.col])
    return largest


def _first_to_matter(M: Any, sides: Floats) -> Floats:
    """For each column, the least value at which it alone equals some row's non-zero side."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / _largest(M.T, np.where(sides > 0, 1 / sides, 0))


def _without_dust(sizes: Floats) -> Floats:
    """Files have many a 1e-16 where 0 is meant."""
    return np.where(sizes > DUST * min(1.0, sizes.max(initial=0)), sizes, 0)


def _filled(sizes: Floats) -> Floats:
    """Where the data give no size, the usual one."""
    known = np.isfinite(sizes) & (sizes > 0)
    return np.where(known, sizes, np.median(sizes[known]) if known.any() else 1.0)
