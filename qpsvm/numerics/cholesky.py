"""Cholesky factors on our own threads, since those of BLAS spin when they are done."""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from qpsvm.common.arrays import Floats
from qpsvm.numerics.threads import parallel_map, thread_count

SHARED_FROM = 1000  # rows. Tiles take a third more work than one call does.
TILE = 128


def factorise(A: Floats) -> bool:
    """Replace the lower triangle of A, in C order, by its factor. Say whether there is one."""
    factor, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (A,))
    if len(A) < SHARED_FROM or thread_count() == 1:
        return bool(factor(A.T, overwrite_a=True, clean=False)[1] == 0)
    tiles = [slice(start, start + TILE) for start in range(0, len(A), TILE)]
    for done, panel in enumerate(tiles, 1):
        corner, failed = factor(A[panel, panel].T)
        if failed:
            return False
        A[panel, panel] = corner.T
        parallel_map(partial(_eliminate, A, panel, invert(corner)[0]), tiles[done:])
    return True


def solve_factorised(A: Floats, sides: Floats) -> Floats:
    return np.asarray(lapack.dpotrs(A.T, sides)[0])


def _eliminate(A: Floats, panel: slice, inverse: Floats, rows: slice) -> None:
    """Make one tile of the factor, and take it out of the diagonal tile on the same rows."""
    left = slice(panel.start)
    A[rows, panel] = tile = (A[rows, panel] - A[rows, left] @ A[panel, left].T) @ inverse
    A[rows, rows] -= tile @ tile.T
