"""The two forms in which a solver is handed a problem: matrices, or a cvxpy problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Matrix, dense
from qpsvm.common.caching import cached_property
from qpsvm.problems.answers import Answer

if TYPE_CHECKING:
    import cvxpy


class Iterate(NamedTuple):
    """A QP's variables x, with the multipliers z >= 0 of Gx <= h and y of Ax = b."""

    x: Floats
    z: Floats
    y: Floats


@dataclass(frozen=True)
class Factored:
    """The matrix VKV' + diag(ridge), left unmultiplied. Without a K, it is VV' + diag(ridge)."""

    V: Matrix
    ridge: Floats
    K: Floats | None = None

    def middle(self, u: Any) -> Any:
        return u if self.K is None else self.K @ u

    def __matmul__(self, x: Floats) -> Floats:
        return self.V @ self.middle(self.V.T @ x) + self.ridge * x

    def multiplied(self) -> Floats:
        P = dense(self.V @ self.middle(self.V.T))
        P[np.diag_indices_from(P)] += self.ridge
        return P


@dataclass(frozen=True)
class Box:
    """Gx <= h is [-I; I] x <= [0; upper] on the first variables, or only its upper half.

    If they are `paired`, the Hessian is `Factored`, and its V is some matrix over minus itself.
    """

    upper: Floats
    paired: bool


@dataclass(frozen=True)
class Penalised:
    """x = (w, t, s), P is the identity on w, and Gx is -(Vw + Et + s). s may be empty.

    Either P is diagonal on s, or Gx goes on with -s. A `paired` V is some matrix over minus itself.
    """

    V: Matrix
    E: Floats
    paired: bool = False


@dataclass(frozen=True, eq=False)
class QP:
    """Minimise 1/2 x'Px + q'x subject to Gx <= h and Ax = b.

    Sparse matrices are `csc_matrix`. With no equality, A has no rows. `recover(x, z, y)` maps a
    solver's output to the SVM's (w, b, alpha), and `locate` maps those to a starting point.
    """

    hessian: Any  # P, or its Factored form
    q: Floats
    G: sparse.csc_matrix
    h: Floats
    A: sparse.csc_matrix
    b: Floats
    structure: Box | Penalised
    recover: Callable[[Floats, Floats, Floats], Answer]
    locate: Callable[[Answer], Iterate]

    @cached_property
    def P(self) -> Any:
        return self.hessian.multiplied() if isinstance(self.hessian, Factored) else self.hessian

    def lifted(self) -> "QP":
        """The same QP over (x, u) with u = V'x, if P is factored and that takes fewer numbers."""
        H = self.hessian
        if not isinstance(H, Factored) or 2 * H.V.size > len(self.q) ** 2:
            return self
        V, d = H.V, H.V.shape[1]

        def locate(start: Answer) -> Iterate:
            x, z, y = self.locate(start)
            return Iterate(np.append(x, V.T @ x), z, np.append(y, H.middle(V.T @ x)))

        return replace(
            self,
            hessian=blocks([diagonal(H.ridge), None], [None, H.middle(diagonal(np.ones(d)))]),
            q=np.append(self.q, np.zeros(d)),
            G=blocks([self.G, zeros(len(self.h), d)]),
            A=blocks([self.A, zeros(len(self.b), d)], [V.T, diagonal(-np.ones(d))]),
            b=np.append(self.b, np.zeros(d)),
            locate=locate,
        )


class CvxpyForm(NamedTuple):
    """A cvxpy problem, and the function that reads (w, b, alpha) from it once it is solved."""

    posed: "cvxpy.Problem"
    recover: Callable[[], Answer]


def blocks(*rows: list[Any]) -> sparse.csc_matrix:
    parts = [[None if part is None else sparse.coo_matrix(part) for part in row] for row in rows]
    return sparse.bmat(parts, format="csc")


def diagonal(values: Floats) -> sparse.csc_matrix:
    return sparse.diags(values, format="csc")


def zeros(rows: int, columns: int) -> sparse.csc_matrix:
    return sparse.csc_matrix((rows, columns))
