"""Rows of data in the one layout that compiled loops read, whether they came dense or sparse."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Indices, Matrix, read_only
from qpsvm.numerics.compiled import compiled, inlined


class Points(NamedTuple):
    """Some columns stored in full, followed by the others in CSR form. Either part may be empty."""

    dense: Floats
    starts: Any
    indices: Any
    values: Floats
    sparse_width: int

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.sparse_width

    @property
    def entries_per_row(self) -> float:
        return self.dense.shape[1] + len(self.values) / len(self.dense)

    @property
    def longest_row(self) -> int:
        return self.dense.shape[1] + (int(np.diff(self.starts).max()) if len(self.values) else 0)


def as_points(full: Floats, rest: sparse.csr_array | None = None) -> Points:
    if rest is None:
        parts, width = (np.zeros(len(full) + 1), np.empty(0), np.empty(0, full.dtype)), 0
    else:
        parts, width = (rest.indptr, rest.indices, rest.data), rest.shape[1]
    if width > 2**32:
        raise ValueError(f"X has entries in {width:,} columns, and the limit is {2**32:,}.")
    # Unsigned indices spare compiled code the test for a negative one.
    return Points(
        read_only(np.ascontiguousarray(full)),
        read_only(parts[0].astype(np.uint64)),
        read_only(parts[1].astype(np.int32, copy=False).view(np.uint32)),
        read_only(np.ascontiguousarray(parts[2])),
        width,
    )


def points_of(X: Matrix) -> Points:
    """X with its columns in their own order."""
    return as_points(X) if isinstance(X, np.ndarray) else as_points(np.empty((X.shape[0], 0)), X)


def sample_of(X: Matrix, count: int = 64) -> Matrix:
    """Evenly spaced rows, enough to judge the data's shape by."""
    return X[:: max(1, X.shape[0] // count)]


def share_filled(X: Matrix) -> float:
    """Roughly what share of the entries is not zero."""
    if isinstance(X, np.ndarray):
        return np.count_nonzero(sample := sample_of(X)) / sample.size
    return X.nnz / (X.shape[0] * X.shape[1])


def compressed(X: Floats) -> sparse.csr_array:
    """The CSR form of a dense array, several times faster than SciPy makes it."""
    starts = np.zeros(len(X) + 1, np.int64)
    np.cumsum(_count_nonzero(X), out=starts[1:])
    whole = np.int32 if max(starts[-1], X.shape[1]) < 2**31 else np.int64
    indices, values = np.empty(starts[-1] + 1, whole), np.empty(starts[-1] + 1)
    _copy_nonzero(X, indices, values)
    return sparse.csr_array((values[:-1], indices[:-1], starts.astype(whole)), shape=X.shape)


@compiled
def _count_nonzero(X: Floats) -> Indices:
    counts = np.empty(len(X), np.int64)
    for i in range(len(X)):
        count = 0
        for k in range(X.shape[1]):
            count += X[i, k] != 0
        counts[i] = count
    return counts


@compiled
def _copy_nonzero(X: Floats, indices: Indices, values: Floats) -> None:
    place = np.uint64(0)
    for i in range(len(X)):
        for k in range(X.shape[1]):  # always writing avoids a branch that cannot be predicted
            indices[place], values[place] = k, X[i, k]
            place += np.uint64(X[i, k] != 0)


@inlined
def row_dot(points: Points, i: int, w: Floats) -> float:
    """x_i . w, for points that are wholly dense or wholly sparse."""
    total = 0.0
    for k in range(points.dense.shape[1]):
        total += points.dense[i, k] * w[k]
    for place in range(points.starts[i], points.starts[i + 1]):
        total += points.values[place] * w[points.indices[place]]
    return total


@inlined
def add_row(points: Points, i: int, factor: float, w: Floats) -> None:
    """w += factor * x_i, for points that are wholly dense or wholly sparse."""
    for k in range(points.dense.shape[1]):
        w[k] += factor * points.dense[i, k]
    for place in range(points.starts[i], points.starts[i + 1]):
        w[points.indices[place]] += factor * points.values[place]


def row_norms(points: Points, squared: bool, with_dense: bool) -> Floats:
    """Each row's sum of squares, or of absolute values."""
    norms, full = np.zeros(len(points.dense)), points.dense
    if with_dense and full.shape[1]:
        norms += (
            np.einsum("ij,ij->i", full, full, dtype=float)
            if squared
            else np.abs(full).sum(axis=1, dtype=float)
        )
    if len(points.values):
        filled = np.flatnonzero(np.diff(points.starts))
        terms = (np.square if squared else np.abs)(points.values, dtype=float)
        norms[filled] += np.add.reduceat(terms, points.starts[filled].astype(np.intp))
    return norms
