"""Kernel values as balls, straight from the textbook's formulas.

A ball is a midpoint and a radius that are sure to enclose the exact number. Doubles become balls of
radius 0, and NumPy only holds them: all arithmetic is python-flint's.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, arb_mat
from scipy.sparse import csr_array

TILE = 256  # rows and columns of kernel values that are held at once

Advance = Callable[[int], None]


def entries(X: csr_array) -> list[tuple[Any, Any]]:
    """Each row's columns, and its values in them."""
    return [(X.indices[start:end], X.data[start:end]) for start, end in pairwise(X.indptr)]


def kernel_times(kernel: Any, X: csr_array, Z: csr_array, c: Any, advance: Advance) -> Any:
    """K(X, Z) c, for a c of one or more columns. `advance` counts the kernel values made."""
    support, parts = np.flatnonzero((c != 0).any(axis=1)), []
    tiles = [support[first : first + TILE] for first in range(0, len(support), TILE)]
    z_norms = [norms(kernel, Z[tile]) for tile in tiles]
    for first in range(0, X.shape[0], TILE):
        rows = X[first : first + TILE]
        x_norms, total = norms(kernel, rows), arb_mat(rows.shape[0], c.shape[1])
        for tile, tile_norms in zip(tiles, z_norms, strict=True):
            if kernel.name == "precomputed":
                values = rows[:, tile].toarray().ravel().tolist()
            else:
                x, z = shared_columns(rows, Z[tile])
                values = kernel_values(kernel, x, z, x_norms, tile_norms)
            total += arb_mat(rows.shape[0], len(tile), values) * matrix(c[tile])
            advance(len(values))
        parts += total.tolist()
    return np.array(parts)


def kernel_values(kernel: Any, x: Any, z: Any, x_norms: Any, z_norms: Any) -> list[Any]:
    """K(x_i, z_j), row by row."""
    gamma, coef0 = arb(kernel.gamma), arb(kernel.coef0)
    inner = overlaps(x, z) if kernel.name == "laplacian" else matrix(x) * matrix(z.T)
    if kernel.name in ("rbf", "laplacian"):  # each distance is norm(x) + norm(z) - 2 inner(x, z)
        both = arb_mat([[norm, 1] for norm in x_norms]) * arb_mat([[1] * len(z), z_norms])
        return [exponent.exp() for exponent in ((both - 2 * inner) * -gamma).entries()]
    bases = [value + coef0 for value in (inner * gamma).entries()]
    if kernel.name == "sigmoid":
        return [base.tanh() for base in bases]
    return [math.prod([base] * kernel.degree) for base in bases]


def norms(kernel: Any, X: csr_array) -> list[Any]:
    """Each row's sum of squares for the RBF kernel, and of absolute values for the Laplacian."""
    rows = (abs(values[None]) for _, values in entries(X) if kernel.name in ("rbf", "laplacian"))
    factor = np.asarray if kernel.name == "rbf" else np.ones_like
    return [(matrix(row) * matrix(factor(row.T)))[0, 0] for row in rows]


def overlaps(x: Any, z: Any) -> Any:
    """(|x| + |z| - |x - z|) / 2, which is the sum of min(|x_k|, |z_k|) where the signs agree."""
    sums = []
    for row in x:
        own, others = row[row != 0], z[:, row != 0]
        least = np.where(np.sign(own) == np.sign(others), np.minimum(abs(own), abs(others)), 0.0)
        sums += (matrix(least) * matrix(np.ones((len(own), 1)))).entries()
    return arb_mat(len(x), len(z), sums)


def matrix(values: Any) -> Any:
    return arb_mat(len(values), values.shape[1], values.ravel().tolist())


def shared_columns(X: csr_array, Z: csr_array) -> list[Any]:
    """Both as dense arrays, on the columns in which both have entries."""
    shared, both = np.intersect1d(X.indices, Z.indices), []
    for part in (X.tocoo(), Z.tocoo()):
        kept = np.isin(part.col, shared)
        both.append(np.zeros((part.shape[0], len(shared))))
        both[-1][part.row[kept], shared.searchsorted(part.col[kept])] = part.data[kept]
    return both
