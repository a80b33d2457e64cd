"""Products of some rows with each other: A'A among the features, and X X' among the rows."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import Gram, tiles
from qpsvm.kernels.points import Points, add_row
from qpsvm.kernels.row_sums import summing_spans
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import compiled, reordered
from qpsvm.numerics.threads import parallel_map
from qpsvm.solvers.linear.passes import summed

TILE = 2**15  # entries of A that stay in the cache while they are multiplied
LEAST_TILE = 256  # rows, below which a matrix product is slow
WIDE = 400  # columns from which A'A is made in strips,
STRIP, WIDE_TILE = 96, 1024  # of this many columns, from this many rows at a time


class Band(NamedTuple):
    """Some variables. Each adds sigma a a' to the Hessian, where a = (x, one, sign).

    Without an intercept `one` is 0, and without a budget so are the signs.
    """

    rows: Indices
    sigmas: Floats
    one: float
    signs: Floats

    def part(self, which: slice | Indices) -> "Band":
        return Band(self.rows[which], self.sigmas[which], self.one, self.signs[which])


def cross_product_cost(points: Points) -> float:
    """For one row."""
    dense = costs.dense_cross_product(points.width)
    return (
        min(dense, costs.sparse_cross_product(points.entries_per_row))
        if points.sparse_width
        else dense
    )


def add_cross_products(points: Points, band: Band, sign: float, H: Floats) -> None:
    """Add sign x the sum of sigma a a' to at least the lower triangle of H."""
    count, size, each = len(band.rows), len(H), cross_product_cost(points)
    if each < costs.dense_cross_product(points.width):
        add = partial(add_sparse_products, points, band, sign)
    elif size < WIDE:
        add = partial(_add_narrow_products, points, band, sign)
    else:
        _add_wide_products(points, band, sign, H)
        return

    def part(start: int, stop: int) -> Floats:
        add(start, stop, own := np.zeros(H.shape))
        return own

    if len(summing_spans(count, count * each, H.size)) == 1:
        add(0, count, H)
    else:
        H += summed(part, count, each, H.size)


def _add_narrow_products(
    points: Points, band: Band, sign: float, start: int, stop: int, H: Floats
) -> None:
    height = max(TILE // len(H), LEAST_TILE)
    for top in range(start, stop, height):
        A = roots(points, band, top, min(top + height, stop))
        H += sign * (A.T @ A)


def _add_wide_products(points: Points, band: Band, sign: float, H: Floats) -> None:
    """Threads take strips of H, which is too large for each to have a copy."""

    def add(A: Floats, strip: slice) -> None:
        H[strip, : strip.stop] += (sign * A[:, strip]).T @ A[:, : strip.stop]

    for top in range(0, len(band.rows), WIDE_TILE):
        A = roots(points, band, top, min(top + WIDE_TILE, len(band.rows)))
        parallel_map(partial(add, A), tiles(len(H), STRIP)[::-1])


def triangular_root(points: Points, band: Band, diagonal: Floats) -> Floats:
    """R with R'R = diagonal + the sum of sigma a a', made without forming that sum."""
    R = np.diag(np.sqrt(diagonal))
    for span in tiles(len(band.rows), 4096):
        A = roots(points, band, span.start, min(span.stop, len(band.rows)))
        R = np.asarray(np.linalg.qr(np.vstack([A, R]), "r"))
    return R


class RowProducts:
    """Blocks of X X'. Each is made from the last, since few rows come and go between them."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.last, self.places = gram, np.empty((0, 0)), np.full(gram.size, -1)

    def cost(self, rows: Indices) -> float:
        return float(np.count_nonzero(self.places[rows] < 0) * len(rows) * self.gram.nanoseconds)

    def block(self, rows: Indices) -> Floats:
        """The products among these rows, which the caller must leave as they are."""
        places = self.places[rows]
        new = np.flatnonzero(places < 0)
        if 2 * len(new) >= len(rows):
            K = np.empty((len(rows), len(rows)))
            for band in tiles(len(rows), LEAST_TILE):  # one triangle, and its mirror image
                K[band, band.start :] = part = self.gram.block(rows[band], rows[band.start :])
                K[band.start :, band] = part.T
        else:
            K = self.last.take(places, 0).take(places, 1)
            if len(new):
                K[new] = self.gram.block(rows[new], rows)
                K[:, new] = K[new].T
        self.last, self.places[:] = K, -1
        self.places[rows] = np.arange(len(rows))
        return K


@reordered
def roots(points: Points, band: Band, start: int, stop: int) -> Floats:
    """The rows sqrt(sigma) a."""
    A = np.zeros((stop - start, points.dense.shape[1] + points.sparse_width + 2))
    for k in range(start, stop):
        root, row = math.sqrt(band.sigmas[k]), A[k - start]
        add_row(points, band.rows[k], root, row)
        row[-2], row[-1] = root * band.one, root * band.signs[k]
    return A


@compiled
def add_sparse_products(
    points: Points, band: Band, factor: float, start: int, stop: int, H: Floats
) -> None:
    d = points.sparse_width
    for place in range(start, stop):
        i, sigma, one, sign = (
            band.rows[place],
            factor * band.sigmas[place],
            band.one,
            band.signs[place],
        )
        for p in range(points.starts[i], points.starts[i + 1]):
            k, value = points.indices[p], sigma * points.values[p]
            for q in range(points.starts[i], p + np.uint64(1)):
                H[k, points.indices[q]] += value * points.values[q]
            H[d, k] += value * one
            H[d + 1, k] += value * sign
        H[d, d] += sigma * one
        H[d + 1, d] += sigma * one * sign
        H[d + 1, d + 1] += sigma * sign * sign
