"""Finding a model's support vectors among the rows of some data."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Indices, Matrix
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model

CLOSE = 1e-6  # a pipeline may transform a row a little differently the second time


def support_rows(model: Model, data: Labelled) -> Indices:
    """The row of each support vector, or a ValueError if the model was trained on other data."""
    if model.support is not None:
        # scikit-learn numbers the rows that are left once those without weight are gone.
        for rows in (np.arange(len(data.codes)), data.rows_of(*data.members)):
            fits = model.support.max(initial=-1) < len(rows)
            if fits and _are_these(model, data, rows[model.support]):
                return rows[model.support]
    found = np.full(len(model.owners), -1)
    for rounded in (False, True) if model.vectors.shape[1] else ():
        found = _look_up(model, data, rounded)
        if (found >= 0).all():
            return found
    raise ValueError(
        f"The model does not belong to this data: {(found < 0).sum():,} of its {len(found):,} "
        "support vectors are not rows of it with the same label. Give the rows that it was "
        "trained on, scaled as they were then."
    )


def _are_these(model: Model, data: Labelled, rows: Indices) -> bool:
    if not np.array_equal(data.codes[rows], model.owners):
        return False
    if 0 in model.vectors.shape:
        return True
    given, stored = sparse.csr_array(data.X[rows]), sparse.csr_array(model.vectors)
    return bool((abs(given - stored).max(axis=0) - CLOSE * abs(stored).max(axis=0)).max() <= 0)


def _look_up(model: Model, data: Labelled, rounded: bool) -> Indices:
    """Each row is used once, and among equal rows the heaviest gets the largest multiplier."""
    keys, unused = _keys(data.X, data.codes, rounded), defaultdict(list)
    weights = np.ones(len(keys)) if data.weights is None else data.weights
    for row in np.argsort(-weights, kind="stable")[::-1].tolist():
        unused[keys[row]].append(row)
    wanted, found = _keys(model.vectors, model.owners, rounded), np.full(len(model.owners), -1)
    for place in np.argsort(-model.alpha.max(axis=0), kind="stable").tolist():
        if rows := unused.get(wanted[place]):
            found[place] = rows.pop()
    return found


def _keys(X: Matrix, codes: Indices, rounded: bool) -> list[tuple[int, bytes, bytes]]:
    rows = sparse.csr_array(X, copy=True)
    rows.eliminate_zeros()
    indices, values = rows.indices.astype(np.int64), rows.data
    if rounded:  # to the 8 digits that LIBSVM writes
        distinct, places = np.unique(values, return_inverse=True)
        values = np.array([float(f"{value:.8g}") for value in distinct.tolist()])[places]
    return [
        (code, indices[start:end].tobytes(), values[start:end].tobytes())
        for code, (start, end) in zip(codes.tolist(), pairwise(rows.indptr.tolist()), strict=True)
    ]
