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
from sklearn.svm import LinearSVC, LinearSVR

import qpsvm
from benchmarks.page import cell
from benchmarks.suite import speed_up
from benchmarks.timing import timed
from qpsvm.backends.sklearn_ import ESTIMATORS
from qpsvm.problems.families import FAMILIES

WRONG = 0.05  # the relative gap above which a peer's time does not count
LIBSVM = ("SVC", "scikit-learn")  # its name beside C-SVC, and beside the other families
PACKAGES = dict.fromkeys((*LIBSVM, "LIBLINEAR"), "sklearn") | {
    "oneDAL": "sklearnex",
    "PIQP": "piqp",
}
# The share of non-zero entries.
DENSE_ABOVE = dict.fromkeys(LIBSVM, 0.08) | {"oneDAL": 0.15, "LIBLINEAR": 0.75}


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
    return _estimator_class(peer, "c_svc")(cache_size=2000, **settings)


@cache
def _estimator_class(peer: str, family: str) -> type:
    estimator = getattr(import_module(f"{PACKAGES[peer]}.svm"), ESTIMATORS[family].__name__)
    estimator().fit(np.eye(4), [0, 1, 0, 1]).predict(np.eye(4))  # the first use loads libraries
    return estimator


def _libsvm(peer: str, X: Any, problem: Any) -> tuple[float, Any, float]:
    kernel = problem.kernel
    names = {"C", "epsilon", "nu"}.intersection(FAMILIES[problem.family].parameters)
    settings = {name: getattr(problem.parameters, name) for name in names}
    settings |= {"gamma": kernel.gamma, "degree": kernel.degree, "cache_size": 2000}
    estimator = _estimator_class(peer, problem.family)
    if kernel.name == "laplacian":
        model = estimator(kernel="precomputed", **settings)
        gram = partial(pairwise_kernels, X, metric="laplacian", gamma=kernel.gamma, n_jobs=-1)
        seconds, _ = timed(lambda: model.fit(gram(), problem.y))
    else:
        model = estimator(kernel=kernel.name, coef0=kernel.coef0, **settings)
        seconds, _ = timed(partial(model.fit, X, problem.y))
    c, terms = np.zeros(problem.n), problem.terms
    c[model.support_] = sparse.csr_array(model.dual_coef_).toarray().ravel()
    rho = terms.budget / abs(c).sum() if terms.exact_budget else 1.0  # NuSVC divides by it
    return seconds, rho * c * terms.signs, rho * np.ravel(model.intercept_).item()


def _liblinear(X: Any, problem: Any) -> tuple[float, Any, float]:
    given = problem.parameters
    loss, settings = "squared_" * given.squared, {"C": given.C, "random_state": 0}
    if problem.classes is None:
        model = LinearSVR(loss=f"{loss}epsilon_insensitive", epsilon=given.epsilon, **settings)
    else:
        model = LinearSVC(loss=f"{loss}hinge", **settings)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        seconds, _ = timed(partial(model.fit, X, problem.y))
    return seconds, model.coef_.ravel(), float(model.intercept_[0])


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
