"""From a matrix and its labels to X and y."""

import math
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import dense
from qpsvm.data.categories import Coded
from qpsvm.data.dataset import Dataset, Schema
from qpsvm.data.gaps import Masks, rows_to_use
from qpsvm.data.labels import Labels, read_labels
from qpsvm.data.options import Options
from qpsvm.data.words import count, plain, quote

MAX_FEATURES = 60_000_000
TOO_WIDE = f"a feature index is past the limit of {MAX_FEATURES:,}"

Features: TypeAlias = np.ndarray | sparse.csr_matrix


def matrix_dataset(
    X: Features, labels: Coded, rows: np.ndarray, base: int | None, options: Options
) -> Dataset:
    """`base` is the first index of LIBSVM text, and None for a file whose width is its own."""
    if options.label is not None or options.drop or options.keep or options.categorical:
        raise ValueError("this kind of file has no named columns to choose, drop or keep")
    schema, given = options.schema, _given(labels, options)
    missing = _missing_features(X, rows, 1 if base is None else base)
    used = rows_to_use(missing, "the label", given, rows, options)
    X = X if used.all() else X[used]

    if schema is None:
        if options.precomputed and base is None:
            X = _without_serials(X, X.shape[0], options)
        if not X.shape[1]:
            raise ValueError("the file has no features")
        schema = Schema(X.shape[1], index_base=base, task=options.task)
    elif schema.one_hot:
        raise ValueError("the model was trained on a table with text columns, so it needs a table")
    else:
        X = fitted_to(schema, X, base is not None, options)
    return Dataset(X, *read_labels(given, used, schema, options), rows[used])


def _given(labels: Coded, options: Options) -> Labels | None:
    if labels.values == [""]:
        if options.schema is None and options.needs_labels:
            raise ValueError("the file has no labels")
        return None
    if options.task == "regression":
        return np.array([_target(text, labels) for text in labels.values])[labels.codes]
    return labels


def _target(text: str, labels: Coded) -> float:
    with suppress(ValueError):
        if not text or ("_" not in text and math.isfinite(float(plain(text)))):
            return float(plain(text) or "nan")
    row = labels.first_row(text)
    raise ValueError(f"row {row}: the target {quote(text)} is not a finite number")


def fitted_to(schema: Schema, X: Features, is_libsvm: bool, options: Options) -> Features:
    """X with at least the model's features. LIBSVM text, on either side, leaves out zeros."""
    if schema.precomputed and not is_libsvm:
        X = _without_serials(X, schema.n_features, options)
    width, d = X.shape[1], schema.n_features
    if width == d:
        return X
    trained = f"the model takes {count(d, 'kernel value' if schema.precomputed else 'feature')}"
    if not is_libsvm and (not schema.any_width or (schema.precomputed and width < d)):
        raise ValueError(f"X has {count(width, 'column')}, but {trained}")
    if width > d:
        options.notes.append(trained)
        return X
    if not is_libsvm:
        lacking = count(d - width, "feature")
        options.notes.append(f"zeros for the last {lacking}, which the file lacks")
    X = sparse.csr_matrix(X)
    X.resize(X.shape[0], d)
    return X


def _without_serials(K: Features, needed: int, options: Options) -> Features:
    """A kernel matrix without the first column, 1 to n, that LIBSVM's interfaces ask for."""
    n, width = K.shape
    if width > needed and n > 1 and np.array_equal(dense(K[:, :1]).ravel(), range(1, n + 1)):
        options.notes.append("left out the serial numbers in the first column")
        return K[:, 1:]
    return K


def _missing_features(X: Features, rows: np.ndarray, base: int) -> Masks:
    """The rows with a NaN, for each feature that has any. Infinity is refused."""
    if np.isfinite(X if isinstance(X, np.ndarray) else X.data).all():
        return {}
    entries = sparse.coo_matrix(X)
    if (infinite := np.isinf(entries.data)).any():
        i, j = entries.row[infinite][0], entries.col[infinite][0]
        raise ValueError(f"row {rows[i]}, feature {j + base}: the value is infinite")
    nan = np.isnan(entries.data)
    features, codes = np.unique(entries.col[nan], return_inverse=True)
    masks = np.zeros((len(features), len(rows)), dtype=bool)
    masks[codes, entries.row[nan]] = True
    return {f"feature {j + base}": mask for j, mask in zip(features, masks, strict=True)}
