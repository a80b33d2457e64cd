"""What each of cvxpy's solvers calls its settings, and what cvxpy leaves out of its result."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp

from qpsvm.backends import clarabel_, osqp_
from qpsvm.backends.adapter import NativeSettings
from qpsvm.backends.dialect import GUROBI_FLOORS, HIGHS_FLOORS, Dialect
from qpsvm.backends.interrupts import handler_kept


@dataclass(frozen=True)
class CvxpyDialect(Dialect):
    """With how to read what cvxpy does not pass on from a solver's result."""

    absolute: NativeSettings = field(default_factory=dict)  # defaults that suppose numbers near 1
    ray: Callable[[Any], Any] | None = None
    interrupted: Callable[[Any], bool] = lambda _: False
    # From the result and the settings. cvxpy calls some such endings inaccurate, and some errors.
    at_a_limit: Callable[[Any, NativeSettings], bool] = lambda *_: False
    options: tuple[str, ...] = ()  # all the names, if the solver does not refuse a wrong one
    without_aliases: Callable[[NativeSettings], NativeSettings] = dict
    prints: bool = False
    guard: AbstractContextManager[Any] = field(default_factory=nullcontext)  # around each call


def _scs_options(options: NativeSettings) -> NativeSettings:
    rest = dict(options)
    if rest.get("time_limit_secs") == 0:  # its way to say none
        del rest["time_limit_secs"]
    both = dict.fromkeys(("eps_abs", "eps_rel"), rest.pop("eps")) if "eps" in rest else {}
    return rest | both


def _highs_options(options: NativeSettings) -> NativeSettings:
    rest = dict(options)
    nested = rest.pop("highs_options") if isinstance(rest.get("highs_options"), dict) else {}
    return rest | nested


DIALECTS = {
    "CLARABEL": CvxpyDialect(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        "time_limit",
        absolute=clarabel_.ABSOLUTE,
        threads="max_threads",
        ray=lambda raw: raw.x,
        at_a_limit=lambda raw, settings: raw.iterations >= settings.get("max_iter", 200),
    ),
    "OSQP": CvxpyDialect(
        ("eps_abs", "eps_rel"),
        "time_limit",
        {"max_iter": 100_000},
        ray=lambda raw: raw.dual_inf_cert,
        interrupted=osqp_.interrupted,
        at_a_limit=lambda raw, _: raw.info.status_val in osqp_.AT_A_LIMIT,
        without_aliases=osqp_.renamed,
        prints=True,
        guard=handler_kept,
    ),
    "SCS": CvxpyDialect(
        ("eps_abs", "eps_rel"),
        "time_limit_secs",
        {"max_iters": 100_000},
        ray=lambda raw: raw["x"],
        interrupted=lambda raw: raw["info"]["status_val"] == -5,
        at_a_limit=lambda raw, _: "reached" in raw["info"]["status"],
        without_aliases=_scs_options,
        prints=True,
        guard=handler_kept,
    ),
    "PIQP": CvxpyDialect(("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel")),
    "PROXQP": CvxpyDialect(("eps_abs",)),  # cvxpy sets eps_rel to 0, and passes on no other
    "QPALM": CvxpyDialect(("eps_abs", "eps_rel"), "time_limit"),
    "DAQP": CvxpyDialect(("primal_tol", "eta_prox")),
    "ECOS": CvxpyDialect(("abstol", "reltol", "feastol")),
    "QOCO": CvxpyDialect(("abstol", "reltol")),
    "HIGHS": CvxpyDialect(
        (*HIGHS_FLOORS, "qp_regularization_value"),  # which moves the optimum by about as much
        "time_limit",
        {"qp_iteration_limit": 100_000},
        floors=HIGHS_FLOORS,
        without_aliases=_highs_options,
    ),
    "GUROBI": CvxpyDialect(
        (*GUROBI_FLOORS, "BarConvTol"),
        "TimeLimit",
        floors=GUROBI_FLOORS,
        threads="Threads",
        prints=True,  # a notice of its licence
    ),
    "CVXOPT": CvxpyDialect(
        ("abstol", "reltol", "feastol"),
        fixed={"max_iters": 100},  # its default, unless the program has set another for itself
        at_a_limit=lambda raw, settings: (
            (raw.get(cp.settings.NUM_ITERS) or 0) >= settings.get("max_iters", 100)
        ),
        options=("abstol", "reltol", "feastol", "max_iters", "refinement", "kktsolver"),
        guard=threading.Lock(),  # cvxpy sets cvxopt's global options for the length of a call
    ),
}
