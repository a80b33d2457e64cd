"""The two forms in which a solver is handed a problem: matrices, or a cvxpy problem."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Indices, Matrix, dense
from qpsvm.common.caching import cached_property
from qpsvm.formulations.printing import Legend, Names, as_html, as_text
from qpsvm.problems.answers import Answer
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP, Iterate

if TYPE_CHECKING:
    import cvxpy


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


@dataclass(frozen=True, eq=False, repr=False)
class Posed(QP):
    """A QP that stands for another problem, with the maps between their answers.

    Sparse matrices are `csc_matrix`, and h is finite. `recover(x, z, y)` maps a solver's output to
    an SVM's (w, b, alpha), and `locate` maps those to a starting point. It prints as its matrices.
    """

    hessian: Any  # P, or its Factored form
    q: Floats
    G: sparse.csc_matrix
    h: Floats
    A: sparse.csc_matrix
    b: Floats
    variables: Mapping[str, slice]
    legend: Legend
    structure: Box | Penalised | None
    to_answer: Callable[[Floats, Floats, Floats], Answer]
    locate: Callable[[Answer], Iterate]
    unit: float  # see `unit_of`
    may_vanish: bool = False  # whether the optimum might be 0, which no relative tolerance reaches

    @cached_property
    def P(self) -> Any:
        return self.hessian.multiplied() if isinstance(self.hessian, Factored) else self.hessian

    def part_of_P(self, places: Indices) -> Matrix:
        """These rows and columns of P, without making the rest."""
        H = vars(self).get("P", self.hessian)
        if isinstance(H, Factored):
            return replace(H, V=H.V[places], ridge=H.ridge[places]).multiplied()
        return H[np.ix_(places, places)]

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)

    def recover(self, x: Any, z: Any, y: Any) -> Answer:
        return self.to_answer(x, z, y)

    def lifted(self) -> "Posed":
        """The same QP over (x, u) with u = V'x, if P is factored and that takes fewer numbers."""
        H = self.hessian
        if not isinstance(H, Factored) or 2 * H.V.size > len(self.q) ** 2:
            return self
        V, d = H.V, H.V.shape[1]
        (x, G, A), u = self.legend, range(d)
        return replace(
            self,
            hessian=blocks([diagonal(H.ridge), None], [None, H.middle(diagonal(np.ones(d)))]),
            q=np.append(self.q, np.zeros(d)),
            G=blocks([self.G, zeros(len(self.h), d)]),
            A=blocks([self.A, zeros(len(self.b), d)], [V.T, diagonal(-np.ones(d))]),
            b=np.append(self.b, np.zeros(d)),
            legend=Legend([*x, Names("u[{}]", u)], G, [*A, Names("sum for u[{}]", u)]),
            locate=partial(_locate_lifted, self.locate, H),
        )


def _locate_lifted(locate: Callable[[Answer], Iterate], H: Factored, start: Answer) -> Iterate:
    x, z, y = locate(start)
    return Iterate(np.append(x, H.V.T @ x), z, np.append(y, H.middle(H.V.T @ x)))


class CvxpyForm(NamedTuple):
    """A cvxpy problem, and the function that reads (w, b, alpha) from it once it is solved."""

    posed: "cvxpy.Problem"
    recover: Callable[[], Answer]

    def __repr__(self) -> str:
        return str(self.posed)


def unit_of(problem: Problem | QP) -> float:
    """How far below 1 a problem's numbers are, where most solvers' tolerances turn absolute."""
    if isinstance(problem, Posed):
        return problem.unit
    if isinstance(problem, Problem):
        sizes = [problem.terms.spread, problem.terms.total, problem.terms.budget]
    else:
        limits = np.abs(np.r_[problem.h[np.isfinite(problem.h)], problem.b])
        cost = max(abs(problem.P).max(), np.abs(problem.q).max())
        sizes = [math.sqrt(cost), limits.max(initial=0)]
    return float(min(size for size in (1.0, *sizes) if size))


def is_full(M: Any) -> bool:
    """Whether dense arithmetic would be the faster for this matrix."""
    filled = np.count_nonzero(M) if isinstance(M, np.ndarray) else M.nnz
    return bool(4 * filled > M.shape[0] * M.shape[1])


def stored(M: Any, full: bool) -> Any:
    """M as an array, or as CSC with sorted indices, without which some libraries misread it."""
    return np.ascontiguousarray(dense(M)) if full else sparse.csc_matrix(M).sorted_indices()


def blocks(*rows: list[Any]) -> sparse.csc_matrix:
    parts = [[None if part is None else sparse.coo_matrix(part) for part in row] for row in rows]
    return sparse.bmat(parts, format="csc")


def diagonal(values: Floats) -> sparse.csc_matrix:
    return sparse.diags(values, format="csc")


def zeros(rows: int, columns: int) -> sparse.csc_matrix:
    return sparse.csc_matrix((rows, columns))
