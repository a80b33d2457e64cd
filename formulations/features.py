"""A problem in the textbook's letters, and the way back to the user's terms."""

import math
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from qpsvm.common.arrays import Floats, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.common.messages import argument
from qpsvm.formulations.printing import Names
from qpsvm.kernels.centring import FAR
from qpsvm.kernels.convexity import ROUNDING, is_semidefinite
from qpsvm.problems.answers import Answer, Skipped
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP

if TYPE_CHECKING:
    import cvxpy


class Features:
    """What every formulation is made of. Each change made here moves the intercept only.

    Each of the n margins, y_i f(x_i) + epsilon, should reach t_i, and costs C_i a unit where it
    falls short. A row with weight has one margin. If they are `paired`, as in a regression, it has
    two: those with y = +1 come first, and then those with y = -1.

    A fixed epsilon is part of t, and a penalised intercept is the weight of a constant feature.
    The offsets beta are those of b and epsilon that are free. They add E beta to the margins, and
    e'beta to the objective. In C-SVC, t = 1, beta = b, E = y and e = 0.
    """

    def __init__(self, problem: Problem) -> None:
        terms = self.terms = problem.terms
        self.problem, self.rows, self.paired = problem, problem.rows.copy(), terms.two_sided
        self.y, self.C = terms.sides.signs.copy(), terms.sides.prices.copy()
        self.n, target = len(self.y), terms.target[terms.sides.rows]
        far = terms.balanced and np.abs(target).min() > FAR * terms.spread
        self.level = float(np.median(target)) if far else 0.0  # what is taken off the targets
        self.t = self.y * (target - self.level) - terms.epsilon
        self.constant = 0.0 if terms.free_intercept else math.sqrt(terms.looseness)
        # A paired problem needs no bound on epsilon: a negative one is never better than 0.
        free = np.array([terms.free_intercept, terms.budget is not None])
        self._offset_names = list(compress(("b", "epsilon"), free))
        self.E = np.column_stack([self.y, np.ones(self.n)])[:, free]
        self.e = np.array([terms.total, terms.budget or 0.0])[free]
        self._means = np.zeros(len(self.rows))  # what centring took off each column of K

    @cached_property
    def K(self) -> Floats:
        """The rows' Gram matrix, doubly centred if it is semidefinite only where y'alpha = 0."""
        K = self.problem.gram.block(self.rows)
        doubtful = self.problem.convexity != "known" and self.terms.balanced
        if doubtful and not is_semidefinite(K, ROUNDING, balanced=False):
            self._means = K.mean(axis=0)
            K -= self._means + self._means[:, None] - self._means.mean()
        return K

    @cached_property
    def X(self) -> Matrix:
        """Features whose inner products are K: the data itself, or a pivoted Cholesky factor."""
        if self.problem.linear:
            return self.problem.centred.X[self.rows]
        triangle, pivots, rank, _ = lapack.dpstrf(self.K, lower=True)
        if not rank:
            return np.zeros((len(self.rows), 1))
        return np.tril(triangle[:, :rank])[np.argsort(pivots)]

    @cached_property
    def S(self) -> Matrix:
        """The matrix that gives each margin its row, times y_i. The rows' c is S'alpha."""
        places = np.arange(self.n + 1)
        return sparse.csr_array((self.y, places[:-1] % len(self.rows), places))

    @cached_property
    def V(self) -> Matrix:
        """The rows y_i x_i, with the constant feature if there is one, so that w = V'alpha."""
        V, last = self.S @ self.X, self.constant * self.y[:, None]
        if not self.constant:
            return V
        if isinstance(V, np.ndarray):
            return np.hstack([V, last])
        return sparse.csr_array(sparse.hstack([V, sparse.csr_array(last)]))

    @property
    def may_vanish(self) -> bool:
        return self.terms.homogeneous or self.paired

    def primal_variables(self) -> dict[str, slice]:
        """Where w and the offsets are in x. A penalised b is there over `intercept_scaling`."""
        names = ["b"] * bool(self.constant) + self._offset_names
        d = self.X.shape[1]
        return {"w": slice(d)} | {name: slice(j, j + 1) for j, name in enumerate(names, d)}

    def primal_names(self) -> list[Names]:
        """The names of w and the offsets. A weight goes by its column's name or number."""
        problem, labels = self.problem, range(self.X.shape[1])
        used = problem.centred.used if problem.linear else None
        named = problem.columns if problem.linear else None
        if used is not None:
            named = tuple(named[j] for j in used) if named else tuple(used)
        penalised = ["b" if self.constant == 1 else f"b/{self.constant:g}"] * bool(self.constant)
        return [Names("w[{}]", named or labels), *map(Names, penalised + self._offset_names)]

    def margin_names(self, pattern: str) -> list[Names]:
        """A name for each margin, by its row. A regression's second margin has a star."""
        return [Names(pattern.replace("*", s), self.rows) for s in ("", "*")[: 1 + self.paired]]

    def sum_names(self) -> list[Names]:
        """The names of the rows of E'alpha = e."""
        return [Names(f"sum for {name}") for name in self._offset_names]

    def cvxpy_offsets(self) -> tuple[Any, "cvxpy.Expression", "cvxpy.Expression"]:
        """beta, E beta and e'beta. Where there are no offsets, beta is a constant 0."""
        import cvxpy as cp

        if not len(self.e):
            return (cp.Constant(0.0),) * 3
        beta = cp.hstack([cp.Variable(name=name) for name in self._offset_names])
        return beta, self.E @ beta, self.e @ beta

    def primal_answer(self, margins: Any, beta: Any, w: Any) -> Answer:
        """The answer in a solved cvxpy problem's constraint and variables."""
        return self.answer(margins.dual_value, beta.value, w.value)

    def answer(self, alpha: Any, beta: Any, w: Any = None) -> Answer:
        """Numbers found here, any of them perhaps None, in the user's coordinates and rows."""
        problem, terms = self.problem, self.terms
        if alpha is None:
            return Answer(None)
        with np.errstate(all="ignore"):  # a failed solver's numbers may be anything
            c = terms.on_rows(self.y * alpha)
            every = c * terms.signs + 0.0  # adding clears -0.0
            if beta is None:
                return Answer(every)
            if problem.linear:
                w = self.V.T @ alpha if w is None else np.array(w)
            if terms.free_intercept:
                b = np.ravel(beta)[0] + self.level - self._means @ c[self.rows]
            elif self.constant and w is not None:
                w, b = w[:-1], self.constant * w[-1]
            else:
                b = terms.looseness * c.sum()
        if not problem.linear:
            return Answer(every, float(b))
        if not np.abs(np.append(w, b)).max() < 1e150:
            return Answer(every)
        w = problem.centred.outer(w)
        return Answer(every, problem.centred.to_user(w, float(b)), w)

    def numbers(self, start: Answer) -> tuple[Floats, float]:
        """The alpha and b here of an answer in the user's terms."""
        assert start.alpha is not None
        c, b = start.alpha * self.terms.signs, start.b or 0.0
        if start.w is not None:
            b = self.problem.centred.to_centred(start.w, b)
        return self.terms.on_sides(c), b - self.level + self._means @ c[self.rows]

    def offsets(self, b: float, Vw: Floats) -> Floats:
        """beta for this b, with the epsilon that leaves the budget's worth of margins short."""
        beta = np.array([b] if self.terms.free_intercept else [])
        if self.terms.budget is None:
            return beta
        short = self.t - Vw - self.E[:, :-1] @ beta
        order = np.argsort(-short)
        place = np.cumsum(self.C[order])[:-1].searchsorted(self.terms.budget)
        return np.append(beta, short[order[place]])


def check_size(
    problem: Problem | QP, limit: float, copies: float, needs_gram: bool = False, advice: str = ""
) -> None:
    """Skip a problem if that many copies of its matrices would take more than `limit` bytes.

    `needs_gram` counts an SVM's Gram matrix even under the linear kernel, and a QP's zeros.
    `advice` leads up to the name of the limit, where another backend would be no help.
    """
    if isinstance(problem, QP):
        n, rows, advice = len(problem.q), len(problem.h) + len(problem.b), "To go on, raise "
        entries = n * (n + rows) if needs_gram else problem.P.size + problem.G.size + problem.A.size
        what = f"{entries:,} numbers in its matrices"
    else:
        entries, what = _entries(problem, needs_gram)
        advice = advice or f"Use the backend {'auto' if problem.linear else 'smo'}, or raise "
    if 8 * copies * entries > limit:
        raise Skipped(
            f"Too large: with {what} it needs about {8 * copies * entries / 2**20:,.0f} MiB of "
            f"memory, and the limit is {limit / 2**20:,.6g} MiB. {advice}"
            + argument("memory_limit")
            + "."
        )


def _entries(problem: Problem, needs_gram: bool) -> tuple[int, str]:
    n, d = len(problem.rows), (problem.centred if problem.linear else problem).X.shape[1]
    sides = 1 + problem.terms.two_sided
    if needs_gram or not problem.linear:
        return sides * n * n * (sides if needs_gram else 1), f"a dense {n:,} x {n:,} Gram matrix"
    return sides * (problem.X.size + 8 * n) + min(n, d) ** 2 + 8 * d, f"{n:,} x {d:,} data"
