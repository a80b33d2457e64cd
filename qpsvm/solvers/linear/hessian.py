"""The direction of a Newton step in (w, b, epsilon), found in the cheapest of three ways.

The Hessian is a diagonal plus sigma a a' for each free variable. It can be factorised as it
stands, or by way of a system with one equation for each free variable, or only multiplied by.
"""

import math

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.common.caching import cached_property
from qpsvm.kernels.points import Points, add_row, row_dot
from qpsvm.numerics import costs
from qpsvm.numerics.cholesky import factorise, solve_factorised
from qpsvm.numerics.compiled import reordered
from qpsvm.solvers.linear.passes import add_rows, row_cost, scores, summed
from qpsvm.solvers.linear.products import (
    Band,
    RowProducts,
    add_cross_products,
    cross_product_cost,
    triangular_root,
)
from qpsvm.solvers.linear.state import LinearState

LARGEST = 4000  # equations in a system that is factorised
# The least pivot, as a share of its diagonal entry, that is not mostly rounding. By way of the
# rows, the step is a small difference of large terms, which takes more digits.
LEAST_PIVOT, LEAST_ROW_PIVOT = 1e-12, 1e-8
FIRST_GUESS, MOST_ITERATIONS = 5, 500  # of conjugate gradients
ACCURACY = 0.05  # the share of the gradient that conjugate gradients may leave
DIAGONAL_SHARE = 0.01  # in their preconditioner (Hsia, Chiang and Lin 2018)
REUSE = 4  # steps that share the cost of products that are kept


def factoring_cost(size: int) -> float:
    return costs.cholesky(size) if size <= LARGEST else math.inf


class Hessian:
    """It keeps products from step to step, and what conjugate gradients were seen to need."""

    def __init__(self, state: LinearState) -> None:
        self.state, self.points, self.iterations = state, state.points, FIRST_GUESS
        self.exact = True  # False after a step by conjugate gradients
        self.row_cost, self.cross_cost = row_cost(self.points), cross_product_cost(self.points)

    @cached_property
    def row_products(self) -> RowProducts:
        return RowProducts(self.state.dual.problem.gram)

    def begin(self, every: Band, sigma: float) -> None:
        """Start a round on these variables."""
        self.every, self.sigma = every, sigma
        self.held = np.zeros(len(every.rows), bool)  # those that are in `products`

    def step(self, free: Floats, descent: Floats) -> Floats:
        band = self.every.part(free.nonzero()[0])
        count, own = len(band.rows), self._diagonal(band)
        changes = min(count, int(np.count_nonzero(free != self.held)))
        by_features = factoring_cost(len(descent)) + changes * self.cross_cost / REUSE
        by_rows = math.inf
        if 0 < count < self.points.width and by_features > costs.LINEAR_STEP:
            by_rows = factoring_cost(count) + self.row_products.cost(band.rows) / REUSE
        iteration = costs.iteration(count, self.row_cost, len(descent))
        affordable = min(by_features, by_rows) / iteration
        if self.iterations < affordable:
            return self._iterate(band, own, descent, min(affordable, MOST_ITERATIONS))
        self.exact = True
        if by_rows < by_features and (step := self._by_rows(band, own, descent)) is not None:
            return step
        if by_features == math.inf:
            return self._iterate(band, own, descent, MOST_ITERATIONS)
        return self._by_features(free, band, own, descent)

    def _diagonal(self, band: Band) -> Floats:
        """Where the band does not hold b or epsilon, any positive curvature gives a direction."""
        own, count = np.ones(self.points.width + 2), len(band.rows)
        signed = bool(count and band.signs[0])
        lopsided = 1e-6 * self.sigma * (signed and band.one and abs(band.signs.sum()) == count)
        own[-2] = self.state.curvature + lopsided or (0.0 if count and band.one else self.sigma)
        own[-1] = lopsided if signed else self.sigma
        return own

    def _by_features(self, free: Floats, band: Band, own: Floats, descent: Floats) -> Floats:
        self._update_products(free, band)
        H = self.products.copy()
        H.reshape(-1)[:: len(H) + 1] += own
        if factorise(H) and (H.diagonal() ** 2 > LEAST_PIVOT * (self.sizes + own)).all():
            return solve_factorised(H, descent)
        self.held[:] = False  # the identity is lost in sigma A'A, but not in its square root
        return solve_factorised(triangular_root(self.points, band, own).T, descent)

    def _update_products(self, free: Floats, band: Band) -> None:
        """Make the sum of sigma a a', from the last one if few variables have come and gone."""
        changed = (free != self.held).nonzero()[0]
        if (len(band.rows) - len(changed)) * self.cross_cost < costs.LINEAR_STEP / 4:
            self.products = np.zeros((self.points.width + 2,) * 2)
            add_cross_products(self.points, band, 1.0, self.products)
            self.sizes = self.products.diagonal().copy()  # the largest that they have been
        else:
            come, gone = changed[free[changed]], changed[self.held[changed]]
            add_cross_products(self.points, self.every.part(come), 1.0, self.products)
            self.sizes = np.maximum(self.sizes, self.products.diagonal())
            add_cross_products(self.points, self.every.part(gone), -1.0, self.products)
        self.held[:] = free

    def _by_rows(self, band: Band, own: Floats, descent: Floats) -> Floats | None:
        """Solve for u = sigma A step, by (1 / sigma + X X') u = X descent + E (db, d epsilon)."""
        M = self.row_products.block(band.rows).copy()
        M.reshape(-1)[:: len(M) + 1] += 1 / band.sigmas
        E, sizes = np.array([np.full(len(M), band.one), band.signs]), M.diagonal().copy()
        if not factorise(M) or (M.diagonal() ** 2 < LEAST_ROW_PIVOT * sizes).any():
            return None
        solved = solve_factorised(M, np.vstack([scores(self.points, band.rows, descent), E]).T)
        offsets = np.linalg.lstsq(
            E @ solved[:, 1:] + np.diag(own[-2:]), descent[-2:] - E @ solved[:, 0], 0
        )[0]
        step = descent.copy()
        add_rows(self.points, band.rows, -solved @ np.append(1, offsets), step)
        step[-2:] = offsets
        return step

    def _iterate(self, band: Band, own: Floats, descent: Floats, most: float) -> Floats:
        """Conjugate gradients, which give a descent direction even if they are cut short."""
        points, count, each = self.points, len(band.rows), 2 * self.row_cost

        def times(x: Floats) -> Floats:
            return own * x + summed(
                lambda *span: _times(points, band, x, *span), count, each, len(x)
            )

        diagonal = summed(lambda *span: _diagonal(points, band, *span), count, each, len(own))
        scaling = 1 / (own + DIAGONAL_SHARE * diagonal)
        step, left, direction = np.zeros(len(descent)), descent.copy(), scaling * descent
        size, taken = left @ direction, 0
        goal = ACCURACY**2 * size
        while size > goal and taken < most and not self.state.dual.request.out_of_time:
            image = times(direction)
            length = size / (direction @ image)
            step, left = step + length * direction, left - length * image
            before, size = size, left @ (scaled := scaling * left)
            direction, taken = scaled + size / before * direction, taken + 1
        self.iterations = taken if size <= goal else 2 * taken
        self.exact = False
        return step


@reordered
def _times(points: Points, band: Band, x: Floats, start: int, stop: int) -> Floats:
    """The sum of sigma a a' x."""
    out, total, signed = np.zeros(len(x)), 0.0, 0.0
    for k in range(start, stop):
        i, sign = band.rows[k], band.signs[k]
        weight = band.sigmas[k] * (row_dot(points, i, x) + band.one * x[-2] + sign * x[-1])
        add_row(points, i, weight, out)
        total, signed = total + weight, signed + weight * sign
    out[-2], out[-1] = band.one * total, signed
    return out


@reordered
def _diagonal(points: Points, band: Band, start: int, stop: int) -> Floats:
    """That of the sum of sigma a a'."""
    out = np.zeros(points.dense.shape[1] + points.sparse_width + 2)
    for k in range(start, stop):
        i, sigma = band.rows[k], band.sigmas[k]
        for j in range(points.dense.shape[1]):
            out[j] += sigma * points.dense[i, j] * points.dense[i, j]
        for place in range(points.starts[i], points.starts[i + 1]):
            out[points.indices[place]] += sigma * points.values[place] * points.values[place]
        out[-2] += sigma * band.one
        out[-1] += sigma * abs(band.signs[k])
    return out
