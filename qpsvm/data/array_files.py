"""Files of named arrays: NumPy's .npz and MATLAB's .mat."""

import io
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.data.categories import Coded
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrices import MAX_FEATURES, TOO_WIDE, matrix_dataset
from qpsvm.data.options import Options
from qpsvm.data.words import count, listing, quote

_NAMES = [("x", "y"), ("data", "target"), ("features", "labels"), ("arr_0", "arr_1")]


def read_npz(content: bytes, options: Options, notes: list[str]) -> Dataset:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = {name.lower(): archive[name] for name in archive.files}
        if "format" in arrays:
            arrays["x"] = _checked_csr(sparse.load_npz(io.BytesIO(content)))
    except Exception as error:  # damage surfaces as almost any exception
        raise ValueError(f"cannot read the arrays: {error}") from error
    for features, labels in _NAMES:
        if features in arrays:
            return _dataset(arrays[features], arrays.get(labels), options, notes)
    if {"header", "intercepts"} <= arrays.keys():
        raise ValueError("this is a model file, where data were expected")
    raise ValueError(f"expected arrays named X and y, found {listing(map(quote, arrays))}")


def read_matlab(content: bytes, options: Options, notes: list[str]) -> Dataset:
    from scipy.io import loadmat

    if content.startswith(b"MATLAB 7.3"):
        raise ValueError("MATLAB files of version 7.3 are not read; save it with the option -v7")
    try:
        arrays = {
            name: _checked_csr(array) if sparse.issparse(array) else array
            for name, array in loadmat(io.BytesIO(content)).items()
            if not name.startswith("__")
        }
    except Exception as error:  # damage surfaces as almost any exception
        raise ValueError(f"cannot read the MATLAB file: {error}") from error
    features, labels = _variables(arrays)
    notes.append(f"features from {quote(features)}" + (labels and f", labels from {quote(labels)}"))
    y = _matlab_labels(arrays[labels], options) if labels else None
    return _dataset(arrays[features], y, options, notes)


def _variables(arrays: dict[str, Any]) -> tuple[str, str]:
    """The names of X and y: the usual ones, or else the only matrix and the only vector to fit."""

    def chosen(usual: tuple[str, ...], fitting: list[str]) -> list[str]:
        return [name for name in arrays if name.lower() in usual] or fitting

    usual_X, usual_y = zip(*_NAMES, strict=True)
    tables = [name for name, a in arrays.items() if a.ndim == 2 and a.dtype.kind in "biuf"]
    features = chosen(usual_X, [name for name in tables if min(arrays[name].shape) > 1] or tables)
    n = arrays[features[0]].shape[0] if features else 0
    labels = chosen(usual_y, [k for k, a in arrays.items() if a.shape in ((n,), (n, 1), (1, n))])
    labels = [name for name in labels if name not in features]
    if len(features) != 1 or len(labels) > 1:
        found = listing(f"{quote(name)} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"expected MATLAB variables named X and y, found {found or 'none'}")
    return features[0], "".join(labels)


def _matlab_labels(y: Any, options: Options) -> np.ndarray:
    """Labels as MATLAB shows them, from a row or a column of doubles, of text or of cells."""
    y = y.toarray() if sparse.issparse(y) else y
    if y.dtype.kind == "V":
        raise ValueError("the labels are a MATLAB struct or object; save numbers, or a cellstr")
    if y.size != max(y.shape):
        return y
    if y.dtype.kind in "biuf" and options.task == "regression":
        return y.ravel()
    values = [np.ravel(cell)[0] if np.size(cell) else "" for cell in y.ravel()]
    return np.array([v if isinstance(v, str) else str(v).removesuffix(".0") for v in values])


def _checked_csr(matrix: Any) -> sparse.csr_matrix:
    if max(matrix.shape) > MAX_FEATURES:
        raise ValueError(TOO_WIDE)
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return sparse.csr_matrix(matrix)


def _dataset(X: Any, y: np.ndarray | None, options: Options, notes: list[str]) -> Dataset:
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.shape[0]:
        raise ValueError(f"X must be a matrix of numbers, not {X.dtype} of shape {X.shape}")
    n = X.shape[0]
    if y is not None and y.shape not in ((n,), (n, 1)):
        raise ValueError(f"X has {count(n, 'row')}, but y has shape {y.shape}")
    if y is not None and y.dtype.kind in "biuf" and options.task == "regression":
        y = y.astype(np.float64)  # a float32 spells only the digits that tell it from others
    cells = [""] * n if y is None else y.ravel().astype(str).tolist()
    labels = Coded.of(cells, options.known_labels)
    return matrix_dataset(X.astype(np.float64), labels, np.arange(1, n + 1), None, options, notes)
