"""The Newton system of an interior-point method, solved by way of the QP's structure.

    P dx + A'dy + G'dz = rx,    A dx = ry,    G dx - dz / D = rz,    for a diagonal D > 0

Both structures reduce it to one system, for a diagonal e > 0:

    w - V'x = rw,    a'x = ra,    Vw + at + ex = r

That takes one Cholesky factorisation, of the order of V's rows or of its columns.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from qpsvm.core.arrays import ROUNDOFF, Floats, Matrix, dense
from qpsvm.formulations.forms import QP, LowRank, Penalised, Point

Step = Callable[[Floats, Floats, Floats], Point]  # (rx, rz, ry) to (dx, dz, dy)
Reduced = Callable[[Floats, float, Floats], tuple[Floats, float, Floats]]  # to (w, t, x)


def factoriser(qp: QP) -> Callable[[Floats], Step]:
    """A function that factorises the system for a given D."""
    if isinstance(qp.structure, Penalised):
        return _penalised(qp.structure.V, qp.structure.a)
    return _box(qp)


def _box(qp: QP) -> Callable[[Floats], Step]:
    n, a, G = len(qp.q), qp.A.toarray()[0], qp.G.tocsr()
    transposed = G.T.tocsr()
    V = qp.hessian.V if isinstance(qp.hessian, LowRank) else np.empty((n, 0))
    reduce = _reducer(V, a) if isinstance(qp.hessian, LowRank) else _by_rows(V, a, qp.P)

    def factorise(D: Floats) -> Step:
        solve = reduce(D.reshape(-1, n).sum(axis=0))

        def step(rx: Floats, rz: Floats, ry: Floats) -> Point:
            _, t, dx = solve(np.zeros(V.shape[1]), ry[0], rx + transposed @ (D * rz))
            return Point(dx, D * (G @ dx - rz), np.array([t]))

        return step

    return factorise


def _penalised(V: Matrix, a: Floats) -> Callable[[Floats], Step]:
    (n, d), reduce = V.shape, _reducer(V, a)

    def factorise(D: Floats) -> Step:
        solve = reduce((1 / D).reshape(-1, n).sum(axis=0))

        def step(rx: Floats, rz: Floats, ry: Floats) -> Point:
            rs = rx[d + 1 :]
            if len(rs) == 0:
                w, t, dz = solve(rx[:d], -rx[d], -rz)
                return Point(np.append(w, t), dz, ry)
            w, t, dz = solve(rx[:d], -rx[d], rz[n:] - rz[:n] - rs / D[n:])
            ds = (rs + dz) / D[n:] - rz[n:]
            return Point(np.concatenate([w, [t], ds]), np.append(dz, -rs - dz), ry)

        return step

    return factorise


def _reducer(V: Matrix, a: Floats) -> Callable[[Floats], Reduced]:
    return _by_columns(V, a) if V.shape[1] < len(a) else _by_rows(V, a, dense(V @ V.T))


def _by_columns(V: Matrix, a: Floats) -> Callable[[Floats], Reduced]:
    """Eliminate x, which leaves the normal equations in (w, t)."""
    d = V.shape[1]
    if isinstance(V, np.ndarray):
        M = np.vstack([V.T, a])
    else:
        M = sparse.vstack([V.T, sparse.csr_array(a[None, :])], format="csr")

    def reduce(e: Floats) -> Reduced:
        scaled = M * e**-0.5
        inverse = _cholesky(dense(scaled @ scaled.T), np.append(np.ones(d), 0))

        def solve(rw: Floats, ra: float, r: Floats) -> tuple[Floats, float, Floats]:
            u = inverse(np.append(rw, -ra) + M @ (r / e))
            return u[:d], u[d], (r - u @ M) / e

        return solve

    return reduce


def _by_rows(V: Matrix, a: Floats, Q: Floats) -> Callable[[Floats], Reduced]:
    """Eliminate w, which leaves (Q + e) x + at with Q = VV', and then t by a'x = ra."""
    work = np.empty_like(Q)

    def reduce(e: Floats) -> Reduced:
        np.copyto(work, Q)
        inverse = _cholesky(work, e)
        along = inverse(a)

        def solve(rw: Floats, ra: float, r: Floats) -> tuple[Floats, float, Floats]:
            x = inverse(r - V @ rw)
            t = (a @ x - ra) / (a @ along)
            x -= t * along
            return rw + V.T @ x, t, x

        return solve

    return reduce


def _cholesky(S: Floats, e: Floats) -> Callable[[Floats], Floats]:
    """The inverse of S + diag(e), as a function. S is overwritten."""
    # Without a few roundoffs on its diagonal, a singular S breaks down just before convergence.
    np.fill_diagonal(S, S.diagonal() * (1 + 64 * ROUNDOFF) + e)
    factor, failed = lapack.dpotrf(S.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise ArithmeticError("The KKT matrix is singular.")

    def inverse(r: Floats) -> Floats:
        half = lapack.dtrtrs(factor, r, lower=True)[0]
        return np.asarray(lapack.dtrtrs(factor, half, lower=True, trans=1)[0])

    return inverse
