"""The Newton system of an interior-point method, solved by way of the QP's structure.

    P dx + A'dy + G'dz = rx,    A dx = ry,    G dx - dz / D = rz,    for a diagonal D > 0

Both structures reduce it to one system, for a diagonal e > 0:

    w - V'x = rw,    a'x = ra,    Vw + at + ex = r

That takes a Cholesky factorisation of the order of V's rows or of its columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from qpsvm.common.arrays import ROUNDOFF, Floats, Matrix, dense
from qpsvm.formulations.forms import QP, Iterate, LowRank, Penalised

Step = Callable[[Floats, Floats, Floats], Iterate]  # (rx, rz, ry) to (dx, dz, dy)
Reduced = Callable[[Floats, float, Floats], tuple[Floats, float, Floats]]  # to (w, t, x)
WithoutT = Callable[[Floats, Floats], tuple[Floats, Floats]]  # (rw, r) to (w, x)

STIFF = 1e4  # |V_i|^2 / e_i, past which a row is stiff
SPARE = 32  # stiff rows allowed for beyond twice the columns, for duplicates


def factoriser(qp: QP) -> Callable[[Floats], Step]:
    """A function that factorises the system for a given D."""
    if isinstance(qp.structure, Penalised):
        return _penalised(qp.structure.V, qp.structure.a)
    return _box(qp)


def _box(qp: QP) -> Callable[[Floats], Step]:
    n, a, G = len(qp.q), qp.A.toarray()[0], qp.G.tocsr()
    transposed = G.T.tocsr()
    V = qp.hessian.V if isinstance(qp.hessian, LowRank) else np.empty((n, 0))
    reduce = _reducer(V, a, None if isinstance(qp.hessian, LowRank) else qp.P)

    def factorise(D: Floats) -> Step:
        solve = reduce(D.reshape(-1, n).sum(axis=0))

        def step(rx: Floats, rz: Floats, ry: Floats) -> Iterate:
            _, t, dx = solve(np.zeros(V.shape[1]), ry[0], rx + transposed @ (D * rz))
            return Iterate(dx, D * (G @ dx - rz), np.array([t]))

        return step

    return factorise


def _penalised(V: Matrix, a: Floats) -> Callable[[Floats], Step]:
    (n, d), reduce = V.shape, _reducer(V, a)

    def factorise(D: Floats) -> Step:
        solve = reduce((1 / D).reshape(-1, n).sum(axis=0))

        def step(rx: Floats, rz: Floats, ry: Floats) -> Iterate:
            rs = rx[d + 1 :]
            if len(rs) == 0:
                w, t, dz = solve(rx[:d], -float(rx[d]), -rz)
                return Iterate(np.append(w, t), dz, ry)
            w, t, dz = solve(rx[:d], -float(rx[d]), rz[n:] - rz[:n] - rs / D[n:])
            ds = (rs + dz) / D[n:] - rz[n:]
            return Iterate(np.concatenate([w, [t], ds]), np.append(dz, -rs - dz), ry)

        return step

    return factorise


def _reducer(V: Matrix, a: Floats, Q: Floats | None = None) -> Callable[[Floats], Reduced]:
    """Solve with t = 0, then add the multiple of the solution for r = a that makes a'x = ra."""
    if Q is None and 2 * V.shape[1] < len(a):
        eliminate = _by_columns(V)
    else:
        eliminate = _by_rows(V, dense(V @ V.T) if Q is None else Q)

    def reduce(e: Floats) -> Reduced:
        without_t = eliminate(e)
        w_along, x_along = without_t(np.zeros(V.shape[1]), a)

        def solve(rw: Floats, ra: float, r: Floats) -> tuple[Floats, float, Floats]:
            w, x = without_t(rw, r)
            t = (a @ x - ra) / (a @ x_along)
            return w - t * w_along, t, x - t * x_along

        return solve

    return reduce


def _by_rows(V: Matrix, Q: Floats) -> Callable[[Floats], WithoutT]:
    """Eliminate w, which leaves (Q + e) x with Q = VV'."""
    work = np.empty_like(Q)

    def eliminate(e: Floats) -> WithoutT:
        factor = _cholesky(Q, e, work)

        def solve(rw: Floats, r: Floats) -> tuple[Floats, Floats]:
            x = _back(factor, _forward(factor, r - V @ rw))
            return rw + x @ V, x

        return solve

    return eliminate


def _by_columns(V: Matrix) -> Callable[[Floats], WithoutT]:
    """Eliminate x, which leaves (I + V'V / e) w.

    Near the optimum e tends to zero on about as many rows as there are columns. Dividing by it
    would lose every digit, so those stiff rows are left until after w, as in `_by_rows`.
    """
    d, squares = V.shape[1], (V * V).sum(axis=1)
    columns = np.ascontiguousarray(V.T) if isinstance(V, np.ndarray) else V.T.tocsr()

    def eliminate(e: Floats) -> WithoutT:
        stiffness, weights = squares / e, 1 / e
        stiff = np.flatnonzero(stiffness > STIFF)
        stiff = stiff[np.argsort(-stiffness[stiff])[: 2 * d + SPARE]]
        weights[stiff] = 0
        scaled = columns * np.sqrt(weights)
        outer = _cholesky(dense(scaled @ scaled.T), np.ones(d))
        U = _forward(outer, dense(V[stiff]).T)
        inner = _cholesky(U.T @ U, e[stiff])

        def solve(rw: Floats, r: Floats) -> tuple[Floats, Floats]:
            half = _forward(outer, rw + columns @ (weights * r))
            x_stiff = _back(inner, _forward(inner, r[stiff] - half @ U))
            w = _back(outer, half + U @ x_stiff)
            x = weights * (r - w @ columns)
            x[stiff] = x_stiff
            return w, x

        return solve

    return eliminate


def _cholesky(S: Floats, e: Floats, work: Floats | None = None) -> Floats:
    """The lower factor of S + diag(e), with the least shift that makes up for rounding in S."""
    work = np.empty_like(S) if work is None else work
    for shift in (0, 16 * ROUNDOFF, 4096 * ROUNDOFF):
        np.copyto(work, S)
        np.fill_diagonal(work, S.diagonal() * (1 + shift) + e)
        factor, failed = lapack.dpotrf(work.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            return np.asarray(factor)
    raise ArithmeticError("The KKT matrix is singular.")


def _forward(factor: Floats, r: Floats, transposed: bool = False) -> Floats:
    return lapack.dtrtrs(factor, r, lower=True, trans=transposed)[0] if r.size else r


def _back(factor: Floats, r: Floats) -> Floats:
    return _forward(factor, r, transposed=True)
