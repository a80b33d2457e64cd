"""LIBSVM's layout of a precomputed kernel: `label 0:serial 1:K 2:K ...`.

Index j holds the kernel value against the training row whose serial number is j.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from qpsvm.data.dataset import Dataset
from qpsvm.data.options import FROM_0, FROM_1, Options


def in_index_0(X: sparse.csr_matrix, options: Options) -> bool:
    """Whether index 0 holds serial numbers, and not a feature or a first kernel value."""
    n, last, schema = X.shape[0], X.shape[1] - 1, options.schema
    if options.index_base == 0 or options.precomputed is False or X.indices.min(initial=1) > 0:
        return False
    if schema is None:
        return last >= n and (options.precomputed or _is_numbered_gram(X))
    if not options.precomputed:
        return False
    if options.index_base == 1:
        return True
    if schema.index_base != 1:
        return last >= schema.n_features
    if last < schema.column_serials[-1] or (X[:, :1].data % 1).any():
        raise ValueError(
            "the model needs a serial number at index 0 and kernel values up to index "
            f"{schema.column_serials[-1]:,}, and the file seems to lack one of them. "
            + ("If index 0 is its first kernel value, give " + FROM_0)
            + ("; if it only leaves out zeros, give " + FROM_1)
        )
    return True


def _is_numbered_gram(X: sparse.csr_matrix) -> bool:
    serials = X[:, :1].toarray().ravel()
    in_range = ((serials >= 1) & (serials < X.shape[1]) & (serials % 1 == 0)).all()
    if not (in_range and len(np.unique(serials)) == len(serials) > 2):
        return False
    K = X[:, serials.astype(np.intp)]
    return bool(K.diagonal().any() and abs(K - K.T).max() <= 1e-4 * abs(K).max())


def kernel_values(X: sparse.csr_matrix, options: Options) -> np.ndarray:
    """The values against the rows that a model was trained on, or else all of them."""
    schema = options.schema
    if schema is None:
        return X[:, 1:].toarray()
    X.resize(X.shape[0], max(X.shape[1], schema.column_serials[-1] + 1))
    return X[:, list(schema.serials) if schema.serials else slice(1, None)].toarray()


def squared(data: Dataset) -> Dataset:
    """The Gram matrix of the rows themselves, in the order of their serial numbers."""
    assert data.serials is not None
    known = replace(data.schema, n_features=data.X.shape[1]).column_serials
    data = data.take(np.argsort(data.serials, kind="stable"))
    serials = np.asarray(data.serials)
    for i in np.flatnonzero(~np.isin(serials, known) | (np.diff(serials, prepend=0) == 0))[:1]:
        raise ValueError(
            f"row {data.rows[i]} has the serial number {serials[i]:g}, but a training row needs "
            f"one of its own, among the indices of the kernel values ({known[0]} to {known[-1]:,})"
        )
    numbers = tuple(serials.astype(int).tolist())
    schema = replace(data.schema, n_features=len(numbers), precomputed=True, serials=numbers)
    return replace(data, X=data.X[:, np.searchsorted(known, serials)], schema=schema)
