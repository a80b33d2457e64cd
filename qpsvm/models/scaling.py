"""Standardising columns or a target, in a way that a model can store."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import ROUNDOFF, Floats, Matrix, dense
from qpsvm.kernels.centring import shifted
from qpsvm.models.checked import Checked

DENSE_LIMIT = 1 << 22  # entries up to which sparse data is centred, and so made dense


@dataclass(frozen=True, eq=False)
class Scaling(Checked):
    """The map from x to (x - mean) / scale."""

    mean: Floats
    scale: Floats

    def __post_init__(self) -> None:
        self._freeze("mean", np.size(self.mean))
        self._freeze("scale", len(self.mean))

    @classmethod
    def fit(
        cls, X: Matrix, weights: Floats | None = None, one_hot: Sequence[int] = ()
    ) -> "Scaling":
        """Unit variance, and zero mean unless X is large and sparse. Rows count by their weights.

        The `one_hot` columns are left alone, or rare categories would swamp the distances.
        Only the polynomial and sigmoid kernels and gamma="scale" depend on the mean.
        """
        n, d = X.shape
        share = np.full(n, 1 / n) if weights is None else weights / weights.sum()
        if isinstance(X, np.ndarray) or n * d <= max(DENSE_LIMIT, 2 * X.nnz):
            X = dense(X)
            origin = X[share.argmax()]  # from here, a constant column's variance is exactly zero
            deviations = X - origin
            offset = np.einsum("i,ij->j", share, deviations)
            deviations -= offset
            scale = np.sqrt(np.einsum("i,ij,ij->j", share, deviations, deviations))
            mean = centre = origin + offset
        else:
            stored = np.repeat(share, np.diff(X.indptr))
            mean = np.bincount(X.indices, stored * X.data, d)
            centre = mean if one_hot else np.zeros(d)  # a table's other columns are full
            absent = 1 - np.bincount(X.indices, stored, d)
            absent[absent < 4 * n * ROUNDOFF] = 0
            squares = np.bincount(X.indices, stored * (X.data - mean[X.indices]) ** 2, d)
            scale = np.sqrt(squares + absent * mean**2)
        constant = scale <= np.sqrt(n) * 4 * ROUNDOFF * np.abs(mean)
        centre[list(one_hot)], constant[list(one_hot)] = 0, True
        return cls(centre, np.where(constant, 1.0, scale))

    @classmethod
    def of_target(cls, targets: Floats, weights: Floats | None) -> "Scaling":
        unit = 2.0 ** np.frexp(np.abs(targets).max())[1]  # so that no square underflows
        found = cls.fit(targets[:, None] / unit, weights)
        return cls(found.mean * unit, found.scale * unit)

    def apply(self, X: Matrix) -> Matrix:
        moved = np.flatnonzero(self.mean)
        if isinstance(X, np.ndarray) or 2 * len(moved) > X.shape[1]:
            return (dense(X) - self.mean) / self.scale
        rows = sparse.csr_array(shifted(X, moved, self.mean[moved]))
        values = rows.data / self.scale[rows.indices]
        return sparse.csr_array((values, rows.indices, rows.indptr), shape=X.shape)

    def undo(self, values: Floats) -> Floats:
        return values * self.scale + self.mean

    def widened(self, width: int) -> "Scaling":
        more = (0, width - len(self.mean))
        return Scaling(np.pad(self.mean, more), np.pad(self.scale, more, constant_values=1))
