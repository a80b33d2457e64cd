"""The Gram matrix of a built-in kernel, made from the data in the way that suits its shape."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import TINY, Floats, Indices, Matrix, dense, narrowed
from qpsvm.common.caching import cached_property
from qpsvm.kernels import panels
from qpsvm.kernels.centring import centred
from qpsvm.kernels.formulas import NAMES, Kernel
from qpsvm.kernels.gram import TILE, CallableGram, Gram, tiles
from qpsvm.kernels.panels import CANCELLING
from qpsvm.kernels.points import Points, as_points, compressed, row_norms, sample_of, share_filled
from qpsvm.kernels.symmetric import SIDE, triangle_sums
from qpsvm.numerics import costs
from qpsvm.numerics.elementary import EXP_ERROR, TANH_ERROR
from qpsvm.numerics.lanes import BYTES
from qpsvm.numerics.threads import serial_blas

NARROW = 32  # up to this many entries a row, panels beat a matrix product
FULL = 0.4  # data with more non-zeros than this share is faster dense
SINGLE_CANCELLING = 32.0  # the norm up to which float32 may expand a distance and still steer
SPLIT_CELLS = 1e7  # entries that a few large columns may take when stored in full


def gram_of(kernel: Kernel, X: Matrix) -> Gram:
    if kernel.name == "callable":
        return CallableGram(kernel, X)
    d = X.shape[1]
    if d > NARROW // 2 and share_filled(X) < FULL:
        return PanelGram(
            kernel, X, _split(kernel, compressed(X) if isinstance(X, np.ndarray) else X)
        )
    if d > NARROW and kernel.name != "laplacian":
        product = ProductGram(kernel, X, as_points(dense(X)))
        if kernel.is_radial and kernel.gamma * product.norms.max() > 30:
            product = ProductGram(kernel, X, as_points(dense(centred(X).X)))
        if not kernel.is_radial or kernel.gamma * product.norms.max() < CANCELLING:
            return product
    return PanelGram(kernel, X, as_points(dense(X)))


def _split(kernel: Kernel, X: sparse.csr_array) -> Points:
    """Store in full the columns whose size would cancel in a distance, if they are few.

    That only saves time: the panels remake any distance that has cancelled.
    """
    X = narrowed(X)  # work space grows with the width
    if kernel.is_radial:
        limit = CANCELLING / kernel.gamma
        large = X.indices[np.abs(X.data) > (np.sqrt(limit) if kernel.name == "rbf" else limit)]
        heavy = np.unique(large)
        if 0 < len(heavy) * X.shape[0] <= max(4 * X.nnz, SPLIT_CELLS):
            return as_points(X[:, heavy].toarray(), X[:, np.setdiff1d(X.indices, heavy)])
    return as_points(np.empty((X.shape[0], 0)), X)


def _middle(sample: Floats) -> Floats:
    """The mean of the rows, without the quarter that lie farthest out."""
    distances = np.abs(sample - sample.mean(axis=0)).sum(axis=1)
    return sample[np.argsort(distances)[: 1 + 3 * len(sample) // 4]].mean(axis=0)


class DataGram(Gram):
    """What the two ways of making kernel values share."""

    expands_dense: bool  # whether dense columns, too, enter a distance through their norms

    def __init__(self, kernel: Kernel, X: Matrix, points: Points) -> None:
        self.kernel, self.X, self.points = kernel, X, points
        self.size, self.real = X.shape[0], points.dense.dtype.type
        self.formula = (NAMES.index(kernel.name), kernel.gamma, kernel.coef0, kernel.degree)
        self.norms = (
            row_norms(points, kernel.name == "rbf", self.expands_dense)
            if kernel.is_radial
            else np.zeros(self.size)
        ).astype(self.real)

    def sums(self, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        """Where rows are also columns, each value is made once for both of its places."""
        least = 2 * SIDE
        if (
            weights.ndim > 1
            or min(len(rows), len(columns)) < least
            or self.nanoseconds < costs.WORTH_MIRRORING
        ):
            return super().sums(weights, rows, columns)
        both, down, across = np.intersect1d(rows, columns, return_indices=True)
        if len(both) < least:
            return super().sums(weights, rows, columns)
        other_rows = np.delete(np.arange(len(rows)), down)
        other_columns, out = np.delete(np.arange(len(columns)), across), np.empty(len(columns))
        out[other_columns] = super().sums(weights, rows, columns[other_columns])
        out[across] = super().sums(weights[other_rows], rows[other_rows], both)
        out[across] += triangle_sums(self._tile, weights[down], both)
        return out

    @cached_property
    def magnitudes(self) -> Floats:
        kernel = self.kernel
        if kernel.is_radial:
            return np.ones(self.size)
        # With TINY, the errors of products that underflow are roundoffs of these sizes too.
        base = kernel.gamma * (row_norms(self.points, True, True) + TINY) + abs(kernel.coef0)
        with np.errstate(over="ignore"):
            return np.sqrt((base**kernel.degree if kernel.name == "poly" else base) + TINY)

    @cached_property
    def roundoffs(self) -> Floats:
        """Derived in docs/certificate.md."""
        kernel, steps = self.kernel, self.points.longest_row + 5
        if kernel.is_radial:
            expanded = np.minimum(kernel.gamma * (self.norms + TINY), 4 * CANCELLING)
            return EXP_ERROR / 2 + steps / math.e + 3 * steps * expanded
        if kernel.name == "sigmoid":
            return np.full(self.size, (steps + TANH_ERROR) / 2)
        return np.full(self.size, steps / 2 * (kernel.degree if kernel.name == "poly" else 1))

    @cached_property
    def single(self) -> Gram:
        kernel, points = self.kernel, self.points
        gamma = math.log(2) if kernel.is_radial else 1.0
        scale = (kernel.gamma / gamma) ** (1 if kernel.name == "laplacian" else 0.5)
        if not (kernel.is_radial or 1e-6 < self.magnitudes.max() < 1e6):
            return self
        middle = _middle(sample_of(points.dense)) * kernel.is_radial
        full, values = (
            np.empty(points.dense.shape, np.float32),
            np.empty(points.values.shape, np.float32),
        )
        with np.errstate(over="ignore"):
            for part in tiles(self.size, 1 + 2**16 // (1 + len(middle))):  # each stays in cache
                full[part] = (points.dense[part] - middle) * scale
            np.multiply(points.values, scale, out=values)
        if max(max(part.max(initial=0), -part.min(initial=0)) for part in (full, values)) > 1e4:
            return self
        twin = points._replace(dense=as_points(full).dense, values=as_points(values).dense)
        return type(self)(replace(kernel, gamma=gamma), self.X, twin)


class PanelGram(DataGram):
    """For narrow or sparse data, and for distances that must be taken by differences."""

    adds_tiles = False

    def __init__(self, kernel: Kernel, X: Matrix, points: Points) -> None:
        self.expands_dense = False
        if kernel.name == "rbf" and points.dense.dtype == np.float32 and points.dense.size:
            norms = np.square(sample_of(points.dense)).sum(axis=1)
            self.expands_dense = bool(np.mean(norms > SINGLE_CANCELLING) < 0.1)
        super().__init__(kernel, X, points)
        heavy = SINGLE_CANCELLING if self.expands_dense else CANCELLING / kernel.gamma
        self.norming = self.norms, heavy, self.expands_dense
        self.nanoseconds = costs.panel_value(
            points.entries_per_row, points.width, points.dense.itemsize
        )

    def write(
        self, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
    ) -> None:
        self._sweep(rows, columns, np.empty(0), np.empty(0), out, slots, offset)

    def _add_up(self, weights: Floats, rows: Indices, columns: Indices, out: Floats) -> None:
        if weights.ndim > 1:
            super()._add_up(weights, rows, columns, out)
        else:
            self._sweep(rows, columns, weights, out, np.empty((0, 0), self.real), rows, 0)

    def _sweep(self, rows: Indices, columns: Indices, *destination: Any) -> None:
        panels.sweep(self.formula, self.points, self.norming, rows, columns, *destination)


class ProductGram(DataGram):
    """For wide dense data, where a matrix product is fastest."""

    expands_dense = uses_blas = True

    def __init__(self, kernel: Kernel, X: Matrix, points: Points) -> None:
        super().__init__(kernel, X, points)
        self.nanoseconds = costs.product_value(points.width, points.dense.itemsize)

    def _tile(self, rows: Indices, columns: Indices) -> Floats:
        lanes, count = BYTES // self.points.dense.itemsize, len(columns)
        tile = np.empty((len(rows), count + -count % lanes), self.real)
        column_norms = np.zeros(tile.shape[1], self.real)
        tile[:, count:], column_norms[:count] = 0, self.norms[columns]
        with serial_blas:
            np.matmul(self._take(rows), self._take(columns).T, out=tile[:, :count])
        panels.finish_products(self.formula, tile, self.norms[rows], column_norms)
        return tile

    def _take(self, rows: Indices) -> Floats:
        in_order = rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
        return self.points.dense[rows[0] : rows[-1] + 1] if in_order else self.points.dense[rows]

    def write(
        self, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
    ) -> None:
        for across in tiles(len(columns), 2 * TILE):
            start, count = offset + across.start, len(columns[across])
            for down in tiles(len(rows)):
                tile = self._tile(rows[down], columns[across])
                out[slots[down], start : start + count] = tile[:, :count]
