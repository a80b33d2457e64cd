"""The evidence that a QP has no solution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Frozen
from qpsvm.problems.qp import QP, Iterate

EXACT = 1e-13  # each of a ray's equations must cancel to this share of its terms
CLEAR = 1e-10  # and its inequality must hold by this share
ROUNDS = 12
SEARCH = {"atol": 1e-15, "btol": 1e-15, "conlim": 0, "maxiter": 1000}  # conlim 0 is no limit


@dataclass(frozen=True, eq=False)
class Ray(Frozen):
    """Either (z, y) or x, whose equations hold to 13 digits.

    z >= 0 with G'z + A'y = 0 and h'z + b'y < 0 shows that no point is feasible. x with Px = 0,
    Ax = 0, Gx <= 0 and q'x < 0 shows that the dual is infeasible.
    """

    x: Floats | None = None
    z: Floats | None = None
    y: Floats | None = None

    @property
    def unbounded(self) -> bool:
        return self.x is not None

    def __str__(self) -> str:
        if self.unbounded:
            return (
                "The dual is infeasible: the objective is unbounded below along a checked ray, "
                "from any feasible point that there may be."
            )
        return "No point is feasible: a checked combination of the constraints is a contradiction."


def find_ray(qp: QP, point: Iterate) -> Ray | None:
    """The ray that a solver's multipliers or variables are, but for its inaccuracy."""
    n, m, limited = len(qp.q), len(qp.h), np.isfinite(qp.h)
    guess = np.r_[np.where(limited, point.z, 0), point.y]
    limits, signed = np.r_[np.where(limited, qp.h, 0), qp.b], np.arange(len(guess)) < m
    if (ray := _sharpened(sparse.vstack([qp.G, qp.A]).T, limits, guess, signed)) is not None:
        return Ray(z=ray[:m], y=ray[m:])
    G = qp.G[limited]
    m = G.shape[0]  # a slack for each row makes it an equation
    level = sparse.vstack([sparse.csc_matrix(qp.P), qp.A])
    M = sparse.block_array(
        [[level, sparse.csc_matrix((level.shape[0], m))], [G, sparse.identity(m)]]
    )
    guess, signed = np.r_[point.x, -(G @ point.x)], np.arange(n + m) >= n
    ray = _sharpened(M, np.r_[qp.q, np.zeros(m)], guess, signed)
    return None if ray is None else Ray(x=ray[:n])


def _sharpened(M: Any, cost: Floats, v: Floats, signed: Any) -> Floats | None:
    """A vector near v with Mv = 0 and cost'v < 0, which is not negative where it is `signed`."""
    from scipy.sparse.linalg import lsmr

    v, sizes = np.where(signed, np.maximum(v, 0), v), abs(M)
    if not (np.isfinite(v).all() and v.any()):
        return None
    v = v / np.abs(v).max()
    for _ in range(ROUNDS):
        if not cost @ v < -CLEAR * (np.abs(cost) @ np.abs(v)):
            return None
        terms, residual = sizes @ np.abs(v), M @ v
        if (np.abs(residual) <= EXACT * terms).all():
            return v / np.abs(v).max()
        # The least change that solves the equations, relative to each entry. One that it all but
        # removes was the solver's noise.
        weights = 1 / np.where(terms > 1e-300, terms, 1)
        relative = sparse.diags(weights) @ M @ sparse.diags(v)
        left = 1 - lsmr(relative, weights * residual, **SEARCH)[0]
        v = np.where(np.where(signed, left, np.abs(left)) > 1e-6, v * left, 0)
    return None
