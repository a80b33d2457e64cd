"""Clarabel's interior-point method. It cannot resume, so each round starts afresh."""

from functools import partial
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from qpsvm.backends.manners import interrupt_held
from qpsvm.backends.tightening import QPAdapter, Settings
from qpsvm.core.exchange import Answer, OptionError, Request
from qpsvm.core.problem import Problem
from qpsvm.core.status import Status
from qpsvm.core.threads import thread_count
from qpsvm.formulations.forms import Point, blocks, diagonal

CLAIMS = {
    "Solved": Status.optimal,
    **dict.fromkeys(("PrimalInfeasible", "AlmostPrimalInfeasible"), Status.infeasible),
    **dict.fromkeys(("DualInfeasible", "AlmostDualInfeasible"), Status.infeasible),
    **dict.fromkeys(("AlmostSolved", "InsufficientProgress"), Status.inaccurate),
    "MaxIterations": Status.iteration_limit,
    **dict.fromkeys(("MaxTime", "CallbackTerminated"), Status.time_limit),
}
TOLERANCES = ("tol_gap_abs", "tol_gap_rel", "tol_feas", "tol_infeas_abs", "tol_infeas_rel")


class Clarabel(QPAdapter):
    copies = 20
    tightening = 1000

    def __init__(self, problem: Problem, request: Request, plain: bool = False) -> None:
        _check(request.options)
        super().__init__(problem, request, plain)
        qp = self.qp = self.qp if plain else self.qp.lifted()
        cones = [clarabel.ZeroConeT(len(qp.b)), clarabel.NonnegativeConeT(len(qp.h))]
        P, M = sparse.triu(qp.P, format="csc"), blocks([qp.A], [qp.G])
        self.data = sparse.csc_matrix(P), qp.q, M, np.r_[qp.b, qp.h], cones

    def settings_for(self, accuracy: float) -> Settings:
        return dict.fromkeys(TOLERANCES, accuracy)

    def run(self, settings: Settings) -> Answer:
        solver = clarabel.DefaultSolver(*self.data, _native(settings))
        with interrupt_held() as interrupted:
            solver.set_termination_callback(lambda _: interrupted() or self.request.out_of_time)
            result = solver.solve()
        self.iterations += result.iterations
        z, equalities, word = np.array(result.z), len(self.qp.b), str(result.status)
        point = Point(np.array(result.x), z[equalities:], z[:equalities])
        return self.answer(point, CLAIMS.get(word, Status.failed), word)


def _native(settings: Settings) -> Any:
    native = clarabel.DefaultSettings()
    for name, value in {"verbose": False, "max_threads": thread_count(), **settings}.items():
        setattr(native, name, value)
    return native


def _check(options: Settings) -> None:
    if options:
        one, zero = diagonal(np.ones(1)), np.zeros(1)
        try:
            clarabel.DefaultSolver(one, zero, one, zero, [clarabel.ZeroConeT(1)], _native(options))
        except Exception as error:  # it raises the base class for a bad value
            raise OptionError(f"Clarabel refuses the options {dict(options)}: {error}") from error


solve = Clarabel.solve
solve_plain = partial(Clarabel.solve, plain=True)
