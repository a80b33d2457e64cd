"""qpsvm and its peers on one problem: each one's time, and the true gap of its answer."""

import math
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import qpsvm
from benchmarks.page import cell
from benchmarks.suite import speed_up
from benchmarks.timing import best, timed
from qpsvm.numerics.threads import thread_count
from qpsvm.runs.compare import unshared, warm_up

WRONG = 0.05  # the relative gap above which a peer's time does not count
CACHE = {"cache_size": 2000}


class Peer(NamedTuple):
    backend: str
    module: str
    options: dict[str, Any]
    formulation: str = "kernel_dual"


PEERS = {
    # LIBSVM's name beside C-SVC, and beside the other families. -1 is scikit-learn's default.
    **dict.fromkeys(("SVC", "scikit-learn"), Peer("sklearn", "sklearn", CACHE | {"max_iter": -1})),
    "oneDAL": Peer("onedal", "sklearnex", CACHE),
    "LIBLINEAR": Peer("liblinear", "sklearn", {}),
    "PIQP": Peer("piqp", "piqp", {}, "soft_margin"),
}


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
    return [name for name, peer in PEERS.items() if not find_spec(peer.module)]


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


def theirs(name: str, solution: Any) -> Entry:
    """A peer's entry, at its default tolerances, for the problem that `solution` solves."""
    peer, problem = PEERS[name], solution.problem
    posed = problem
    if name == "LIBLINEAR" and problem.terms.free_intercept:  # the nearest problem that it has
        posed = qpsvm.Problem(problem.X, problem.y, problem.C, intercept="penalised")
    # Only the library's call counts, and the Gram matrix if it needs that made for it.
    building_counts = problem.kernel.name == "laplacian"

    def run() -> tuple[float, Any]:
        found = qpsvm.solve(
            unshared(posed),
            peer.formulation,
            peer.backend,
            options=peer.options,
            factory_defaults=True,
            memory_limit=math.inf,
            threads=thread_count(),
        )
        return found.seconds if building_counts else found.timings.solve, found

    warm_up(posed, peer.formulation, peer.backend)
    seconds, found = best(run)
    if found.certificate is None:
        return Entry(seconds, math.inf, str(found.status))
    # LIBLINEAR gives no multipliers, so the lower bound is ours.
    alpha = solution.alpha if name == "LIBLINEAR" else found.alpha
    return judged(problem, seconds, alpha, found.b, found.w)


def judged(problem: Any, seconds: float, *answer: Any) -> Entry:
    gap = qpsvm.verify(problem, *answer).relative_gap
    return Entry(seconds, gap, "" if gap <= WRONG else "wrong")


def classifier(name: str, **settings: Any) -> Any:
    """A peer's own estimator, for the suites that time estimators."""
    return _warmed_svc(PEERS[name].module)(**CACHE, **settings)


@cache
def _warmed_svc(module: str) -> type:
    estimator = import_module(f"{module}.svm").SVC
    estimator().fit(np.eye(4), [0, 1, 0, 1]).predict(np.eye(4))  # the first use loads libraries
    return estimator
