"""Moving columns that lie far from the origin, which changes a linear SVM's intercept only."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Indices, Matrix, dense, narrowed
from qpsvm.common.caching import cached_property
from qpsvm.kernels.points import Points, compressed, points_of, sample_of, share_filled

FAR = 100  # a column is far from the origin when its middle is this many times its spread
VANISHING = 1e-11  # the share of its terms below which a solver in doubles cannot tell a sum from 0


@dataclass(frozen=True)
class Centred:
    """The data with `origin` taken off the user's `columns`.

    Where most columns are empty, X holds only those that are `used`, out of `width`.
    """

    X: Matrix
    columns: Indices
    origin: Floats
    used: Indices | None = None
    width: int = 0

    def inner(self, w: Floats) -> Floats:
        """A copy of the user's weights, for the columns of X."""
        return w.copy() if self.used is None else w[self.used]

    def outer(self, w: Floats) -> Floats:
        """Weights for all the user's columns, from those for the columns of X."""
        if self.used is None:
            return w
        every = np.zeros(self.width)
        every[self.used] = w
        return every

    def as_row(self, w: Floats) -> Matrix:
        """The same as a matrix of one row, which is sparse if most columns are empty."""
        if self.used is None:
            return w[None]
        return sparse.csr_array((w, self.used, [0, len(w)]), shape=(1, self.width))

    def unseen(self, w: Floats) -> Floats:
        """The user's weights, other than zeros, on columns that X leaves out."""
        if self.used is None or np.count_nonzero(w) == np.count_nonzero(w[self.used]):
            return w[:0]
        return w[np.setdiff1d(np.flatnonzero(w), self.used)]

    def offset_size(self, w: Floats) -> float:
        """How far centring moves the intercept, given weights for the columns of X."""
        places = self.columns if self.used is None else self.used.searchsorted(self.columns)
        return abs(float(w[places] @ self.origin))

    @cached_property
    def compact(self) -> Matrix:
        """X, made sparse if it is mostly zeros, and dense if that takes less memory."""
        if isinstance(self.X, np.ndarray):
            return compressed(self.X) if share_filled(self.X) < 0.25 else self.X
        return self.X.toarray() if share_filled(self.X) > 2 / 3 else self.X

    @cached_property
    def points(self) -> Points:
        return points_of(self.compact)

    @cached_property
    def column_sizes(self) -> Floats:
        return dense(abs(self.X).max(axis=0)).ravel()

    def cancels(self, v: Floats, total: float) -> bool:
        """Whether v, a sum of rows with coefficients of this total size, is 0 in every column."""
        return bool((np.abs(v) <= VANISHING * total * self.column_sizes).all())

    def to_centred(self, w: Floats, b: float) -> float:
        """The intercept here of the model w.x + b in the user's coordinates."""
        return self._add_offset(b, w[self.columns])

    def to_user(self, w: Floats, b: float) -> float:
        return self._add_offset(b, -w[self.columns])

    def _add_offset(self, b: float, weights: Floats) -> float:
        """b + weights . origin, rounded once."""
        rough = float(b + (weights * self.origin).sum())
        if len(weights) == 0 or not abs(rough) < 1e300:
            return rough
        pairs = zip(weights, self.origin, strict=True)
        return float(Fraction(b) + sum(Fraction(weight) * Fraction(at) for weight, at in pairs))


def centred(X: Matrix, may_move: bool = True) -> Centred:
    if (narrow := narrowed(X)) is not X:
        assert not isinstance(X, np.ndarray)
        assert not isinstance(narrow, np.ndarray)
        used = np.zeros(narrow.shape[1], np.intp)
        used[narrow.indices] = X.indices
        found = centred(narrow, may_move)
        return Centred(found.X, used[found.columns], found.origin, used, X.shape[1])
    if not may_move:
        return Centred(X, np.empty(0, np.intp), np.empty(0))
    sample = sample_of(X)
    if isinstance(sample, np.ndarray):
        candidates = np.arange(X.shape[1])
    else:
        stored, counts = np.unique(sample.indices, return_counts=True)
        candidates = stored[2 * counts > sample.shape[0]]
        if len(candidates) == 0:
            return Centred(X, np.empty(0, np.intp), np.empty(0))
        sample = sample[:, candidates].toarray()
    ordered = np.sort(sample, axis=0)
    least, low, middle, high, most = ordered[np.arange(5) * (len(ordered) - 1) // 4]
    far = np.abs(middle) > FAR * np.where(high > low, high - low, most - least)
    columns, origin = candidates[far], middle[far]
    return Centred(shifted(X, columns, origin), columns, origin)


def shifted(X: Matrix, columns: Indices, origin: Floats) -> Matrix:
    if len(columns) == 0:
        return X
    shift = sparse.csr_array((origin, columns, [0, len(columns)]), shape=(1, X.shape[1]))
    if isinstance(X, np.ndarray):
        return X - shift.toarray()
    return X - shift[np.zeros(X.shape[0], np.intp)]
