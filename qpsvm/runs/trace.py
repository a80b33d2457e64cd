"""How the verified gap falls as a solver works."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from qpsvm.backends.registry import check_pairing, find_backend
from qpsvm.common import inputs
from qpsvm.formulations.names import usual_formulation
from qpsvm.problems.answers import Request
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.problems.status import Status
from qpsvm.runs.compare import RESIDUALS, pairings, row_of, unshared, warm_up
from qpsvm.runs.resources import threads_held
from qpsvm.runs.solution import Outcome
from qpsvm.runs.solving import attempts, general, solve

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("formulation", "backend", "seconds", "iterations"),
    *("primal", "dual", "gap", "relative_gap", "method", "structure"),
)


def trace(
    problem: Problem | QP,
    formulation: str | None = None,
    backends: str | Iterable[str] | None = None,
    tol: float = 1e-6,
    time_limit: float | None = 60,
    *,
    threads: int = 1,
    options: Mapping[str, Any] | None = None,
    factory_defaults: bool = False,
    memory_limit: float = 2048,
) -> "pd.DataFrame":
    """The verified gap against seconds and iterations, one row per point, for each backend.

    Where `method` is "iterates", the points are those of one run. Where it is "re-solves", each is
    a run of its own at a tighter tolerance, with that run's time. Checking is never counted.
    `backends` is a name, several names, or None for those that `compare` runs by default.
    Each gets `threads` threads, as in `compare`. The other keywords are those of `solve`.
    """
    import pandas as pd

    tol, problem = inputs.positive(tol, "tol"), general(problem)
    formulation = usual_formulation(problem) if formulation is None else formulation
    entries = [find_backend(name, problem) for _, name in pairings(problem, formulation, backends)]
    for entry in entries:
        check_pairing(problem, formulation, entry)
    given: dict[str, Any] = {
        "threads": threads,
        "options": options or {},
        "factory_defaults": factory_defaults,
        "memory_limit": memory_limit,
    }
    points: list[dict[str, Any]] = []
    for entry in entries:
        warm_up(problem, formulation, entry.name, tol=tol, threads=threads)
        if entry.gives_iterates:
            request = Request(formulation, tol, every_iterate=True, **given)
            request.memory_limit = (
                inputs.positive(memory_limit, "memory_limit", infinite=True) * 2**20
            )
            method, run = "iterates", attempts(unshared(problem), entry.name, request, time_limit)
        else:
            method = "re-solves"
            run = _re_solves(problem, formulation, entry.name, tol, time_limit, given)
        with threads_held(threads):
            rows = [row_of(each) | {"method": method} for each in run if each.certificate]
        # A tighter run of its own can happen to be quicker, and then it stands for the looser one.
        soonest = list(accumulate((row["seconds"] for row in reversed(rows)), min))[::-1]
        points += [
            row for row, seconds in zip(rows, soonest, strict=True) if row["seconds"] <= seconds
        ]
    of_a_qp = ("objective", "dual_objective", *RESIDUALS) if isinstance(problem, QP) else ()
    return pd.DataFrame(points, columns=[*COLUMNS, *of_a_qp])


def _re_solves(
    problem: Problem | QP,
    formulation: str,
    backend: str,
    tol: float,
    time_limit: float | None,
    given: dict[str, Any],
) -> Iterator[Outcome]:
    left = math.inf if time_limit is None else time_limit
    target = max(tol, 0.1)
    while True:
        solution = solve(unshared(problem), formulation, backend, target, left, **given)
        yield solution
        left -= solution.seconds
        if solution.status not in (Status.optimal, Status.kkt) or left <= 0:
            return
        if solution.certificate.shortfall <= tol or given["factory_defaults"]:
            return
        target = max(tol, solution.certificate.shortfall / 10)
