"""Clarabel's interior-point method. It cannot resume, so each round starts afresh."""

from functools import partial
from typing import Any

import clarabel
import numpy as np

from qpsvm.backends.adapter import NativeSettings, QPAdapter
from qpsvm.backends.interrupts import stop_callback
from qpsvm.formulations.forms import Posed, blocks, diagonal
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.answers import Answer, OptionError, Request
from qpsvm.problems.qp import Iterate
from qpsvm.problems.status import Status

CLAIMS = {
    "Solved": Status.optimal,
    **dict.fromkeys(("PrimalInfeasible", "AlmostPrimalInfeasible"), Status.infeasible),
    **dict.fromkeys(("DualInfeasible", "AlmostDualInfeasible"), Status.infeasible),
    **dict.fromkeys(("AlmostSolved", "InsufficientProgress"), Status.inaccurate),
    "MaxIterations": Status.iteration_limit,
    **dict.fromkeys(("MaxTime", "CallbackTerminated"), Status.time_limit),
}
TOLERANCES = ("tol_gap_abs", "tol_gap_rel", "tol_feas", "tol_infeas_abs", "tol_infeas_rel")
ABSOLUTE = {"static_regularization_constant": 1e-8}  # its default


class Clarabel(QPAdapter):
    copies = 20
    tightening = 1000

    def __init__(self, qp: Posed, request: Request, plain: bool = False) -> None:
        super().__init__(qp, request, plain)
        qp = self.qp = self.qp if plain else self.qp.lifted()
        cones = [clarabel.ZeroConeT(len(qp.b)), clarabel.NonnegativeConeT(len(qp.h))]
        self.data = self.upper_triangle(), qp.q, blocks([qp.A], [qp.G]), np.r_[qp.b, qp.h], cones

    def check_options(self) -> None:
        one, zero, cones = diagonal(np.ones(1)), np.zeros(1), [clarabel.ZeroConeT(1)]
        try:
            clarabel.DefaultSolver(one, zero, one, zero, cones, _native(self.options))
        except Exception as error:  # it raises the base class for a bad value
            raise OptionError(f"Clarabel refuses the options {self.options}: {error}") from error

    def settings_for(self, accuracy: float) -> NativeSettings:
        return {**dict.fromkeys(TOLERANCES, accuracy), **self.in_units(ABSOLUTE)}

    def run(self, settings: NativeSettings) -> Answer:
        native = _native(settings)
        solver = clarabel.DefaultSolver(*self.data, native)
        with stop_callback(lambda: self.request.out_of_time) as callback:
            solver.set_termination_callback(callback)
            result = solver.solve()
        self.iterations += result.iterations
        z, equalities, word = np.array(result.z), len(self.qp.b), str(result.status)
        if word.startswith("Almost"):  # which it says of a stall and of a limit alike
            if result.iterations >= native.max_iter:
                self.limit = Status.iteration_limit
            elif result.solve_time >= native.time_limit:
                self.limit = Status.time_limit
        point = Iterate(np.array(result.x), z[equalities:], z[:equalities])
        return self.answer(point, CLAIMS.get(word, Status.failed), word)


def _native(settings: NativeSettings) -> Any:
    native = clarabel.DefaultSettings()
    for name, value in {"verbose": False, "max_threads": thread_count(), **settings}.items():
        setattr(native, name, value)
    return native


solve = Clarabel.solve
solve_plain = partial(Clarabel.solve, plain=True)
