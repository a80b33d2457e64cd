"""A Gram matrix that need not be held whole: it gives blocks, and weighted sums of its rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix, dense, read_only
from qpsvm.common.caching import cached_property
from qpsvm.kernels.formulas import Kernel
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import compiled
from qpsvm.numerics.lanes import SINGLES
from qpsvm.numerics.summation import add_rows
from qpsvm.numerics.threads import parallel_map, serial_blas, spans

TILE = 512  # rows and columns of a piece made at once


class Gram(ABC):
    size: int
    nanoseconds: float  # the rough cost of making one value
    real: Any = np.float64
    doubt = 0.0  # how far a value may be from its mirror image
    scattered = False  # whether a block costs far more a value than whole rows do
    uses_blas = False
    adds_tiles = True  # whether `sums` rounds once for each tile of rows

    @abstractmethod
    def write(
        self, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
    ) -> None:
        """`fill`, on this thread alone."""

    @property
    @abstractmethod
    def magnitudes(self) -> Floats:
        """A vector s with |K[i, j]| <= s[i] s[j]."""

    @property
    @abstractmethod
    def roundoffs(self) -> Floats:
        """A vector r such that K[i, j] is made within (r[i] + r[j]) s[i] s[j] roundoffs."""

    @property
    def single(self) -> "Gram":
        """A float32 twin to steer a search by, or this matrix where float32 would not do."""
        return self

    def block(self, rows: Indices | None = None, columns: Indices | None = None) -> Floats:
        """K[rows][:, columns]. Rows default to all, and columns to the rows."""
        rows = np.arange(self.size) if rows is None else rows
        columns = rows if columns is None else columns
        out = np.empty((len(rows), len(columns)), self.real)
        map_pages(out)
        self.fill(rows, columns, out, np.arange(len(rows)))
        return out

    def diagonal(self) -> Floats:
        every = np.arange(self.size)
        return np.concatenate([self.block(every[p]).diagonal() for p in tiles(self.size, 128)])

    def store(self, out: Floats) -> Floats:
        """Make one triangle and mirror it, which halves the work."""
        every, small = np.arange(self.size), self.size <= TILE

        def store_band(band: slice) -> None:
            self.write(every[band], every[band.start :], out, every[band], band.start)
            _mirror(out, band.start, min(band.stop, self.size))

        map_pages(out)
        if small:  # too little work to wake a thread for, or to split a matrix product
            for band in tiles(self.size, TILE if self.adds_tiles else TILE // 4):
                store_band(band)
        else:
            parallel_map(store_band, tiles(self.size))
        return out

    def fill(
        self, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int = 0
    ) -> None:
        """Set out[slots, offset:] = K[rows][:, columns]."""
        if len(rows) and len(columns):
            parallel_map(
                lambda span: self.write(rows, columns[span], out, slots, offset + span.start),
                self._spans(rows, columns),
                self.uses_blas,
            )

    def sums(self, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        """weights @ K[rows][:, columns], in doubles. `weights` may be a vector or a matrix."""
        out = np.zeros((*weights.shape[:-1], len(columns)))
        if len(rows) and len(columns):
            parallel_map(
                lambda span: self._add_up(weights, rows, columns[span], out[..., span]),
                self._spans(rows, columns),
                self.uses_blas or weights.ndim > 1,
            )
        return out

    def _spans(self, rows: Indices, columns: Indices) -> list[slice]:
        work = (len(rows) + costs.PACKING) * len(columns) * self.nanoseconds
        return spans(len(columns), work, SINGLES)

    def _add_up(self, weights: Floats, rows: Indices, columns: Indices, out: Floats) -> None:
        for across in tiles(len(columns), 2 * TILE):
            for down in tiles(len(rows)):
                tile = self._tile(rows[down], columns[across])
                if weights.ndim == 1:
                    slots = np.arange(len(tile))
                    add_rows(read_only(tile), slots, weights[down], 0, out[across])
                else:
                    with serial_blas:
                        out[:, across] += weights[:, down] @ tile[:, : len(columns[across])]

    def _tile(self, rows: Indices, columns: Indices) -> Floats:
        """A block, perhaps with spare columns on its right."""
        tile = np.empty((len(rows), len(columns)), self.real)
        self.write(rows, columns, tile, np.arange(len(rows)), 0)
        return tile


def map_pages(fresh: Floats) -> None:
    """Have each page of a new array mapped by one thread.

    `fill` gives each thread some columns, so they would all race to map every page.
    """
    if fresh.nbytes > 4 << 20:
        marks = fresh.reshape(-1)[:: 4096 // fresh.itemsize]
        parallel_map(
            lambda span: marks[span].fill(0),
            spans(len(marks), costs.mapping(fresh.nbytes)),
            uses_blas=False,
        )


def tiles(length: int, step: int = TILE) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]


@compiled
def _mirror(K: Floats, top: int, bottom: int) -> None:
    """Copy what these rows have right of the diagonal into their columns."""
    for first in range(top, bottom, 16):  # a few rows at a time stay in the cache
        for j in range(first + 1, len(K)):
            for i in range(first, min(first + 16, bottom, j)):
                K[np.uint64(j), np.uint64(i)] = K[np.uint64(i), np.uint64(j)]


@compiled
def gather(
    matrix: Floats, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
) -> None:
    """out[slots, offset:] = matrix[rows][:, columns], without the copy in between."""
    for s in range(len(rows)):
        source, target = matrix[rows[s]], out[slots[s], offset:]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


class StoredGram(Gram):
    """A matrix in memory, with |K[i, j]| <= sizes[i] sizes[j], and symmetric to within `doubt`."""

    nanoseconds, scattered = costs.GATHERING, True

    def __init__(self, K: Floats, sizes: Floats, doubt: float = 0.0, real: Any = np.float64):
        self.K, self.sizes, self.doubt, self.real = read_only(K), sizes, doubt, real
        self.size = len(K)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.K, self.sizes, self.doubt, self.real)

    def write(
        self, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
    ) -> None:
        gather(self.K, rows, columns, out, slots, offset)

    def _spans(self, rows: Indices, columns: Indices) -> list[slice]:
        return spans(len(columns), costs.scattering(len(rows) * len(columns)), 16)

    @property
    def magnitudes(self) -> Floats:
        return self.sizes

    @cached_property
    def roundoffs(self) -> Floats:
        return np.full(self.size, 2.0)  # whoever made the matrix rounded it too

    @cached_property
    def single(self) -> Gram:
        fits = 1e-6 < self.sizes.max() < 1e6
        return StoredGram(self.K, self.sizes, self.doubt, np.float32) if fits else self

    def sums(self, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        if weights.ndim > 1 or 16 * len(columns) < self.size:
            return super().sums(weights, rows, columns)
        out = np.zeros(self.size)  # whole rows stream faster than parts of them gather
        parallel_map(
            lambda span: add_rows(self.K, rows, weights, span.start, out[span]),
            spans(self.size, costs.streaming(len(rows) * self.size), 1024),
            uses_blas=False,
        )
        return out[columns]


class RoundedGram(StoredGram):
    """A matrix that stands for one from which it is up to two roundings away."""


class KeptGram(StoredGram):
    """All the values of another Gram matrix, made once, with `delta` added to the diagonal."""

    def __init__(self, source: Gram, K: Floats | None = None, delta: float = 0.0) -> None:
        K = source.store(np.empty((source.size, source.size))) if K is None else K
        super().__init__(K, np.sqrt(source.magnitudes**2 + delta) if delta else source.magnitudes)
        self.source, self.delta, self.doubt = source, delta, source.doubt
        self.roundoffs = source.roundoffs + bool(delta)

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptGram, (self.source, self.K, self.delta)


class CallableGram(Gram):
    """A user's function of two matrices, called block by block."""

    nanoseconds = costs.CALLING

    def __init__(self, kernel: Kernel, X: Matrix) -> None:
        self.function: Any = kernel.function
        self.X, self.size = X, X.shape[0]

    def _spans(self, rows: Indices, columns: Indices) -> list[slice]:
        return [slice(0, len(columns))]  # the function may not be safe under threads

    def _tile(self, rows: Indices, columns: Indices) -> Floats:
        returned = self.function(self.X[rows], self.X[columns])
        if np.shape(returned) != (len(rows), len(columns)):
            raise ValueError(
                f"Given matrices of {len(rows)} and {len(columns)} rows, the kernel function must "
                f"return shape {(len(rows), len(columns))}, not {np.shape(returned)}."
            )
        return dense(inputs.matrix(returned, "The kernel function's result"))

    def write(
        self, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
    ) -> None:
        for down in tiles(len(rows)):
            out[slots[down], offset : offset + len(columns)] = self._tile(rows[down], columns)

    @cached_property
    def magnitudes(self) -> Floats:
        return np.sqrt(np.abs(self.diagonal()))

    @cached_property
    def roundoffs(self) -> Floats:
        return np.full(self.size, 4.0)  # its last digits may depend on the block's shape
