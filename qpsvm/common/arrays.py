"""Names for the array types, the units of rounding, and small tools for arrays."""

import copy
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse, vstack

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Floats | csr_array
_ARRAYS = (np.ndarray, csr_array)

ROUNDOFF = 2.0**-53  # the largest relative error of one operation on doubles
TINY = 2.0**-1021  # an operation that underflows errs by less than a roundoff of this


def read_only(array: Any) -> Any:
    """A view that cannot change the array, dense or CSR. Numba also compiles once for all such."""
    if not isinstance(array, np.ndarray):
        view = copy.copy(array)
        view.data, view.indices, view.indptr = map(
            read_only, (view.data, view.indices, view.indptr)
        )
        return view
    if not array.flags.writeable:
        return array
    view = array.view()
    view.flags.writeable = False
    return view


def own_copy(value: Any, name: str, shape: tuple[int, ...], dtype: Any = np.float64) -> Any:
    """A read-only copy, dense or CSR, which must have this shape. dtype=None keeps the type."""
    if np.shape(value) != shape:
        raise ValueError(f"{name} must have shape {shape}, not {np.shape(value)}")
    if issparse(value):
        value = csr_array(value, dtype=dtype, copy=True)
        value.check_format()  # compiled loops trust the indices
        value.sum_duplicates()
        parts = [value.data, value.indices, value.indptr]
    else:
        value = np.asarray(value)
        # An array that is read-only and has its own memory is such a copy already.
        shared = value.flags.writeable or not value.flags.owndata
        kind = value.dtype if dtype is None else dtype
        value = value.astype(kind, "C", "same_kind" if value.size else "unsafe", copy=shared)
        parts = [value]
    for part in parts:
        part.setflags(write=False)
    return value


class Frozen:
    """A base for records whose attributes and arrays cannot be changed, even after unpickling."""

    def __setattr__(self, name: str, _: object) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed, so {name} cannot be set.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        own = vars(self)
        for name, value in state.items():
            own[name] = read_only(value) if isinstance(value, _ARRAYS) else value


def dense(X: Matrix) -> Floats:
    return X if isinstance(X, np.ndarray) else X.toarray()


def stacked(*parts: Matrix) -> Matrix:
    """The rows of each part in turn. They are CSR if any part is sparse."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return vstack([*map(csr_array, parts)], format="csr")


def narrowed(X: Matrix) -> Matrix:
    """X without the columns in which it stores nothing, if it is sparse and they are many."""
    if isinstance(X, np.ndarray) or X.shape[1] <= 4 * X.nnz + 1:
        return X
    used, indices = np.unique(X.indices, return_inverse=True)
    return csr_array((X.data, indices, X.indptr), shape=(X.shape[0], max(1, len(used))))


def used_columns(X: Matrix) -> Floats:
    """X as a dense array, without the columns in which a sparse X stores nothing."""
    if isinstance(X, np.ndarray):
        return X
    X = csr_array(narrowed(X))
    return X[:, np.unique(X.indices)].toarray()
