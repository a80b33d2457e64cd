"""What each of qpsolvers' solvers calls its settings, and what is left of its ending."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from qpsvm.backends import clarabel_, cvxopt_, osqp_
from qpsvm.backends.dialect import GUROBI_FLOORS, HIGHS_FLOORS, Dialect
from qpsvm.backends.interrupts import Interrupted
from qpsvm.problems.status import Status


class Ending(NamedTuple):
    claim: Status
    word: str
    iterations: int | None = None


def _found(solution: Any) -> Ending:
    """For most solvers, qpsolvers passes on no more than this."""
    return Ending(
        *((Status.optimal, "found") if solution.found else (Status.inaccurate, "not found"))
    )


@dataclass(frozen=True)
class QpsolversDialect(Dialect):
    boxes: bool = False  # whether it does better with bounds than with rows
    ending: Callable[[Any], Ending] = _found
    takes: Callable[[str, Any], bool] = lambda *_: True  # for a wrapper that ignores a bad option


def _proxqp(solution: Any) -> Ending:
    info = solution.extras["info"]
    claim = {
        "PROXQP_SOLVED": Status.optimal,
        "PROXQP_MAX_ITER_REACHED": Status.iteration_limit,
        **dict.fromkeys(("PROXQP_PRIMAL_INFEASIBLE", "PROXQP_DUAL_INFEASIBLE"), Status.infeasible),
    }.get(info.status.name, Status.failed)
    return Ending(claim, info.status.name, info.iter)


def _scs(solution: Any) -> Ending:
    code, word = solution.extras["status_val"], solution.extras["status"]
    if code == -5:
        raise Interrupted
    claim = (
        Status.optimal if code == 1 else Status.infeasible if code in (-1, -2) else Status.failed
    )
    if "reached" in word:
        claim = Status.iteration_limit if "max_iters" in word else Status.time_limit
    return Ending(claim, word, solution.extras["iter"])


def _osqp(solution: Any) -> Ending:
    info = solution.extras["info"]
    if info.status_val == osqp_.INTERRUPTED:
        raise Interrupted
    claim = osqp_.CLAIMS.get(info.status_val, Status.failed)
    if claim is Status.infeasible:
        qp, ray = solution.problem, solution.extras["prim_inf_cert"]
        m = 0 if qp.h is None else len(qp.h)
        solution.x, solution.z, solution.y = solution.extras["dual_inf_cert"], ray[:m], ray[m:]
    return Ending(claim, info.status, info.iter)


def _clarabel(solution: Any) -> Ending:
    word = str(solution.extras["status"])
    return Ending(clarabel_.CLAIMS.get(word, Status.failed), word)


def _piqp(solution: Any) -> Ending:
    from qpsvm.backends.piqp_ import CLAIMS

    info = solution.extras["info"]
    return Ending(CLAIMS.get(info.status.name, Status.failed), info.status.name, info.iter)


def _highs_takes(name: str, value: Any) -> bool:
    import highspy

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    return bool(highs.setOptionValue(name, value) != highspy.HighsStatus.kError)


def _piqp_takes(name: str, _: Any) -> bool:
    import piqp

    return name == "backend" or hasattr(piqp.SparseSolver().settings, name)


_EPS, _GAP = ("eps_abs", "eps_rel"), ("eps_duality_gap_abs", "eps_duality_gap_rel")
_CVXOPT = QpsolversDialect(
    ("abstol", "reltol", "feastol"),
    floors={"feastol": 1e-9},
    takes=lambda n, _: n in cvxopt_.OPTIONS,
)
DIALECTS = {
    "proxqp": QpsolversDialect(
        (*_EPS, *_GAP),
        fixed={"check_duality_gap": True, "max_iter": 200},
        boxes=True,
        ending=_proxqp,
    ),
    "daqp": QpsolversDialect(
        ("primal_tol", "eta_prox"), "time_limit", {"iter_limit": 100_000}, boxes=True
    ),
    "highs": QpsolversDialect(
        (*HIGHS_FLOORS, "qp_regularization_value"),  # which moves the optimum by about as much
        "time_limit",
        {"qp_iteration_limit": 100_000},
        HIGHS_FLOORS,
        boxes=True,
        takes=_highs_takes,
    ),
    "scs": QpsolversDialect(
        (*_EPS, "eps_infeas"), "time_limit_secs", {"max_iters": 100_000}, ending=_scs
    ),
    "osqp": QpsolversDialect(
        _EPS, "time_limit", {"max_iter": 100_000, "polishing": True}, ending=_osqp
    ),
    "clarabel": QpsolversDialect(
        clarabel_.TOLERANCES, "time_limit", threads="max_threads", ending=_clarabel
    ),
    "piqp": QpsolversDialect((*_EPS, *_GAP), boxes=True, ending=_piqp, takes=_piqp_takes),
    "cvxopt": _CVXOPT,
    "kvxopt": _CVXOPT,
    "ecos": QpsolversDialect(("abstol", "reltol", "feastol")),
    "qpalm": QpsolversDialect(_EPS),
    "qpax": QpsolversDialect(("solver_tol",)),
    "qpswift": QpsolversDialect(("ABSTOL", "RELTOL")),
    "qtqp": QpsolversDialect(("atol", "rtol")),
    "hpipm": QpsolversDialect(("tol_eq", "tol_ineq", "tol_comp", "tol_stat")),
    "gurobi": QpsolversDialect(
        (*GUROBI_FLOORS, "BarConvTol"), "TimeLimit", floors=GUROBI_FLOORS, threads="Threads"
    ),
}
