"""Any solver that cvxpy has, on a formulation's cvxpy problem."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import cvxpy as cp
import numpy as np

from qpsvm.backends import clarabel_, osqp_
from qpsvm.backends.adapter import Adapter, NativeSettings
from qpsvm.backends.interrupts import Interrupted, handler_kept
from qpsvm.common import inputs
from qpsvm.formulations.features import check_size
from qpsvm.formulations.forms import CvxpyForm
from qpsvm.formulations.names import module_of
from qpsvm.numerics.compiled import clock
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status

COPIES = 32  # peak memory, in copies of the problem's matrices


@dataclass(frozen=True)
class Dialect:
    """One solver's option names, and how to read what cvxpy does not pass on from its result."""

    tolerances: tuple[str, ...] = ()
    time_limit: str | None = None
    bounds: NativeSettings = field(default_factory=dict)  # on iterations, where its own will not do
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
    "CLARABEL": Dialect(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        "time_limit",
        absolute=clarabel_.ABSOLUTE,
        ray=lambda raw: raw.x,
        at_a_limit=lambda raw, settings: raw.iterations >= settings.get("max_iter", 200),
    ),
    "OSQP": Dialect(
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
    "SCS": Dialect(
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
    "PIQP": Dialect(("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel")),
    "HIGHS": Dialect(
        (), "time_limit", {"qp_iteration_limit": 100_000}, without_aliases=_highs_options
    ),
    "CVXOPT": Dialect(
        ("abstol", "reltol", "feastol"),
        bounds={"max_iters": 100},  # its default, unless the program has set another for itself
        at_a_limit=lambda raw, settings: (
            (raw.get(cp.settings.NUM_ITERS) or 0) >= settings.get("max_iters", 100)
        ),
        options=("abstol", "reltol", "feastol", "max_iters", "refinement", "kktsolver"),
        guard=threading.Lock(),  # cvxpy sets cvxopt's global options for the length of a call
    ),
}
CLAIMS = {
    cp.OPTIMAL: Status.optimal,
    cp.OPTIMAL_INACCURATE: Status.inaccurate,
    cp.USER_LIMIT: Status.iteration_limit,
    **dict.fromkeys(cp.settings.INF_OR_UNB, Status.infeasible),
}


class Cvxpy(Adapter):
    tightening = 1000

    def __init__(self, problem: Problem, request: Request, name: str) -> None:
        self.name, self.dialect = name, DIALECTS.get(name, Dialect())
        self.prints = self.dialect.prints
        super().__init__(problem, request)
        check_size(problem, request.memory_limit, COPIES)
        self.form: CvxpyForm = module_of(request.formulation).cvxpy_form(problem)
        self.data, self.chain, self.inverse = self.form.posed.get_problem_data(
            name, solver_opts=dict(self.options)
        )

    def without_aliases(self, options: NativeSettings) -> NativeSettings:
        return self.dialect.without_aliases(options)

    def check_options(self) -> None:
        if self.dialect.options:
            check_option_names(self.options, self.dialect.options, self.name)
        try:
            _rehearse(self.name, self.options)
        except Exception as error:
            raise OptionError(f"{self.name} refuses the options {self.options}: {error}") from error

    def settings_for(self, accuracy: float) -> NativeSettings:
        tolerances = dict.fromkeys(self.dialect.tolerances, accuracy)
        return {**tolerances, **self.dialect.bounds, **self.in_units(self.dialect.absolute)}

    def run(self, settings: NativeSettings) -> Answer:
        posed, dialect, options = self.form.posed, self.dialect, dict(settings)
        if dialect.time_limit and math.isfinite(self.request.deadline):
            options.setdefault(dialect.time_limit, max(self.request.seconds_left, 1e-3))
        verbose, began = options.pop("verbose", False), clock()
        with dialect.guard:
            raw = self.chain.solve_via_data(posed, dict(self.data), False, verbose, dict(options))
        if dialect.interrupted(raw):
            raise Interrupted
        late = clock() - began >= options.get(dialect.time_limit or "", math.inf)
        result = self.chain.invert(raw, self.inverse)
        if late and result.status not in (cp.OPTIMAL, cp.INFEASIBLE, cp.UNBOUNDED):
            self.limit = Status.time_limit
        elif dialect.at_a_limit(raw, options):
            self.limit = Status.iteration_limit
        self.iterations += int(result.attr.get(cp.settings.NUM_ITERS) or 0)
        claim, answer = CLAIMS.get(result.status, Status.failed), Answer(None)
        if claim is not Status.failed:
            posed.unpack(result)
            if claim is Status.infeasible:
                self._unpack_ray(raw)
            answer = self.form.recover()
        if claim is Status.infeasible:
            answer = Answer(answer.alpha)
        return replace(
            answer, claim=claim, solver_status=result.status, settings={"solver": self.name}
        )

    def _unpack_ray(self, raw: Any) -> None:
        """cvxpy passes on the ray of an infeasible problem, but not that of an unbounded one."""
        posed = self.form.posed
        if isinstance(posed.objective, cp.Maximize) and self.dialect.ray:
            ray = np.array(self.dialect.ray(raw))
            values = self.data[cp.settings.PARAM_PROB].split_solution(ray)
            for variable in posed.variables():
                variable.save_value(values[variable.id])


def _rehearse(name: str, options: NativeSettings) -> None:
    x = cp.Variable(2)
    posed = cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum(cp.pos(x))), [np.ones(2) @ x == 1])
    data, chain, _ = posed.get_problem_data(name, solver_opts=dict(options))
    quiet = {option: value for option, value in options.items() if option != "verbose"}
    with DIALECTS.get(name, Dialect()).guard:
        chain.solve_via_data(posed, data, False, False, quiet)


@cache
def solver_named(name: str) -> Callable[[Problem, Request], Iterator[Answer]]:
    inputs.choice(name, cp.installed_solvers(), "cvxpy solver")
    with suppress(cp.SolverError):  # one that takes no QP will say so in its row
        _rehearse(name, {})  # cvxpy imports much on its first call, which is no solver's time
    return partial(Cvxpy.solve, name=name)


solve = solver_named("CLARABEL")
