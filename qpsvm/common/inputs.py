"""Checks that turn users' arguments into clean arrays, or say what is wrong and where."""

import difflib
import inspect
import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qpsvm.common.arrays import Floats, Matrix, read_only
from qpsvm.common.messages import argument

LARGEST_VALUE = 1e150  # beyond it, squares overflow
_REAL = (float, int, Real)  # the abstract class alone is slow to ask


def choice(name: Any, known: Collection[str], what: str) -> str:
    if isinstance(name, str) and name in known:
        return name
    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = ", ".join(known) or "none"
    raise ValueError("Unknown " + what + f" {name!r}.{hint} Choose from: {choices}.")


def refuse_unknown(options: Collection[str], function: Any) -> None:
    """Raise a ValueError for keywords that `function` does not take, naming those that it does."""
    for name in options:
        parameters = inspect.signature(function).parameters.values()
        choice(name, [p.name for p in parameters if p.default is not p.empty], "option")


def positive(value: Any, name: str, *, infinite: bool = False) -> float:
    if not isinstance(value, _REAL) or not float(value) > 0 or (value == math.inf and not infinite):
        kind = "positive number" if infinite else "positive, finite number"
        raise ValueError(f"{name} must be a {kind}, not {value!r}.")
    return float(value)


def whole_number(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(value)


def limit(value: Any, name: str) -> float:
    """A count from 0 up, where -1 stands for no limit."""
    whole = isinstance(value, (int, Integral)) or (isinstance(value, float) and value.is_integer())
    if not whole or value < -1:
        raise ValueError(f"{name} must be a whole number from 0 up, or -1, not {value!r}.")
    return math.inf if value == -1 else float(value)


def within(value: Any, name: str, opening: str, low: float, high: float, closing: str) -> float:
    """A number in an interval, whose ends are written "[" or "(", and "]" or ")"."""
    number = float(value) if isinstance(value, _REAL) else math.nan
    if not (
        low < number < high or (number, opening) == (low, "[") or (number, closing) == (high, "]")
    ):
        raise ValueError(
            f"{name} must be a number in {opening}{low:g}, {high:g}{closing}, not {value!r}."
        )
    return number


def targets(y: Any, length: int) -> Floats:
    """A regression's y, in an array of its own."""
    if y is None:
        raise ValueError("A regression needs y, the targets.")
    values = vector(y, length, "y").copy()
    for row in np.flatnonzero(np.abs(values) >= LARGEST_VALUE)[:1]:
        raise ValueError(
            f"y has {values[row]:g} at row {row}, and must stay below {LARGEST_VALUE:g}."
        )
    return values


def _doubles(values: Any, name: str) -> Floats:
    try:
        array = np.asarray(values)
        if isinstance(values, np.ma.MaskedArray):
            array = np.where(np.ma.getmaskarray(values), np.nan, array)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {_blame(values) or error}.") from error


def _blame(values: Any) -> str | None:
    """Name the first cell of a table that is not a number."""
    cells = np.asarray(values, dtype=object)
    for row, column in np.ndindex(cells.shape) if cells.ndim == 2 else ():
        try:
            float(cells[row, column])
        except (TypeError, ValueError, OverflowError):
            return f"row {row}, column {_column(values, column)} is {cells[row, column]!r}"
    return None


def _column(X: Any, position: int) -> str:
    return repr(list(X.columns)[position]) if hasattr(X, "columns") else str(position)


def matrix(X: Any, name: str = "X", *, check_values: bool = True) -> Matrix:
    """X as a C-ordered array or a CSR array without repeats, of finite doubles."""
    if hasattr(X, "columns") and hasattr(X, "sparse"):  # a DataFrame of sparse columns
        X = X.sparse.to_coo() if all(kind.fill_value == 0 for kind in X.dtypes) else X
    clean = _csr(X, name) if sparse.issparse(X) else read_only(_doubles(X, name))
    if clean.ndim != 2 or 0 in clean.shape:
        raise ValueError(
            f"{name} must be 2-dimensional, with a row for each sample and at least one column, "
            f"but its shape is {clean.shape}."
        )
    values = clean.ravel() if isinstance(clean, np.ndarray) else clean.data
    if check_values and not _sum_of_squares(values) < LARGEST_VALUE**2:
        for place in np.flatnonzero(~(np.abs(values) < LARGEST_VALUE))[:1]:
            if isinstance(clean, np.ndarray):
                row, column = divmod(place, clean.shape[1])
            else:
                row, column = clean.indptr.searchsorted(place, "right") - 1, clean.indices[place]
            raise ValueError(
                f"{name} has {_spell(values[place])} at row {row}, column {_column(X, column)}. "
                f"Values must be finite, and below {LARGEST_VALUE:g} in size."
            )
    return clean


def _sum_of_squares(values: Floats) -> float:
    return float(np.einsum("i,i", values, values))  # unlike BLAS, it wakes no threads


def _spell(value: float) -> str:
    return "NaN" if math.isnan(value) else "infinity" if math.isinf(value) else f"{value:g}"


def _csr(X: Any, name: str) -> sparse.csr_array:
    if X.dtype.kind == "c":
        raise ValueError(f"{name} must hold real numbers: its type is {X.dtype}.")
    clean = sparse.csr_array(X, dtype=np.float64)
    try:
        clean.check_format()  # compiled loops trust the indices
    except ValueError as error:
        raise ValueError(f"{name} is not a well-formed sparse matrix: {error}.") from error
    if not (clean.has_canonical_format and clean.data.all()):
        clean = clean.copy()
        clean.sum_duplicates()
        clean.eliminate_zeros()  # so that equal rows are stored alike
    return clean


def vector(values: Any, length: int, name: str, per: str = "row", finite: bool = True) -> Floats:
    array = _doubles(values, name)
    if array.size != length or max(array.shape, default=1) != length:
        raise ValueError(
            f"{name} must have length {length}, one per {per}, but its shape is {array.shape}."
        )
    array = array.ravel()
    for place in np.flatnonzero(~np.isfinite(array))[:1] if finite else ():
        raise ValueError(f"{name} has {_spell(array[place])} at {per} {place}.")
    return array


def label_array(y: Any, length: int) -> NDArray[Any]:
    """One label a row, none of them missing, and not all the same."""
    array = np.asarray(y)
    if array.shape not in ((length,), (length, 1)):
        raise ValueError(
            f"X has {length} rows, so y must have length {length}, but its shape is {array.shape}."
        )
    array = array.ravel()
    if array.dtype.kind in "fO" or (array.dtype.kind == "U" and (array == "nan").any()):
        for row in _missing(array if array.dtype.kind == "f" else np.array(y, object).ravel())[:1]:
            raise ValueError(f"y has a missing label (NaN or None) at row {row}.")
    refuse_one_class(array, argument("y"))
    return array


def refuse_one_class(y: NDArray[Any], name: str) -> None:
    if (y == y[0]).all():
        raise ValueError(name + f" has only one class, {y[:1].tolist()[0]!r}. An SVM needs two.")


def labels(y: Any, length: int) -> tuple[NDArray[Any], Floats]:
    """The two classes in order, and each row's sign: +1 for the larger class."""
    array = label_array(y, length)
    is_first = array == array[0]
    other = array[is_first.argmin()]
    if not (is_first | (array == other)).all():
        found = list(dict.fromkeys(array.tolist()))
        raise ValueError(
            f"y has {len(found)} classes (among them {found[:5]}), but a Problem has exactly two. "
            'Choose two, or use qpsvm.SVC. For a regression, pass family="epsilon_svr".'
        )
    try:
        first_is_larger = bool(array[0] > other)
    except TypeError as error:
        raise ValueError(f"The labels {array[0]!r} and {other!r} cannot be ordered.") from error
    classes = np.sort(array[[0, is_first.argmin()]])
    return classes, (is_first == first_is_larger) * 2.0 - 1.0


def _missing(array: NDArray[Any]) -> NDArray[np.intp]:
    if array.dtype.kind == "f":
        return np.flatnonzero(np.isnan(array))
    import pandas as pd

    return np.flatnonzero(pd.isna(array))


def sample_weights(sample_weight: Any, length: int) -> Floats:
    if sample_weight is None:
        return np.ones(length)
    weights = vector(sample_weight, length, "sample_weight")
    for row in np.flatnonzero(weights < 0)[:1]:
        raise ValueError(
            f"sample_weight is negative at row {row} ({weights[row]:g}), "
            "which would make the problem non-convex."
        )
    return weights


def class_weights(class_weight: Any, classes: list[Any], totals: Floats) -> Floats:
    """A weight for each class. `totals` holds each class's summed sample weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        choice(class_weight, ["balanced"], "class_weight")
        return totals.sum() / (len(classes) * np.where(totals > 0, totals, np.inf))
    for label, weight in class_weight.items():
        if label not in classes:
            raise ValueError(f"class_weight names {label!r}, but the classes are {classes}.")
        if weight != 0:
            positive(weight, f"The class_weight of {label!r}")
    return np.array([class_weight.get(label, 1.0) for label in classes], dtype=np.float64)
