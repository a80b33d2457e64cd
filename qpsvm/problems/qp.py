"""Any convex quadratic program, checked and ready for a solver."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Frozen
from qpsvm.problems.answers import Answer
from qpsvm.problems.curvature import checked_hessian


class Iterate(NamedTuple):
    """A QP's variables x, with the multipliers z >= 0 of Gx <= h and y of Ax = b."""

    x: Floats
    z: Floats
    y: Floats


@dataclass(frozen=True)
class QPAnswer(Answer):
    """A solver's numbers for a QP. With the claim `infeasible`, x or (z, y) is its ray."""

    x: Any = None
    z: Any = None
    y: Any = None


class QP(Frozen):
    """Minimise 1/2 x'Px + q'x + constant subject to Gx <= h and Ax = b.

    Parameters
    ----------
    P : array or sparse matrix of shape (n, n), or None for a linear program
        Symmetric, with both triangles, and positive semidefinite.
    q : array of shape (n,)
    G, h, A, b : optional
        Dense or sparse. An entry of h may be `inf`.

    Attributes
    ----------
    P : a dense array if it was given as one, else a `csc_matrix`
    G, A : `csc_matrix`, without rows if there are no such constraints
    variables : the slice of x that goes by each name, in an SVM's matrices

    Everything is copied. Leave the arrays alone: `with_constraints` makes another QP.
    """

    P: Any
    q: Floats
    G: sparse.csc_matrix
    h: Floats
    A: sparse.csc_matrix
    b: Floats
    constant: float = 0.0
    variables: Mapping[str, slice]

    def __init__(
        self,
        P: Any,
        q: Any,
        G: Any = None,
        h: Any = None,
        A: Any = None,
        b: Any = None,
        constant: float = 0.0,
    ) -> None:
        if q is None or not (n := np.size(q)):
            raise ValueError("q must have an entry for each variable, and there must be one.")
        q = inputs.vector(q, n, "q", "variable").copy()
        G, h = _constraints(G, h, n, "G", "h")
        A, b = _constraints(A, b, n, "A", "b")
        constant = inputs.within(constant, "constant", "(", -math.inf, math.inf, ")")
        P = sparse.csc_matrix((n, n)) if P is None else _matrix(P, n, "P")
        if P.shape[0] != n:
            raise ValueError(f"q has length {n}, so P must be {n} x {n}, not {P.shape}.")
        parts = {"q": q, "G": G, "h": h, "A": A, "b": b, "constant": constant, "variables": {}}
        self.__setstate__({"P": checked_hessian(P), **parts})

    def changed(self, **parts: Any) -> "QP":
        """A general QP with some parts replaced, and nothing checked."""
        names = ("P", "q", "G", "h", "A", "b", "constant", "variables")
        other = QP.__new__(QP)
        other.__setstate__({name: getattr(self, name) for name in names} | parts)
        return other

    def with_constraints(self, G: Any = None, h: Any = None, A: Any = None, b: Any = None) -> "QP":
        """This QP with more rows Gx <= h and Ax = b, which come after its own."""
        G, h = _constraints(G, h, len(self.q), "G", "h")
        A, b = _constraints(A, b, len(self.q), "A", "b")
        G, A = (sparse.vstack(both, format="csc") for both in ([self.G, G], [self.A, A]))
        return self.changed(G=G, h=np.r_[self.h, h], A=A, b=np.r_[self.b, b])

    def with_bounds(self, which: Any = slice(None), lower: Any = None, upper: Any = None) -> "QP":
        """This QP with lower <= x[which] <= upper. `which` may be a name from `variables`."""
        if isinstance(which, str):
            which = self.variables[inputs.choice(which, self.variables, "variable")]
        try:
            places = np.atleast_1d(np.arange(len(self.q))[which])
        except IndexError as error:
            raise ValueError(f"Cannot choose {which!r} of the variables: {error}.") from error
        rows, qp = sparse.identity(len(self.q), format="csr")[places], self
        for sign, name, limit in (-1, "lower", lower), (1, "upper", upper):
            if limit is not None:
                each = np.full(len(places), limit) if np.ndim(limit) == 0 else limit
                h = sign * inputs.vector(each, len(places), name, "variable", finite=False) + 0.0
                qp = qp.with_constraints(sign * rows, h)
        return qp

    def recover(self, x: Any, z: Any, y: Any) -> Answer:
        """What a backend yields for these numbers."""
        return QPAnswer(None, x=x, z=z, y=y)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)  # the arrays stay writable, as some libraries insist

    @property
    def summary(self) -> str:
        return f"{len(self.q):,} variables, {len(self.h):,} rows in G and {len(self.b):,} in A"

    def __repr__(self) -> str:
        return f"QP({self.summary})"


def _matrix(M: Any, n: int, name: str) -> Any:
    M = M if sparse.issparse(M) or np.ndim(M) > 1 else np.atleast_2d(M)
    if len(shape := np.shape(M)) != 2 or shape[1] != n:
        raise ValueError(f"q has length {n}, so {name} needs {n} columns; its shape is {shape}.")
    return inputs.matrix(M, name)


def _constraints(
    M: Any, limits: Any, n: int, name: str, side: str
) -> tuple[sparse.csc_matrix, Floats]:
    absent = [part is None or 0 in np.shape(part) for part in (M, limits)]
    if all(absent):
        return sparse.csc_matrix((0, n)), np.empty(0)
    if any(absent):
        raise ValueError(f"{name} and {side} go together, but only one of them is given.")
    M = sparse.csc_matrix(_matrix(M, n, name))
    limits = inputs.vector(limits, M.shape[0], side, f"row of {name}", finite=False).copy()
    unlimited = (limits == math.inf) & (side == "h")
    for row in np.flatnonzero(~np.isfinite(limits) & ~unlimited)[:1]:
        raise ValueError(f"{side} has {limits[row]} at row {row}, which no x can meet.")
    return M, limits


def from_ranges(P: Any, q: Any, M: Any, lower: Any, upper: Any, constant: float) -> QP:
    """The QP with lower <= Mx <= upper. G holds the finite upper limits, and then the lower."""
    M = sparse.csr_matrix(M, dtype=np.float64)
    lower = inputs.vector(lower, M.shape[0], "l", "row of A", finite=False)
    upper = inputs.vector(upper, M.shape[0], "u", "row of A", finite=False)
    equal = lower == upper
    below, above = ~equal & (upper != math.inf), ~equal & (lower != -math.inf)
    G, h = sparse.vstack([M[below], -M[above]]), np.r_[upper[below], 0.0 - lower[above]]
    return QP(P, q, G, h, M[equal], upper[equal], constant)
