"""Any solver that cvxpy has, on a formulation's cvxpy problem."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import cvxpy as cp
import numpy as np

from qpsvm.backends.adapter import LOW_RANK, Adapter, NativeSettings, only_the_ray
from qpsvm.backends.cvxpy_dialects import DIALECTS, CvxpyDialect
from qpsvm.backends.interrupts import Interrupted
from qpsvm.backends.stdout import stdout_diverted
from qpsvm.common import inputs
from qpsvm.formulations.features import check_size
from qpsvm.formulations.forms import CvxpyForm
from qpsvm.formulations.names import module_of
from qpsvm.numerics.compiled import clock
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.problems.status import Status

COPIES = 32  # peak memory, in copies of the problem's matrices
CLAIMS = {
    cp.OPTIMAL: Status.optimal,
    cp.OPTIMAL_INACCURATE: Status.inaccurate,
    cp.USER_LIMIT: Status.iteration_limit,
    **dict.fromkeys(cp.settings.INF_OR_UNB, Status.infeasible),
}


class Cvxpy(Adapter):
    tightening = 1000

    def __init__(self, problem: Problem | QP, request: Request, name: str) -> None:
        self.name, self.dialect = name, DIALECTS.get(name, CvxpyDialect())
        self.prints = self.dialect.prints
        super().__init__(problem, request)
        check_size(problem, request.memory_limit, COPIES)
        self.form: CvxpyForm = module_of(request.formulation).cvxpy_form(problem)
        if (
            isinstance(problem, Problem)
            and request.formulation == "kernel_dual"
            and (problem.linear or problem.terms.two_sided)
        ):
            self.structure = LOW_RANK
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
        return {**self.dialect.settings_for(accuracy), **self.in_units(self.dialect.absolute)}

    def run(self, settings: NativeSettings) -> Answer:
        posed, dialect = self.form.posed, self.dialect
        options = dialect.with_limits(settings, self.request)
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
                self._unpack_ray(raw, result.status)
            answer = self.form.recover()
        if claim is Status.infeasible:
            answer = only_the_ray(answer)
        return replace(
            answer, claim=claim, solver_status=result.status, settings={"solver": self.name}
        )

    def _unpack_ray(self, raw: Any, status: str) -> None:
        """cvxpy passes on the ray of an infeasible problem, but not that of an unbounded one."""
        posed = self.form.posed
        unbounded = status in (cp.UNBOUNDED, cp.UNBOUNDED_INACCURATE)
        if (unbounded or isinstance(posed.objective, cp.Maximize)) and self.dialect.ray:
            ray = np.array(self.dialect.ray(raw))
            values = self.data[cp.settings.PARAM_PROB].split_solution(ray)
            for variable in posed.variables():
                variable.save_value(values[variable.id])


def _rehearse(name: str, options: NativeSettings) -> None:
    x = cp.Variable(2)
    posed = cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum(cp.pos(x))), [np.ones(2) @ x == 1])
    data, chain, _ = posed.get_problem_data(name, solver_opts=dict(options))
    quiet = {option: value for option, value in options.items() if option != "verbose"}
    with DIALECTS.get(name, CvxpyDialect()).guard:
        chain.solve_via_data(posed, data, False, False, quiet)


@cache
def solver_named(name: str) -> Callable[[Problem, Request], Iterator[Answer]]:
    inputs.choice(name, cp.installed_solvers(), "cvxpy solver")
    # One that takes no QP will say so in its row.
    with suppress(cp.SolverError), stdout_diverted(to_stderr=False):
        _rehearse(name, {})  # cvxpy imports much on its first call, which is no solver's time
    return partial(Cvxpy.solve, name=name)


solve = solver_named("CLARABEL")
