"""PIQP's proximal interior-point method. It cannot resume, so each round starts afresh."""

from functools import partial
from typing import Any

import numpy as np
import piqp

from qpsvm.backends.adapter import NativeSettings, QPAdapter
from qpsvm.formulations.forms import Posed, is_full, stored
from qpsvm.problems.answers import Answer, OptionError, Request
from qpsvm.problems.boxes import Boxed
from qpsvm.problems.qp import Iterate
from qpsvm.problems.status import Status

CLAIMS = {
    "PIQP_SOLVED": Status.optimal,
    **dict.fromkeys(("PIQP_PRIMAL_INFEASIBLE", "PIQP_DUAL_INFEASIBLE"), Status.infeasible),
    "PIQP_MAX_ITER_REACHED": Status.iteration_limit,
    "PIQP_NUMERICS": Status.inaccurate,
}
TOLERANCES = ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel")


class Piqp(QPAdapter):
    copies = 10
    tightening = 1000

    def __init__(self, qp: Posed, request: Request, plain: bool = False) -> None:
        super().__init__(qp, request, plain)
        qp = self.qp = qp if plain else qp.lifted()
        boxed = self.boxed = Boxed(qp)
        self.full = is_full(qp.P) and len(boxed.h) + len(qp.b) <= 2 * len(qp.q)
        P, A, G = (stored(M, self.full) for M in (qp.P, qp.A, boxed.G))
        self.data = P, qp.q, A, qp.b, G, None, boxed.h, boxed.lower, boxed.upper

    def check_options(self) -> None:
        try:
            solver = _solver(False, {**self.options, "verbose": False})
            solver.setup(stored(np.ones((1, 1)), False), np.zeros(1))
            if solver.solve().name == "PIQP_INVALID_SETTINGS":
                raise ValueError("a value is out of range")
        except (AttributeError, TypeError, ValueError) as error:
            raise OptionError(f"PIQP refuses the options {self.options}: {error}") from error

    def settings_for(self, accuracy: float) -> NativeSettings:
        return dict.fromkeys(TOLERANCES, accuracy)

    def run(self, settings: NativeSettings) -> Answer:
        solver = _solver(self.full, settings)
        solver.setup(*self.data)
        word, found = solver.solve().name, solver.result
        self.iterations += found.info.iter
        z = self.boxed.multipliers(found.z_u, found.z_bl, found.z_bu)
        point = Iterate(found.x.copy(), z, found.y.copy())  # they are views of the solver's memory
        return self.answer(point, CLAIMS.get(word, Status.failed), word)


def _solver(full: bool, settings: NativeSettings) -> Any:
    solver = piqp.DenseSolver() if full else piqp.SparseSolver()
    for name, value in settings.items():
        setattr(solver.settings, name, value)
    return solver


solve = Piqp.solve
solve_plain = partial(Piqp.solve, plain=True)
