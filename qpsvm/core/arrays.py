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


def used_columns(X: Matrix) -> Floats:
    """X as a dense array, without the columns in which a sparse X stores nothing."""
    return X if isinstance(X, np.ndarray) else X[:, np.unique(X.indices)].toarray()
