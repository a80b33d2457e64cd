"""Filling in missing numbers, in a way that a model can store."""

from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Matrix


def with_gaps(X: Any) -> Matrix:
    """X as `inputs.matrix` gives it, but perhaps with NaN."""
    if hasattr(X, "iloc") and X.isna().any(axis=None):  # pandas' own NA is no number to NumPy
        X = X.astype(object).where(X.notna(), np.nan)
    return inputs.matrix(X, check_values=False)


def fill_values(X: Matrix, weights: Floats | None = None) -> Floats:
    """Each column's mean over the rows that have weight, or 0 if they have no value in it."""
    rows = X if weights is None else X[np.flatnonzero(weights)]
    # Not by SimpleImputer, which takes longer to import than most models do to train.
    known = rows.shape[0] - (rows != rows).sum(axis=0)
    return filled(rows, np.zeros(X.shape[1])).sum(axis=0) / np.maximum(known, 1)


def filled(X: Matrix, fill: Floats) -> Matrix:
    """X with its column's entry of `fill` in place of each NaN, and checked."""
    if isinstance(X, np.ndarray):
        return inputs.matrix(np.where(np.isnan(X), fill, X))
    values = np.where(np.isnan(X.data), fill[X.indices], X.data)
    return inputs.matrix(sparse.csr_array((values, X.indices, X.indptr), shape=X.shape))
