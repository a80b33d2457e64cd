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
        for rows in (np.arange(len(data.codes)), data.rows):
            fits = model.support.max(initial=-1) < len(rows)
            if fits and _are_these(model, data, rows[model.support]):
                return rows[model.support]
    found = np.full(len(model.owners), -1)
    if not len(found):
        return found
    for rounded in (False, True) if model.vectors.shape[1] else ():
        found = _look_up(model, data, rounded)
        if (found >= 0).all():
            return found
    raise ValueError(
        f"The model does not belong to this data: {(found < 0).sum():,} of its {len(found):,} "
        f"support vectors are not rows of it{' with the same label' * bool(len(model.classes))}. "
        "Give the rows that it was trained on, scaled as they were then."
    )


def _are_these(model: Model, data: Labelled, rows: Indices) -> bool:
    if not np.array_equal(data.codes[rows], model.owners):
        return False
    if 0 in model.vectors.shape:
        return True
    given, stored = sparse.csr_array(data.X[rows]), sparse.csr_array(model.vectors)
    return bool((abs(given - stored).max(axis=0) - CLOSE * abs(stored).max(axis=0)).max() <= 0)


def _look_up(model: Model, data: Labelled, rounded: bool) -> Indices:
    """Each row is used once. Among equal rows, the largest multiplier goes to the heaviest.

    In a regression, it goes to the one whose target lies furthest in its direction.
    """
    keys, wanted = _keys(data.X, data.codes, rounded), _keys(model.vectors, model.owners, rounded)
    weights = np.ones(len(keys)) if data.weights is None else data.weights
    targets = np.zeros(len(keys)) if data.targets is None else data.targets
    found = np.full(len(wanted), -1)
    for sign in (1,) if data.targets is None else (1, -1):
        order, unused = np.lexsort((-weights, -sign * targets, weights == 0)), defaultdict(list)
        for row in order[~np.isin(order, found)][::-1].tolist():
            unused[keys[row]].append(row)
        sizes = (sign * model.alpha).max(axis=0)
        for place in np.argsort(-sizes, kind="stable").tolist():
            turn = found[place] < 0 and (sizes[place] >= 0 or data.targets is None)
            if turn and (rows := unused.get(wanted[place])):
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
