"""One step of `newton`: its direction, and its length."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import tiles
from qpsvm.kernels.points import Points, add_row
from qpsvm.numerics.compiled import compiled, internal, reordered
from qpsvm.numerics.threads import parallel_map


class Band(NamedTuple):
    """The free variables. Each adds sigma a a' to the Hessian, where a = (x, one, sign).

    Without an intercept `one` is 0, and without a budget so are the signs.
    """

    rows: Indices
    sigmas: Floats
    one: float
    signs: Floats

    def part(self, span: slice) -> "Band":
        return Band(self.rows[span], self.sigmas[span], self.one, self.signs[span])


def newton_step(
    points: Points, band: Band, sigma: float, curvature: float, descent: Floats
) -> Floats:
    """Solve for the step in (w, b, epsilon). `curvature` is that of the penalty on b."""
    H, d = _cross_products(points, band), points.width
    own = np.ones(d + 2)
    # Where the band does not hold b or epsilon, any positive curvature gives a direction.
    lopsided = 1e-6 * sigma * (abs(H[d + 1, d]) == H[d, d] and H[d + 1, d + 1] > 0)
    own[d] = curvature + lopsided or (0.0 if H[d, d] else sigma)
    own[d + 1] = lopsided if H[d + 1, d + 1] else sigma
    diagonal = H.reshape(-1)[:: d + 3]
    diagonal += own
    sizes = np.sqrt(diagonal)
    factor, step, failed = lapack.dposv(H.T, descent, overwrite_a=True)
    if not failed and (factor.diagonal() / sizes).min() > 1e-6:
        return step
    # The identity is lost in sigma A'A, but not in its square root.
    R = np.diag(np.sqrt(own))
    for span in tiles(len(band.rows), 4096):
        R = np.asarray(np.linalg.qr(np.vstack([_roots(points, band.part(span)), R]), "r"))
    return lapack.dpotrs(R, descent)[0]


def _cross_products(points: Points, band: Band) -> Floats:
    """At least the lower triangle of the sum of sigma a a'."""

    def product(part: Band) -> Floats:
        if points.sparse_width:
            return _sparse_cross_products(points, part)
        A = _roots(points, part)
        return A.T @ A

    count = len(band.rows)
    if count * points.entries_per_row**2 < 2e6:
        return product(band)
    longest = max(4096, points.width**2 // 16)  # the pieces' results stay small beside the data
    parts = [band.part(span) for span in tiles(count, min(longest, count // 2 + 1))]
    return reduce(np.add, parallel_map(product, parts))


@compiled
def _roots(points: Points, band: Band) -> Floats:
    """The rows sqrt(sigma) a."""
    A = np.zeros((len(band.rows), points.dense.shape[1] + points.sparse_width + 2))
    for k in range(len(A)):
        root = math.sqrt(band.sigmas[k])
        add_row(points, band.rows[k], root, A[k])
        A[k, -2], A[k, -1] = root * band.one, root * band.signs[k]
    return A


@compiled
def _sparse_cross_products(points: Points, band: Band) -> Floats:
    d = points.sparse_width
    H = np.zeros((d + 2, d + 2))
    for place, i in enumerate(band.rows):
        sigma, one, sign = band.sigmas[place], band.one, band.signs[place]
        for p in range(points.starts[i], points.starts[i + 1]):
            k, value = points.indices[p], sigma * points.values[p]
            for q in range(points.starts[i], p + np.uint64(1)):
                H[k, points.indices[q]] += value * points.values[q]
            H[d, k] += value * one
            H[d + 1, k] += value * sign
        H[d, d] += sigma * one
        H[d + 1, d] += sigma * one * sign
        H[d + 1, d + 1] += sigma * sign * sign
    return H


@reordered
def clip(
    z: Floats, lower: Floats, upper: Floats, every: Band, c: Floats, free: Band
) -> tuple[int, float, float]:
    """Set c = clip(z), and list in `free` those that it leaves free.

    Return their number, and the sums of c that go with b and with epsilon.
    """
    total = signed = 0.0
    for k in range(len(z)):
        c[k] = _clipped(z[k], lower[k], upper[k])
        total, signed = total + c[k], signed + c[k] * every.signs[k]
    count = np.uint64(0)
    for k in range(len(z)):
        free.rows[count], free.sigmas[count] = every.rows[k], every.sigmas[k]
        free.signs[count] = every.signs[k]
        count += np.uint64((lower[k] < z[k]) & (z[k] < upper[k]))
    return np.int64(count), total * every.one, signed  # type: ignore[return-value]


@reordered
def line_search(
    z: Floats,
    shift: Floats,
    lower: Floats,
    upper: Floats,
    sigmas: Floats,
    decrease: float,
    square: float,
) -> float:
    """Move z to the root of the derivative along the step, and return how far that is.

    The derivative is piecewise linear and increasing.
    """
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(100):
        slope, curvature = length * square - decrease, square
        for k in range(len(z)):
            rate = sigmas[k] * shift[k]
            moved = z[k] - length * rate
            slope += (
                _clipped(z[k], lower[k], upper[k]) - _clipped(moved, lower[k], upper[k])
            ) * shift[k]
            curvature += rate * shift[k] if (lower[k] < moved) & (moved < upper[k]) else 0.0
        if abs(slope) <= 1e-3 * decrease:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / curvature
        if not low < length < high:
            length = 4 * low if math.isinf(high) else math.sqrt(low * high) if low else high / 16
    else:
        length = low if high < math.inf else 1.0  # with no root, it is flat but for rounding
    for k in range(len(z)):
        z[k] -= length * sigmas[k] * shift[k]
    return length


@internal
def _clipped(value: float, lower: float, upper: float) -> float:
    value = value if value > lower else lower
    return value if value < upper else upper
