"""The test that a QP's P is symmetric and positive semidefinite."""

from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Matrix, dense
from qpsvm.kernels.convexity import CANCELLED


def checked_hessian(P: Matrix) -> Any:
    """A symmetric copy of P, dense or CSC.

    Both tests are of P scaled to a unit diagonal, so they do not depend on the variables' units.
    """
    symmetric = (P + P.T) / 2
    diagonal = np.abs(P.diagonal())
    used = np.flatnonzero(np.ravel(abs(symmetric).sum(axis=1)) + np.ravel(abs(P).sum(axis=1)))
    for i in used[P.diagonal()[used] <= 0][:1]:
        _refuse_lopsided(P, np.ones(len(diagonal)) / abs(P).max())
        _refuse(f"P[{i}, {i}] is {P.diagonal()[i]:.3g}, in a row that is not all zero")
    _refuse_lopsided(P, 1 / np.where(diagonal > 0, diagonal, 1))
    if len(used) and not _is_definite(_scaled(symmetric[used][:, used], 1 / diagonal[used])):
        _refuse("it has a negative eigenvalue that rounding does not explain")
    return symmetric if isinstance(P, np.ndarray) else sparse.csc_matrix(symmetric)


def _scaled(M: Matrix, weights: Any) -> Matrix:
    root = sparse.diags_array(np.sqrt(weights))
    return root @ M @ root


def _refuse_lopsided(P: Matrix, weights: Any) -> None:
    skew = abs(_scaled(P - P.T, weights))
    if skew.max() > CANCELLED:
        i, j = divmod(int(skew.argmax()), P.shape[0])
        raise ValueError(
            f"P is not symmetric: P[{i}, {j}] is {P[i, j]:.12g}, and P[{j}, {i}] is "
            f"{P[j, i]:.12g}. Give both of its triangles."
        )


def _refuse(reason: str) -> None:
    raise ValueError(
        f"P is not positive semidefinite: {reason}. The problem is not convex, so the KKT "
        "conditions would say nothing about its optimum."
    )


def _is_definite(S: Matrix) -> bool:
    """Whether elimination without row exchanges finds only positive pivots, after a small shift."""
    from scipy.linalg.lapack import dpotrf
    from scipy.sparse.linalg import splu

    n = S.shape[0]
    if abs(S).sum(axis=1).max() <= 2:  # the diagonal dominates
        return True
    if isinstance(S, np.ndarray) or 16 * S.nnz > n * n:
        S = dense(S)
        S[np.diag_indices(n)] += CANCELLED
        return bool(dpotrf(S.T, overwrite_a=True, clean=False)[1] == 0)
    shifted = sparse.csc_matrix(S + CANCELLED * sparse.identity(n))
    try:
        factors = splu(shifted, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    except RuntimeError:  # a pivot of exactly 0
        return False
    return np.array_equal(factors.perm_r, factors.perm_c) and factors.U.diagonal().min() > 0
