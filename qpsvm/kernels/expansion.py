"""Evaluating a trained model on new rows."""

from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.formulas import Kernel
from qpsvm.kernels.gram import Gram, tiles

BATCH = 1 << 16  # new rows taken at once, which bounds the memory used


def new_rows(X: Any, width: int, kernel: Kernel) -> Matrix:
    """Check rows to predict for, against the width of the training data."""
    X = inputs.matrix(X)
    if X.shape[1] != width:
        unit = "training rows" if kernel.name == "precomputed" else "features"
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {width} {unit}.")
    return X


def joint_gram(kernel: Kernel, vectors: Matrix, X: Matrix) -> tuple[Gram, Indices]:
    """The Gram matrix of the support vectors followed by X, and the numbers of X's rows in it."""
    if isinstance(vectors, np.ndarray) and isinstance(X, np.ndarray):
        both = np.concatenate([vectors, X])
    else:
        both = sparse.vstack([sparse.csr_array(vectors), sparse.csr_array(X)], format="csr")
    return gram_of(kernel, both), np.arange(vectors.shape[0], both.shape[0])


def kernel_sums(kernel: Kernel, vectors: Matrix, coefficients: Floats, X: Matrix) -> Floats:
    """sum_i coefficients[i] K(vectors[i], x) for each row x of X."""
    parts = []
    for batch in tiles(X.shape[0], BATCH):
        gram, columns = joint_gram(kernel, vectors, X if X.shape[0] <= BATCH else X[batch])
        parts.append(gram.sums(coefficients, np.arange(vectors.shape[0]), columns))
    return np.concatenate(parts)
