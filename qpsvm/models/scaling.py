"""Scaling columns or a target, in a way that a model can store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import ROUNDOFF, Floats, Frozen, Matrix, dense, own_copy
from qpsvm.kernels.centring import shifted
from qpsvm.numerics.threads import warning_filters_kept

DENSE_LIMIT = 1 << 22  # entries up to which sparse data is centred, and so made dense
MOST_FILLED = 1 << 27  # zeros of sparse data that a range may turn into stored values: 1 GiB

Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Scaling(Frozen):
    """The map from x to (x - mean) / scale."""

    mean: Floats
    scale: Floats

    def __post_init__(self) -> None:
        mean = own_copy(self.mean, "mean", (np.size(self.mean),))
        vars(self).update(mean=mean, scale=own_copy(self.scale, "scale", mean.shape))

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
    def of_columns(
        cls, X: Matrix, weights: Floats | None, one_hot: Sequence[int], span: Range | None
    ) -> "Scaling":
        """Standardise, or map each column's extremes in the weighted rows to `span`."""
        if span is None:
            return cls.fit(X, weights, one_hot)
        from sklearn.preprocessing import MinMaxScaler

        rows = X if weights is None else X[np.flatnonzero(weights)]
        extremes = np.vstack([dense(rows.min(axis=0)), dense(rows.max(axis=0))])
        with warning_filters_kept:
            found = cls.of_scaler(MinMaxScaler(span).fit(extremes))
        mean, scale = found.mean.copy(), found.scale.copy()
        mean[list(one_hot)], scale[list(one_hot)] = 0, 1
        if X.shape[0] * np.count_nonzero(mean) > X.size + MOST_FILLED:  # the values stored
            raise ValueError(
                f"This range would fill in the zeros of {X.shape[0]:,} x {X.shape[1]:,} sparse "
                "data. One that starts at 0 keeps the zeros of columns without negative values."
            )
        return cls(mean, scale)

    @classmethod
    def of_scaler(cls, scaler: Any) -> "Scaling":
        """What a fitted StandardScaler, MinMaxScaler or MaxAbsScaler does."""
        zeros = np.zeros(scaler.n_features_in_)
        if hasattr(scaler, "feature_range"):
            scale = 1 / (zeros + scaler.scale_)
            return cls(scaler.data_min_ - scaler.feature_range[0] * scale, scale)
        mean = scaler.mean_ if getattr(scaler, "with_mean", False) else 0
        return cls(zeros + mean, zeros + (1 if scaler.scale_ is None else scaler.scale_))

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

    def then(self, later: "Scaling") -> "Scaling":
        """This map and then another, as one."""
        return Scaling(self.undo(later.mean), self.scale * later.scale)

    def widened(self, width: int) -> "Scaling":
        more = (0, width - len(self.mean))
        return Scaling(np.pad(self.mean, more), np.pad(self.scale, more, constant_values=1))
