"""A few columns L with L L' equal to a Gram matrix, but for a remainder too small to matter."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import Gram
from qpsvm.numerics import costs
from qpsvm.numerics.threads import parallel_map, serial_blas, spans

CANDIDATES = 256  # rows among which the next pivots are chosen
LEAD = 1e-2  # how far a pivot may fall below the largest remainder of any row


def rank_of(gram: Gram, rows: Indices, remainder: float) -> int:
    with serial_blas:
        return int(lapack.dpstrf(gram.block(rows).T, remainder, overwrite_a=True)[2])


def factor(gram: Gram, rows: Indices, remainder: float, most: int) -> Floats | None:
    """L for K[rows][:, rows], leaving at most `remainder` on the diagonal, if `most` columns do.

    This is Cholesky's method with pivots, taken in batches so that the work is in matrix products.
    """
    left, L, rank = gram.magnitudes[rows] ** 2, np.zeros((len(rows), most)), 0
    random = np.random.default_rng(0)
    while left.max() > remainder:
        # Drawn by weight, the candidates are spread out, where the very worst would crowd together.
        chances = np.log(left.clip(remainder / 2)) + random.gumbel(size=len(rows))
        chances[left.argmax()] = np.inf
        candidates = np.argsort(-chances)[:CANDIDATES]
        known, least = L[candidates, :rank], max(remainder / 2, LEAD * left.max())
        with serial_blas:
            block = gram.block(rows[candidates]) - known @ known.T
            corner, order, count, _ = lapack.dpstrf(block, least, lower=True)
        if rank + count > most:
            return None
        if count == 0:  # what seems to be left is rounding
            break
        pivots = candidates[order[:count] - 1]
        _extend(gram, rows, L, rank, pivots, corner[:count, :count])
        left -= np.einsum("ij,ij->i", *[L[:, rank : rank + count]] * 2)
        left[pivots], rank = 0, rank + count
    return np.ascontiguousarray(L[:, :rank])


def _extend(
    gram: Gram, rows: Indices, L: Floats, rank: int, pivots: Indices, corner: Floats
) -> None:
    """Add to L the columns of these pivots, given the factor of their own block."""
    known = L[pivots, :rank]

    def fill(span: slice) -> None:
        with serial_blas:
            new = gram.block(rows[pivots], rows[span]) - known @ L[span, :rank].T
            new = solve_triangular(corner, new, lower=True, check_finite=False)
        L[span, rank : rank + len(pivots)] = new.T

    each = len(pivots) * (gram.nanoseconds + costs.product_value(rank + len(pivots), 8))
    parallel_map(fill, spans(len(rows), len(rows) * each, 64))
