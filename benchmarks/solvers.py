"""qpsvm and its peers on one problem: each one's time, and the true gap of its answer."""

import math
import warnings
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import LinearSVC

import qpsvm
from benchmarks.page import cell
from benchmarks.suite import speed_up
from benchmarks.timing import timed

WRONG = 0.05  # the relative gap above which a peer's time does not count
PACKAGES = {"SVC": "sklearn", "oneDAL": "sklearnex", "PIQP": "piqp", "LIBLINEAR": "sklearn"}
DENSE_ABOVE = {"SVC": 0.08, "oneDAL": 0.15, "LIBLINEAR": 0.75}  # the share of non-zero entries


@dataclass(frozen=True)
class Entry:
    seconds: float
    gap: float
    fault: str = ""  # why the time does not count

    def __str__(self) -> str:
        return f"{cell(self.seconds)} ({self.gap:.0e}{self.fault and f', {self.fault}'})"

    def against(self, peers: list["Entry"]) -> float | None:
        """The speed-up over the fastest peer that is right. An unverified answer scores 0."""
        right = [peer.seconds for peer in peers if not peer.fault]
        return 0.0 if self.fault else speed_up(self.seconds, right)


def missing() -> list[str]:
    return [peer for peer, package in PACKAGES.items() if not find_spec(package)]


def installed(*peers: str) -> list[str]:
    return [peer for peer in peers if peer not in missing()]


def ours(X: Any, y: Any, backend: str = "auto", **settings: Any) -> tuple[Entry, Any]:
    """The entry and the solution."""
    seconds, solution = timed(lambda: qpsvm.solve(qpsvm.Problem(X, y, **settings), backend=backend))
    return Entry(seconds, gap_of(solution), fault_of(solution)), solution


def gap_of(solution: Any) -> float:
    return solution.certificate.relative_gap if solution.certificate else math.inf


def fault_of(solution: Any) -> str:
    return "" if solution.status is qpsvm.Status.optimal else str(solution.status)


def theirs(peer: str, X: Any, solution: Any) -> Entry:
    """A peer's entry for the problem that `solution` solves."""
    problem = solution.problem
    if peer == "PIQP":
        return judged(problem, *_piqp(X, problem))
    if problem.kernel.name != "precomputed":
        X = suited(peer, X, problem.kernel.name)
    if peer == "LIBLINEAR":  # it gives no multipliers, so the lower bound is ours
        seconds, w, b = _liblinear(X, problem)
        return judged(problem, seconds, solution.alpha, b, w)
    return judged(problem, *_libsvm(peer, X, problem))


def judged(problem: Any, seconds: float, *answer: Any) -> Entry:
    gap = qpsvm.verify(problem, *answer).relative_gap
    return Entry(seconds, gap, "" if gap <= WRONG else "wrong")


def suited(peer: str, X: Any, kernel: str) -> Any:
    """X as dense or as sparse, whichever is faster for the peer and right."""
    rows = sparse.csr_matrix(X)  # this also narrows the indices to 32 bits, as the peers need
    # With empty sparse rows, oneDAL's RBF model is far from the optimum.
    unsafe = peer == "oneDAL" and kernel == "rbf" and not np.diff(rows.indptr).all()
    return rows.toarray() if unsafe or rows.nnz > DENSE_ABOVE[peer] * math.prod(X.shape) else rows


def classifier(peer: str, **settings: Any) -> Any:
    return _svc_class(peer)(cache_size=2000, **settings)


@cache
def _svc_class(peer: str) -> type:
    SVC = import_module(f"{PACKAGES[peer]}.svm").SVC
    SVC().fit(np.eye(2), [0, 1]).predict(np.eye(2))  # the first use loads libraries
    return SVC


def _libsvm(peer: str, X: Any, problem: Any) -> tuple[float, Any, float]:
    kernel = problem.kernel
    settings = {"C": problem.C, "gamma": kernel.gamma, "degree": kernel.degree}
    if kernel.name == "laplacian":
        model = classifier(peer, kernel="precomputed", **settings)
        gram = partial(pairwise_kernels, X, metric="laplacian", gamma=kernel.gamma, n_jobs=-1)
        seconds, _ = timed(lambda: model.fit(gram(), problem.y))
    else:
        model = classifier(peer, kernel=kernel.name, coef0=kernel.coef0, **settings)
        seconds, _ = timed(partial(model.fit, X, problem.y))
    alpha = np.zeros(problem.n)
    alpha[model.support_] = abs(sparse.csr_array(model.dual_coef_).toarray()[0])
    return seconds, alpha, float(model.intercept_[0])


def _liblinear(X: Any, problem: Any) -> tuple[float, Any, float]:
    model = LinearSVC(C=problem.C, loss="hinge", random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        seconds, _ = timed(partial(model.fit, X, problem.y))
    return seconds, model.coef_[0], float(model.intercept_[0])


def _piqp(X: Any, problem: Any) -> tuple[float, Any, float, Any]:
    """The soft-margin primal over (w, b, xi), with xi >= 0 as bounds. Posing it is not timed."""
    import piqp

    (n, d), y = X.shape, problem.y
    P = sparse.csc_matrix(sparse.diags(np.r_[np.ones(d), np.zeros(1 + n)]))
    c = np.r_[np.zeros(d + 1), problem.upper]
    blocks = [sparse.diags(y) @ sparse.csr_matrix(X), y[:, None], sparse.eye(n)]
    G = -sparse.csc_matrix(sparse.hstack(blocks)).sorted_indices()
    lower = np.r_[np.full(d + 1, -np.inf), np.zeros(n)]

    def solve() -> tuple[Any, Any]:
        solver = piqp.SparseSolver()
        solver.setup(P, c, None, None, G, None, -np.ones(n), lower, None)
        solver.solve()
        return solver.result.x.copy(), solver.result.z_u.copy()

    seconds, (x, alpha) = timed(solve)
    return seconds, alpha, float(x[d]), x[:d]
