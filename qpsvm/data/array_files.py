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


def load_arrays(content: bytes, matlab: bool) -> dict[str, Any]:
    """A file's arrays by name. The one of `scipy.sparse.save_npz` is called X."""
    if content.startswith(b"MATLAB 7.3"):
        raise ValueError("MATLAB files of version 7.3 are not read; save it with the option -v7")
    try:
        if matlab:
            from scipy.io import loadmat

            arrays = {k: a for k, a in loadmat(io.BytesIO(content)).items() if k[:2] != "__"}
        elif "format" in (arrays := dict(np.load(io.BytesIO(content), allow_pickle=False))):
            arrays["X"] = sparse.load_npz(io.BytesIO(content))
        for matrix in arrays.values():
            if hasattr(matrix, "check_format"):
                matrix.check_format()
    except Exception as error:  # damage surfaces as almost any exception
        what = "MATLAB file" if matlab else "arrays"
        raise ValueError(f"cannot read the {what}: {error}") from error
    return arrays


def read_npz(content: bytes, options: Options) -> Dataset:
    arrays = {name.lower(): array for name, array in load_arrays(content, matlab=False).items()}
    for features, labels in _NAMES:
        if features in arrays:
            return _dataset(arrays[features], arrays.get(labels), options)
    if {"header", "intercepts"} <= arrays.keys():
        raise ValueError("this is a model file, where data were expected")
    raise ValueError(f"expected arrays named X and y, found {listing(map(quote, arrays))}")


def read_matlab(content: bytes, options: Options) -> Dataset:
    X, y = _variables(arrays := load_arrays(content, matlab=True))
    options.notes.append(f"features from {quote(X)}" + (y and f", labels from {quote(y)}"))
    return _dataset(arrays[X], _matlab_labels(arrays[y], options) if y else None, options)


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


def _dataset(X: Any, y: np.ndarray | None, options: Options) -> Dataset:
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.shape[0]:
        raise ValueError(f"X must be a matrix of numbers, not {X.dtype} of shape {X.shape}")
    if sparse.issparse(X) and max(X.shape) > MAX_FEATURES:
        raise ValueError(TOO_WIDE)
    X = (sparse.csr_matrix(X) if sparse.issparse(X) else X).astype(np.float64)
    n, rows = X.shape[0], np.arange(1, X.shape[0] + 1)
    if y is not None and y.shape not in ((n,), (n, 1)):
        raise ValueError(f"X has {count(n, 'row')}, but y has shape {y.shape}")
    if y is not None and y.dtype.kind in "biuf" and options.task == "regression":
        y = y.astype(np.float64)  # a float32 spells only the digits that tell it from others
    cells = [""] * n if y is None else y.ravel().astype(str).tolist()
    return matrix_dataset(X, Coded.of(cells, rows, options.known_labels), rows, None, options)
