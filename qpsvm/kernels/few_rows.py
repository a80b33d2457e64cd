"""Kernel values of a few new rows against many stored points, which are read where they lie."""

import numpy as np

from qpsvm.common.arrays import Floats, read_only
from qpsvm.kernels.formulas import NAMES, Kernel
from qpsvm.kernels.panels import CANCELLING, LAPLACIAN, RBF, finish_products
from qpsvm.kernels.points import Points
from qpsvm.numerics.compiled import reordered
from qpsvm.numerics.lanes import BYTES


def kernel_rows(kernel: Kernel, points: Points, X: Floats) -> Floats | None:
    """K(X, points), with spare columns. It is None if sparse distances would lose their digits."""
    kind, count = NAMES.index(kernel.name), len(points.dense)
    norms, K = np.zeros(len(X)), np.zeros((len(X), count + -count % (BYTES // 8)))
    if points.sparse_width and kernel.is_radial:
        norms = np.einsum("ij,ij->i", X, X) if kind == RBF else np.abs(X).sum(axis=1)
        if kernel.gamma * norms.max() > CANCELLING:
            return None
    _compare(kind, points, read_only(np.ascontiguousarray(X)), norms, K)
    formula = LAPLACIAN if kernel.is_radial else kind  # which takes any distance as it is
    finish_products((formula, kernel.gamma, kernel.coef0, kernel.degree), K, norms, norms)
    return K


@reordered
def _compare(kind: int, points: Points, X: Floats, norms: Floats, out: Floats) -> None:
    """Distances or inner products. A distance from a sparse point starts at the row's norm."""
    dense, starts, indices, entries, _ = points
    for i in range(len(dense)):
        for row in range(len(X)):
            total = 0.0
            if kind == RBF:
                for k in range(dense.shape[1]):
                    total += (dense[i, k] - X[row, k]) * (dense[i, k] - X[row, k])
                for place in range(starts[i], starts[i + 1]):
                    total += entries[place] * (entries[place] - 2 * X[row, indices[place]])
            elif kind == LAPLACIAN:
                for k in range(dense.shape[1]):
                    total += abs(dense[i, k] - X[row, k])
                for place in range(starts[i], starts[i + 1]):
                    x = X[row, indices[place]]
                    total += abs(entries[place] - x) - abs(x)
            else:
                for k in range(dense.shape[1]):
                    total += dense[i, k] * X[row, k]
                for place in range(starts[i], starts[i + 1]):
                    total += entries[place] * X[row, indices[place]]
            out[row, i] = total + norms[row]
