"""Keeping a few dominant columns from stalling coordinate descent.

A column much larger than the rest makes all rows nearly parallel. So its weight is treated as the
intercept is: it follows sum_i c_i x_ik only by a small share theta, and catches up between sweeps
(a proximal step). Within a sweep, that is plain descent on the column scaled by sqrt(theta).
"""

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.points import points_of, sample_of
from qpsvm.solvers.linear.passes import squared_lengths
from qpsvm.solvers.linear.products import RowProducts
from qpsvm.solvers.linear.state import LinearState

MOST = 50  # columns that may be damped
SHARE = 0.02  # of the other columns' squares, that a damped one is left with


class Damped:
    """The data with its dominant `columns` multiplied by `roots`."""

    def __init__(self, state: LinearState, most: int = MOST) -> None:
        self.state, self.problem = state, state.dual.problem
        self.X, self.points, self.squares = (
            self.problem.centred.compact,
            state.points,
            state.squares,
        )
        self.columns, self.roots = _dominant(sample_of(self.X, 256), most)
        if len(self.columns):
            factors = np.ones(self.X.shape[1])
            factors[self.columns] = self.roots
            self.X = (
                self.X * factors
                if isinstance(self.X, np.ndarray)
                else sparse.csr_array(self.X * factors)
            )
            self.points = points_of(self.X)
            self.squares = squared_lengths(self.points, state.dual.rows)

    @cached_property
    def products(self) -> RowProducts:
        return RowProducts(gram_of(self.problem.kernel, self.X))

    def rejoin(self) -> bool:
        """Make w equal to v on the other columns, and say whether that changed it."""
        w = self.state.v.copy()
        w[self.columns] = self.state.w[self.columns]
        changed, self.state.w = not np.array_equal(w, self.state.w), w
        return changed

    def assign(self, variables: Indices, c: Floats) -> None:
        """Give some multipliers new values, and let w follow as it does in a sweep."""
        state, sums = self.state, self.state.v[self.columns]
        state.assign(variables, c)
        self.rejoin()
        state.w[self.columns] += self.roots**2 * (state.v[self.columns] - sums)

    def weights(self) -> Floats:
        """w for the damped data."""
        w = self.state.w.copy()
        w[self.columns] /= self.roots
        return w

    def adopt(self, w: Floats, sums: Floats) -> None:
        """Take the model from `w` for the damped data, where `sums` is v on the damped columns."""
        state = self.state
        state.w[:] = state.v[:] = w
        state.w[self.columns], state.v[self.columns] = w[self.columns] * self.roots, sums


def _dominant(sample: Matrix, most: int) -> tuple[Indices, Floats]:
    if isinstance(sample, np.ndarray):
        used, squares = np.arange(sample.shape[1]), np.square(sample).sum(axis=0)
    else:
        used, places = np.unique(sample.indices, return_inverse=True)
        squares = np.bincount(places, sample.data**2)
    order = np.argsort(squares)
    lighter = (np.cumsum(squares[order]) - squares[order])[::-1]
    order = order[::-1]
    dominant = np.flatnonzero(
        (squares[order] > lighter)[: min(most, np.count_nonzero(squares) // 2)]
    )
    count = dominant[-1] + 1 if len(dominant) else 0
    rest = squares[order[count:]].sum()
    return used[order[:count]], np.sqrt(SHARE * rest / squares[order[:count]])
