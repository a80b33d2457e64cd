"""The rows that have weight, as vectors in feature space, and the way back to the user's terms."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from qpsvm.common.arrays import ROUNDOFF, Floats, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.problems.answers import Answer, Skipped
from qpsvm.problems.problem import Problem


class Features:
    """What every formulation is made of. Each change made here moves the intercept only."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rows, self.n = problem, problem.rows.copy(), len(problem.rows)
        self.y, self.C = problem.y[self.rows], problem.upper[self.rows]
        self._means = np.zeros(self.n)  # what centring took off each column of the Gram matrix

    @cached_property
    def K(self) -> Floats:
        """The Gram matrix, doubly centred if it is semidefinite only where y'alpha = 0."""
        K = self.problem.gram.block(self.rows)
        if self.problem.convexity != "known" and not _is_semidefinite(K):
            self._means = K.mean(axis=0)
            K -= self._means + self._means[:, None] - self._means.mean()
        return K

    @cached_property
    def X(self) -> Matrix:
        """Features whose inner products are K: the data itself, or a pivoted Cholesky factor."""
        if self.problem.linear:
            return self.problem.centred.X[self.rows]
        triangle, pivots, rank, _ = lapack.dpstrf(self.K, lower=True)
        return np.tril(triangle[:, :rank])[np.argsort(pivots)] if rank else np.zeros((self.n, 1))

    @cached_property
    def V(self) -> Matrix:
        """The rows y_i x_i, so that w = V'alpha."""
        if isinstance(self.X, np.ndarray):
            return self.y[:, None] * self.X
        return sparse.csr_array(sparse.diags_array(self.y) @ self.X)

    def answer(self, alpha: Any, b: Any, w: Any = None) -> Answer:
        """Numbers found here, any of them perhaps None, in the user's coordinates and rows."""
        problem, every = self.problem, None
        if alpha is not None:
            every = np.zeros(problem.n)
            every[self.rows] = alpha
        if b is None or alpha is None:
            return Answer(every)
        with np.errstate(all="ignore"):  # a failed solver's numbers may be anything
            if not problem.linear:
                return Answer(every, float(b - self._means @ (alpha * self.y)))
            w = self.V.T @ alpha if w is None else np.array(w)
        if not np.abs(np.append(w, b)).max() < 1e150:
            return Answer(every)
        w = problem.centred.outer(w)
        return Answer(every, problem.centred.to_user(w, float(b)), w)

    def numbers(self, start: Answer) -> tuple[Floats, float]:
        """The alpha and b here of an answer in the user's terms."""
        assert start.alpha is not None
        alpha, b = start.alpha[self.rows], start.b or 0.0
        if start.w is not None:
            return alpha, self.problem.centred.to_centred(start.w, b)
        return alpha, b + self._means @ (alpha * self.y)


def _is_semidefinite(K: Floats) -> bool:
    trial = K.copy()
    trial[np.diag_indices_from(K)] += 32 * len(K) * ROUNDOFF * np.abs(K.diagonal()).max()
    return bool(lapack.dpotrf(trial.T, overwrite_a=True, clean=False)[1] == 0)


def check_size(problem: Problem, limit: float, copies: float, needs_gram: bool = False) -> None:
    """Skip a problem if that many copies of its matrices would take more than `limit` bytes."""
    n, d = len(problem.rows), (problem.centred if problem.linear else problem).X.shape[1]
    if needs_gram or not problem.linear:
        entries, what = n * n, f"a dense {n:,} x {n:,} Gram matrix"
    else:
        entries, what = problem.X.size + min(n, d) ** 2 + 8 * (n + d), f"{n:,} x {d:,} data"
    if 8 * copies * entries > limit:
        raise Skipped(
            f"Too large: with {what} it needs about {8 * copies * entries / 2**20:,.0f} MiB of "
            f"memory, and the limit is {limit / 2**20:,.6g} MiB. Use the backend "
            f"{'auto' if problem.linear else 'smo'}, or raise memory_limit."
        )
