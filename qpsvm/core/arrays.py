"""Names for the array types, and the unit of rounding."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Floats | csr_array

ROUNDOFF = 2.0**-53  # the largest relative error of one operation on doubles


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot change the array. Numba also compiles once for all such views."""
    view = array.view()
    view.flags.writeable = False
    return view


def dense(X: Matrix) -> Floats:
    return X if isinstance(X, np.ndarray) else X.toarray()


def narrowed(X: Matrix) -> Matrix:
    """X without the columns in which it stores nothing, if it is sparse and they are many."""
    if isinstance(X, np.ndarray) or X.shape[1] <= X.nnz + 1:
        return X
    used, indices = np.unique(X.indices, return_inverse=True)
    return csr_array((X.data, indices, X.indptr), shape=(X.shape[0], max(1, len(used))))


def used_columns(X: Matrix) -> Floats:
    """X as a dense array, without the columns in which a sparse X stores nothing."""
    if isinstance(X, np.ndarray):
        return X
    X = csr_array(narrowed(X))
    return X[:, np.unique(X.indices)].toarray()
