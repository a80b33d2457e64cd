"""One problem, every formulation and backend, side by side."""

import copy
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from qpsvm.backends.registry import Backend, Pace, default_backends, find_backend, names
from qpsvm.common import inputs
from qpsvm.common.messages import argument
from qpsvm.formulations.names import ALL_FORMULATIONS, applies, check_applies
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.problems.status import Status
from qpsvm.runs.ranking import conflict
from qpsvm.runs.repeats import repeated
from qpsvm.runs.solution import AnyOutcome, Outcome, Solution, outcome_of
from qpsvm.runs.solving import general, solve
from qpsvm.verifier.qp_conditions import RESIDUALS

if TYPE_CHECKING:
    import pandas as pd

_CERTIFIED = ("primal", "dual", "gap", "relative_gap", *RESIDUALS)
_OBJECTIVES = {"objective": "primal", "dual_objective": "dual"}  # which an SVM's bounds are
COLUMNS = (
    *("formulation", "backend", "status", "solver_status"),
    *_CERTIFIED,
    *("n_support", "iterations", "seconds", "message"),
    *("build_seconds", "solve_seconds", "verify_seconds", "claimed", "settings"),
    *("spread", "repeats", "cpu_seconds", "threads", "structure", "note"),
    *_OBJECTIVES,
)
TRIAL_SECONDS = 0.05  # of a built-in solver's run, by when its first calls are behind it
_DUAL_FIRST = sorted(ALL_FORMULATIONS, key=lambda name: name != "kernel_dual")

Names = str | Iterable[str] | None
Pair = tuple[str, str]  # a formulation and a backend
Options = Mapping[str, Mapping[str, Any]] | None


def compare(
    problem: Problem | QP,
    formulations: Names = None,
    backends: Names = None,
    tol: float = 1e-6,
    time_limit: float | None = 60,
    *,
    options: Options = None,
    factory_defaults: bool = False,
    memory_limit: float = 2048,
    repeats: int | None = None,
    threads: int | None = 1,
    **unknown: Any,
) -> "pd.DataFrame":
    """Solve the problem in each formulation with each backend, and verify every answer.

    The result has a row for each pair. If one proves that the problem has no model, as when
    nu-SVC's nu is too small, a ValueError is raised, as in `solve`.

    Parameters
    ----------
    formulations, backends : names, optional
        By default, every formulation that applies with every backend that accepts it.
    tol, time_limit, factory_defaults, memory_limit
        As in `solve`, for each row.
    options : dict, optional
        Each backend's own settings under its name, as in `{"osqp": {"max_iter": 500}}`.
    repeats : int, optional
        How often each row is run. Its time is the median. By default, only quick rows are repeated.
    threads : int or None
        How many every row gets, for its own work and for BLAS and OpenMP. None is all there are.
    """
    inputs.refuse_unknown(unknown, compare)
    rows = solutions(
        problem,
        formulations,
        backends,
        tol,
        time_limit,
        options=options,
        factory_defaults=factory_defaults,
        memory_limit=memory_limit,
        repeats=repeats,
        threads=threads,
    )
    table = table_of(in_order(rows, pairings(problem, formulations, backends)))
    if contradiction := conflict(table):
        warnings.warn(contradiction, RuntimeWarning, stacklevel=2)
    return table


def solutions(
    problem: Problem | QP,
    formulations: Names = None,
    backends: Names = None,
    tol: float = 1e-6,
    time_limit: float | None = 60,
    *,
    options: Options = None,
    repeats: int | None = 1,
    threads: int | None = None,
    **limits: Any,
) -> Iterator[Any]:
    """The rows of `compare` as each is finished, in the order of `quickest_first`."""
    problem, pairs = general(problem), pairings(problem, formulations, backends)
    options = options or {}
    limits["threads"] = thread_count() if threads is None else threads
    if repeats is not None:
        inputs.whole_number(repeats, "repeats")
    for name, own in options.items():
        inputs.choice(
            name, names(backend for _, backend in pairs), "backend in " + argument("options")
        )
        if not isinstance(own, Mapping):
            raise ValueError(f"The options for {name} must be a dict, not {own!r}.")
    trial = partial(warm_up, problem, tol=tol, threads=limits["threads"])
    for formulation, backend in pairs:
        if backend in options:  # so that a bad one is found before the first row
            trial(formulation, backend, options=options[backend])

    def run(formulation: str, backend: str) -> Outcome:
        own, fresh = options.get(backend, {}), unshared(problem)
        solution = solve(fresh, formulation, backend, tol, time_limit, options=own, **limits)
        return _held_to(time_limit or math.inf, solution)

    for formulation, backend in quickest_first(pairs):
        if objection := find_backend(backend, problem).objection(problem, formulation):
            yield outcome_of(
                problem, formulation, backend, Status.skipped, objection, threads=limits["threads"]
            )
            continue
        if backend not in options:
            trial(formulation, backend)
        yield repeated(partial(run, formulation, backend), repeats)


def _held_to(time_limit: float, solution: Outcome) -> Outcome:
    """Not every solver can be stopped, and one that overruns must gain nothing by it."""
    if not solution.status.verified or solution.seconds <= time_limit:
        return solution
    late = f"Too late: it took {solution.seconds:.3g} s, past the limit of {time_limit:g} s."
    return replace(
        solution,
        status=Status.time_limit,
        message=f"{late} " + solution.message,
        certificate=None if solution.status is Status.infeasible else solution.certificate,
    )


def quickest_first(pairs: Iterable[Pair]) -> list[Pair]:
    """The order in which rows are run, so that a slow one seldom holds back a quick one."""
    return sorted(pairs, key=lambda pair: find_backend(pair[1]).pace)


def in_order(finished: Iterable[AnyOutcome], pairs: list[Pair]) -> list[AnyOutcome]:
    return sorted(finished, key=lambda row: pairs.index((row.formulation, row.backend)))


def pairings(
    problem: Problem | QP, formulations: Names = None, backends: Names = None
) -> list[Pair]:
    """The (formulation, backend) of each row. A named backend has a row even if it cannot run."""
    general(problem)
    if formulations is None:  # the dual first, as its rows come soonest
        posed = [name for name in _DUAL_FIRST if applies(name, problem)]
    else:
        posed = names(formulations)
    for formulation in posed:
        check_applies(formulation, problem)
    chosen = (
        default_backends()
        if backends is None
        else [find_backend(name, problem) for name in names(backends)]
    )
    if not (posed and chosen):
        raise ValueError("There is nothing to compare: name a formulation and a backend, or None.")

    def wanted(backend: Backend) -> list[str]:
        accepted = [name for name in posed if not backend.objection(problem, name)]
        return accepted if accepted or backends is None else posed[:1]

    pairs = [(name, each) for name in posed for each in chosen if name in wanted(each)]
    return list(dict.fromkeys((each.solves or name, each.name) for name, each in pairs))


def warm_up(problem: Problem | QP, formulation: str, backend: str, **settings: Any) -> None:
    """Make a trial run, so that no row pays for imports and other first-call costs.

    A built-in solver starts on the problem itself, under these settings of `solve`. A tiny problem
    would compile other paths for nothing, and leave cold those that the row takes.
    """
    entry = find_backend(backend, problem)
    if entry.pace is Pace.built_in and not entry.objection(problem, formulation):
        solve(unshared(problem), formulation, backend, time_limit=TRIAL_SECONDS, **settings)
    else:
        solve_tiny(problem, formulation, backend, settings.get("options"))


def solve_tiny(
    problem: Problem | QP, formulation: str, backend: str, options: Mapping[str, Any] | None
) -> None:
    """Solve a problem of this kind with three rows, which also shows up a bad option."""
    if find_backend(backend, problem).objection(problem, formulation):
        return
    tiny = _tiny(problem)
    for _ in range(2):  # a slow import can use up the first go before the solver proper is reached
        if solve(tiny, formulation, backend, 1e-3, 1.0, options=options).status != "time_limit":
            return


def _tiny(problem: Problem | QP) -> Problem | QP:
    if isinstance(problem, QP):
        return QP([[2, 1], [1, 2]], [1, 1], [[1, -1]], [1], [[1, 1]], [1]).with_bounds(lower=0)
    given = problem.parameters
    return Problem(
        [[1.0, 1.0], [2.0, 1.0], [-1.0, -1.0]],
        [1, 1, -1],
        math.inf if problem.hard_margin else 1.0,
        "linear" if problem.linear else "rbf",
        family=problem.family,
        squared=given.squared,
        intercept=given.intercept,
    )


def unshared(problem: Any) -> Any:
    """A copy that remembers nothing of earlier solves, so that each row pays for what it uses."""
    return copy.copy(problem)


def row_of(solution: Outcome) -> dict[str, Any]:
    """A solution's values under COLUMNS. `claimed` is whether the solver itself said solved."""
    certificate = None if solution.status is Status.infeasible else solution.certificate
    ran = solution.status is not Status.skipped
    build, solving, verifying = solution.timings if ran else [math.nan] * 3
    runs = solution.runs
    return {
        "formulation": solution.formulation,
        "backend": solution.backend,
        "status": solution.status.value,
        "solver_status": solution.solver_status,
        **{name: getattr(certificate, name) if certificate else math.nan for name in _CERTIFIED},
        "n_support": len(solution.support)
        if certificate and isinstance(solution, Solution)
        else math.nan,
        "iterations": math.nan if solution.iterations is None else solution.iterations,
        "seconds": build + solving,
        "message": solution.message,
        "build_seconds": build,
        "solve_seconds": solving,
        "verify_seconds": verifying,
        "claimed": solution.claim is Status.optimal,
        "settings": dict(solution.settings),
        "spread": max(runs) - min(runs) if len(runs) > 1 else math.nan,
        "repeats": (len(runs) or 1) if ran else 0,
        "cpu_seconds": solution.cpu_seconds if ran else math.nan,
        "threads": solution.threads,
        "structure": solution.structure,
        "note": solution.note,
        **{
            name: getattr(certificate, name, getattr(certificate, bound, math.nan))
            for name, bound in _OBJECTIVES.items()
        },
    }


def table_of(finished: Iterable[Outcome]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([row_of(solution) for solution in finished], columns=list(COLUMNS))
