"""One problem, every formulation and backend, side by side."""

import copy
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from qpsvm.backends.registry import Backend, default_backends, find_backend, names
from qpsvm.common import inputs
from qpsvm.formulations.names import FORMULATIONS, applies, check_applies
from qpsvm.problems.problem import Problem, expect_problem
from qpsvm.problems.status import Status
from qpsvm.runs.solution import Solution
from qpsvm.runs.solving import solve

if TYPE_CHECKING:
    import pandas as pd

RESIDUALS = ("stationarity", "primal_feasibility", "dual_feasibility", "complementarity")
_CERTIFIED = ("primal", "dual", "gap", "relative_gap", *RESIDUALS)
COLUMNS = (
    *("formulation", "backend", "status", "solver_status"),
    *_CERTIFIED,
    *("n_support", "iterations", "seconds", "message"),
    *("build_seconds", "solve_seconds", "verify_seconds", "claimed", "settings"),
)

Names = str | Iterable[str] | None
Options = Mapping[str, Mapping[str, Any]] | None


def compare(
    problem: Problem,
    formulations: Names = None,
    backends: Names = None,
    tol: float = 1e-6,
    time_limit: float | None = 60,
    *,
    options: Options = None,
    factory_defaults: bool = False,
    memory_limit: float = 2048,
    **unknown: Any,
) -> "pd.DataFrame":
    """Solve the problem in each formulation with each backend, and verify every answer.

    Parameters
    ----------
    formulations, backends : names, optional
        By default, every formulation that applies with every backend that accepts it.
    tol, time_limit, factory_defaults, memory_limit
        As in `solve`, for each row.
    options : dict, optional
        Each backend's own settings under its name, as in `{"osqp": {"max_iter": 500}}`.

    If a row proves that the problem has no model, as when nu-SVC's nu is too small, that is the
    ValueError that `solve` raises.
    """
    inputs.refuse_unknown(unknown, compare)
    table = table_of(
        solutions(
            problem,
            formulations,
            backends,
            tol,
            time_limit,
            options=options,
            factory_defaults=factory_defaults,
            memory_limit=memory_limit,
        )
    )
    if conflict := _conflict(table):
        warnings.warn(conflict, RuntimeWarning, stacklevel=2)
    return table


def solutions(
    problem: Problem,
    formulations: Names = None,
    backends: Names = None,
    tol: float = 1e-6,
    time_limit: float | None = 60,
    *,
    options: Options = None,
    **limits: Any,
) -> Iterator[Solution]:
    """The rows of `compare` as each is finished, in the order of `pairings`."""
    pairs = pairings(problem, formulations, backends)
    options = options or {}
    for name, own in options.items():
        inputs.choice(name, names(backend for _, backend in pairs), "backend in options")
        if not isinstance(own, Mapping):
            raise ValueError(f"The options for {name} must be a dict, not {own!r}.")
    for formulation, backend in pairs:
        warm_up(problem, formulation, backend, options.get(backend))
    for formulation, backend in pairs:
        if objection := find_backend(backend).objection(problem, formulation):
            yield Solution(problem, formulation, backend, Status.skipped, objection)
        else:
            own, fresh = options.get(backend, {}), unshared(problem)
            yield solve(fresh, formulation, backend, tol, time_limit, options=own, **limits)


def pairings(
    problem: Problem, formulations: Names = None, backends: Names = None
) -> list[tuple[str, str]]:
    """The (formulation, backend) of each row. A named backend has a row even if it cannot run."""
    expect_problem(problem)
    if formulations is None:  # the dual first, as its rows come soonest
        posed = [name for name in (FORMULATIONS[-1], *FORMULATIONS[:-1]) if applies(name, problem)]
    else:
        posed = names(formulations)
    for formulation in posed:
        check_applies(formulation, problem)
    chosen = default_backends() if backends is None else list(map(find_backend, names(backends)))
    if not (posed and chosen):
        raise ValueError("There is nothing to compare: name a formulation and a backend, or None.")

    def wanted(backend: Backend) -> list[str]:
        accepted = [name for name in posed if not backend.objection(problem, name)]
        return accepted if accepted or backends is None else posed[:1]

    return [(name, each.name) for name in posed for each in chosen if name in wanted(each)]


def warm_up(
    problem: Problem, formulation: str, backend: str, options: Mapping[str, Any] | None = None
) -> None:
    """Solve a tiny problem, so that first-call costs and bad options come before any row."""
    entry = find_backend(backend)
    built_in = isinstance(entry.solver, str) or entry.package == "cvxpy"
    if built_in and not entry.objection(problem, formulation):
        given = problem.parameters
        tiny = Problem(
            [[1.0, 1.0], [2.0, 1.0], [-1.0, -1.0]],
            [1, 1, -1],
            math.inf if problem.hard_margin else 1.0,
            "linear" if problem.linear else "rbf",
            family=problem.family,
            squared=given.squared,
            intercept=given.intercept,
        )
        solve(tiny, formulation, backend, 1e-3, 1.0, options=options)


def unshared(problem: Problem) -> Problem:
    """A copy that remembers nothing of earlier solves, so that each row pays for what it uses."""
    return copy.copy(problem)


def row_of(solution: Solution) -> dict[str, Any]:
    """A solution's values under COLUMNS. `claimed` is whether the solver itself said solved."""
    certificate = None if solution.status is Status.infeasible else solution.certificate
    ran = solution.status is not Status.skipped
    build, solving, verifying = solution.timings if ran else [math.nan] * 3
    return {
        "formulation": solution.formulation,
        "backend": solution.backend,
        "status": solution.status.value,
        "solver_status": solution.solver_status,
        **{name: getattr(certificate, name) if certificate else math.nan for name in _CERTIFIED},
        "n_support": len(solution.support) if certificate else math.nan,
        "iterations": math.nan if solution.iterations is None else solution.iterations,
        "seconds": build + solving,
        "message": solution.message,
        "build_seconds": build,
        "solve_seconds": solving,
        "verify_seconds": verifying,
        "claimed": solution.claim is Status.optimal,
        "settings": dict(solution.settings),
    }


def table_of(finished: Iterable[Solution]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([row_of(solution) for solution in finished], columns=list(COLUMNS))


class Verdict(NamedTuple):
    """One line on a comparison. It is `ok` if some row is verified and no two rows conflict."""

    text: str
    ok: bool

    def __str__(self) -> str:
        return self.text


def verdict(table: "pd.DataFrame") -> Verdict:
    """The tightest bounds in a table from `compare`, and its fastest verified row."""
    if conflict := _conflict(table):
        return Verdict(conflict, False)
    verified = table[table["status"].isin([Status.optimal, Status.infeasible])]
    lower, upper = table["dual"].max(), table["primal"].min()
    if (table["status"] == Status.infeasible).any():
        finding = "Not separable: use a finite C."
    elif math.isnan(lower):
        finding = "No bounds."
    else:
        finding = f"Optimum in [{_rounded(lower, 'FLOOR')}, {_rounded(upper, 'CEILING')}]."
    if verified.empty:
        return Verdict(f"{finding} No row is verified.", False)
    best = verified.sort_values("seconds").iloc[0]
    return Verdict(f"{finding} Fastest verified: {_title(best)}, {best['seconds']:.2g} s.", True)


def _conflict(table: "pd.DataFrame") -> str | None:
    """What is wrong if one row's lower bound is above another's upper bound."""
    lower = table["dual"].mask(table["status"] == Status.infeasible, math.inf)
    if not lower.max() > table["primal"].min():
        return None
    high, low = table.iloc[lower.argmax()], table.iloc[table["primal"].argmin()]
    return (
        f"Error: the rows contradict each other. {_title(high)} puts the optimum at or above "
        f"{lower.max():.12g}, and {_title(low)} at or below {low['primal']:.12g}."
    )


def _title(row: "pd.Series") -> str:
    return f"{row['backend']} on {row['formulation']}"


def _rounded(bound: float, direction: str) -> str:
    """Ten digits, rounded outwards so that it is still a bound."""
    from decimal import Context

    return f"{float(Context(10, f'ROUND_{direction}').create_decimal(float(bound))) + 0.0:.10g}"
