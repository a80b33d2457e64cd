"""Any solver that cvxpy has, on a formulation's cvxpy problem."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import cvxpy as cp
import numpy as np

from qpsvm.backends import osqp_
from qpsvm.backends.tightening import Adapter, Settings
from qpsvm.core import inputs
from qpsvm.core.exchange import Answer, OptionError, Request, check_option_names
from qpsvm.core.problem import Problem
from qpsvm.core.status import Status
from qpsvm.formulations.forms import CvxpyForm
from qpsvm.formulations.names import module_of
from qpsvm.formulations.space import check_size

COPIES = 32  # peak memory, in copies of the problem's matrices


@dataclass(frozen=True)
class Dialect:
    """One solver's option names, and how to read what cvxpy does not pass on from its result."""

    tolerances: tuple[str, ...] = ()
    time_limit: str | None = None
    bounds: Settings = field(default_factory=dict)  # on iterations, where its own will not do
    ray: Callable[[Any], Any] | None = None
    interrupted: Callable[[Any], bool] = lambda _: False
    options: tuple[str, ...] = ()  # all the names, if the solver does not refuse a wrong one


DIALECTS = {
    "CLARABEL": Dialect(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"), "time_limit", ray=lambda raw: raw.x
    ),
    "OSQP": Dialect(
        ("eps_abs", "eps_rel"),
        "time_limit",
        {"max_iter": 100_000},
        lambda raw: raw.dual_inf_cert,
        osqp_.interrupted,
    ),
    "SCS": Dialect(
        ("eps_abs", "eps_rel"),
        "time_limit_secs",
        {"max_iters": 100_000},
        lambda raw: raw["x"],
        lambda raw: raw["info"]["status_val"] == -5,
    ),
    "PIQP": Dialect(("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel")),
    "HIGHS": Dialect((), "time_limit", {"qp_iteration_limit": 100_000}),
    "CVXOPT": Dialect(
        ("abstol", "reltol", "feastol"),
        options=("abstol", "reltol", "feastol", "max_iters", "refinement", "kktsolver"),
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
        super().__init__(problem, request)
        self.name, self.dialect = name, DIALECTS.get(name, Dialect())
        if request.options:
            self._check(request.options)
        check_size(problem, request.memory_limit, COPIES)
        self.form: CvxpyForm = module_of(request.formulation).cvxpy_form(problem)
        self.data, self.chain, self.inverse = self.form.posed.get_problem_data(
            name, solver_opts=dict(request.options)
        )

    def settings_for(self, accuracy: float) -> Settings:
        return {**dict.fromkeys(self.dialect.tolerances, accuracy), **self.dialect.bounds}

    def run(self, settings: Settings) -> Answer:
        posed, dialect, options = self.form.posed, self.dialect, dict(settings)
        if dialect.time_limit and math.isfinite(self.request.deadline):
            options.setdefault(dialect.time_limit, max(self.request.seconds_left, 1e-3))
        verbose = options.pop("verbose", False)
        raw = self.chain.solve_via_data(posed, dict(self.data), False, verbose, options)
        if dialect.interrupted(raw):
            raise KeyboardInterrupt
        result = self.chain.invert(raw, self.inverse)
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

    def _check(self, options: Settings) -> None:
        if self.dialect.options:
            check_option_names(options, self.dialect.options, self.name)
        try:
            _rehearse(self.name, options)
        except Exception as error:
            raise OptionError(
                f"{self.name} refuses the options {dict(options)}: {error}"
            ) from error


def _rehearse(name: str, options: Settings) -> None:
    x = cp.Variable(2)
    posed = cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum(cp.pos(x))), [np.ones(2) @ x == 1])
    data, chain, _ = posed.get_problem_data(name, solver_opts=dict(options))
    quiet = {option: value for option, value in options.items() if option != "verbose"}
    chain.solve_via_data(posed, data, False, False, quiet)


@cache
def solver_named(name: str) -> Callable[[Problem, Request], Iterator[Answer]]:
    inputs.choice(name, cp.installed_solvers(), "cvxpy solver")
    with suppress(cp.SolverError):  # one that takes no QP will say so in its row
        _rehearse(name, {})  # cvxpy imports much on its first call, which is no solver's time
    return partial(Cvxpy.solve, name=name)


solve = solver_named("CLARABEL")
