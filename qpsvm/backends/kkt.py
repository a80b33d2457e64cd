"""The Newton system of an interior-point method, solved by way of the QP's structure.

    P dx + A'dy + G'dz = rx,    A dx = ry,    G dx - dz / D = rz,    for a diagonal D > 0

Both structures reduce it to one system, for a diagonal e > 0:

    w - V'x = rw,    E'x = rt,    Vw + Et + ex = r

That takes a Cholesky factorisation of the order of the data's rows or of its columns. E has at most
two columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from qpsvm.common.arrays import ROUNDOFF, Floats, Matrix, dense
from qpsvm.formulations.forms import Box, Factored, Penalised, Posed
from qpsvm.problems.qp import Iterate

Step = Callable[[Floats, Floats, Floats], Iterate]  # (rx, rz, ry) to (dx, dz, dy)
Reduced = Callable[[Floats, Floats, Floats], tuple[Floats, Floats, Floats]]  # to (w, t, x)
WithoutT = Callable[[Floats, Floats], tuple[Floats, Floats]]  # (rw, r) to (w, x)

STIFF = 1e4  # |V_i|^2 / e_i, past which a row is stiff
SPARE = 32  # stiff rows allowed for beyond twice the columns, for duplicates


def factoriser(qp: Posed) -> Callable[[Floats], Step]:
    """A function that factorises the system for a given D."""
    return _penalised(qp, qp.structure) if isinstance(qp.structure, Penalised) else _box(qp)


def _box(qp: Posed) -> Callable[[Floats], Step]:
    assert isinstance(qp.structure, Box)
    n, H, G = len(qp.q), qp.hessian, qp.G.tocsr()
    transposed = G.T.tocsr()
    Q, ridge = (H.K, H.ridge) if isinstance(H, Factored) else (H, 0.0)
    V = H.V if Q is None else np.empty((n, 0))
    reduce = _reducer(V, qp.A.toarray().T, qp.structure.paired, Q)

    def factorise(D: Floats) -> Step:
        solve = reduce(D.reshape(-1, n).sum(axis=0) + ridge)

        def step(rx: Floats, rz: Floats, ry: Floats) -> Iterate:
            _, dy, dx = solve(np.zeros(V.shape[1]), ry, rx + transposed @ (D * rz))
            return Iterate(dx, D * (G @ dx - rz), dy)

        return step

    return factorise


def _penalised(qp: Posed, structure: Penalised) -> Callable[[Floats], Step]:
    (n, d), k = structure.V.shape, structure.E.shape[1]
    reduce = _reducer(structure.V, structure.E, structure.paired)
    curvature, bounded = qp.P.diagonal()[d + k :], len(qp.h) > n

    def factorise(D: Floats) -> Step:
        resistance = D[n:] if bounded else curvature  # of the slacks, if there are any
        solve = reduce(1 / D[:n] + (1 / resistance if len(resistance) else 0))

        def step(rx: Floats, rz: Floats, ry: Floats) -> Iterate:
            rw, rt, rs = rx[:d], rx[d : d + k], rx[d + k :]
            if len(rs) == 0:
                w, t, dz = solve(rw, -rt, -rz)
                return Iterate(np.append(w, t), dz, ry)
            floor = rz[n:] if bounded else 0
            w, t, dz = solve(rw, -rt, floor - rz[:n] - rs / resistance)
            dx = np.concatenate([w, t, (rs + dz) / resistance - floor])
            return Iterate(dx, np.append(dz, -rs - dz) if bounded else dz, ry)

        return step

    return factorise


def _reducer(
    V: Matrix, E: Floats, paired: bool, Q: Floats | None = None
) -> Callable[[Floats], Reduced]:
    """Solve with t = 0, then add the multiples of the solutions for r = E that make E'x = rt."""
    V = V[: len(E) // 2] if paired else V
    n, d = V.shape
    if Q is None and 2 * d < n:
        eliminate = _by_columns(V)
    else:
        eliminate = _by_rows(V, dense(V @ V.T) if Q is None else Q)

    def reduce(e: Floats) -> Reduced:
        without_t = _in_pairs(eliminate, e[:n], e[n:]) if paired else eliminate(e)
        w_along, x_along = np.empty((E.shape[1], d)), np.empty(E.T.shape)
        for j, column in enumerate(E.T):
            w_along[j], x_along[j] = without_t(np.zeros(d), column)
        inverse = np.linalg.inv(x_along @ E)

        def solve(rw: Floats, rt: Floats, r: Floats) -> tuple[Floats, Floats, Floats]:
            w, x = without_t(rw, r)
            t = (x @ E - rt) @ inverse
            return w - t @ w_along, t, x - t @ x_along

        return solve

    return reduce


def _in_pairs(eliminate: Callable[[Floats], WithoutT], e1: Floats, e2: Floats) -> WithoutT:
    """For V over -V, solve for the difference of the two halves of x, in half the order."""
    both = e1 + e2
    for_difference = eliminate(e1 * (e2 / both))

    def solve(rw: Floats, r: Floats) -> tuple[Floats, Floats]:
        r1, r2 = r.reshape(2, -1)
        w, c = for_difference(rw, (e2 * r1 - e1 * r2) / both)
        return w, np.append((r1 + r2 + e2 * c) / both, (r1 + r2 - e1 * c) / both)

    return solve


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
