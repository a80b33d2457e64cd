"""OSQP's operator splitting, which takes its constraints as lower <= Mx <= upper."""

import ctypes
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import osqp
import osqp.ext_builtin

from qpsvm.backends.adapter import NativeSettings, QPAdapter
from qpsvm.backends.interrupts import Interrupted, handler_kept
from qpsvm.formulations.forms import Box, Posed, blocks, diagonal
from qpsvm.formulations.names import AS_GIVEN
from qpsvm.problems.answers import Answer, OptionError, Request
from qpsvm.problems.qp import Iterate
from qpsvm.problems.status import Status

CLAIMS = {  # by status_val
    1: Status.optimal,
    **dict.fromkeys((3, 4, 5, 6), Status.infeasible),
    **dict.fromkeys((2, 7), Status.iteration_limit),
    8: Status.time_limit,
}
AT_A_LIMIT = (2, 4, 6, 7, 8)  # the first three are its "inaccurate" endings, at either limit
ALIASES = {"polish": "polishing", "warm_start": "warm_starting"}
INTERRUPTED = 10
MISSING = 2143289344  # OSQP marks a missing number with this, not with NaN
FACTORY_MAX_ITER = 4000
RHO_INTERVAL = 50  # OSQP adapts its step size after this many iterations of one call


class Osqp(QPAdapter):
    copies = 14
    tightening = 10
    prints = True  # errors, and a notice when there is nothing to polish

    def __init__(self, qp: Posed, request: Request, plain: bool = False) -> None:
        super().__init__(qp, request, plain)
        qp = self.qp = self.qp if plain else self.qp.lifted()
        G, lower, upper = qp.G, np.full(len(qp.h), -math.inf), qp.h
        if isinstance(qp.structure, Box) and not plain:  # one row holds both of a variable's bounds
            upper = np.zeros(len(qp.structure.upper))
            G, lower = G[: len(upper)], -qp.structure.upper
        M = blocks([qp.A], [G])
        self.data = self.upper_triangle(), qp.q, M, np.r_[qp.b, lower], np.r_[qp.b, upper]
        self.solver: osqp.OSQP | None = None

    def without_aliases(self, options: NativeSettings) -> NativeSettings:
        return renamed(options)

    def check_options(self) -> None:
        one, zero = diagonal(np.ones(1)), np.zeros(1)
        try:
            osqp.OSQP().setup(one, zero, one, zero, zero, **{**self.options, "verbose": False})
        except (ValueError, TypeError, AssertionError, osqp.OSQPException) as error:
            raise OptionError(f"OSQP refuses the options {self.options}: {error!r}") from error

    def first_accuracy(self, tol: float) -> float:
        return 1e-3  # resuming costs nothing, and polishing often makes a rough answer exact

    def settings_for(self, accuracy: float) -> NativeSettings:
        return {
            **dict.fromkeys(("eps_abs", "eps_rel"), accuracy),
            **dict.fromkeys(("eps_prim_inf", "eps_dual_inf"), accuracy / 10),
            "polishing": True,
            "max_iter": 100_000,
        }

    def run(self, settings: NativeSettings) -> Answer:
        limit = settings.get("max_iter", FACTORY_MAX_ITER)
        steps = limit - self.iterations
        if self.request.every_iterate:
            steps = min(steps, RHO_INTERVAL * (1 + self.iterations // (4 * RHO_INTERVAL)))
        solver = self.solver = self.solver or self._set_up(settings)
        seconds = min(settings.get("time_limit", 1e9), max(self.request.seconds_left, 1e-3))
        changes = {name: settings[name] for name in self.settings_for(1) if name in settings}
        solver.update_settings(**{**changes, "max_iter": steps, "time_limit": seconds})
        solver.update(q=self.qp.q)  # only new data clears the status of the last call
        with handler_kept:
            result = solver.solve(raise_error=False)
        if interrupted(result):
            raise Interrupted
        claim = CLAIMS.get(result.info.status_val, Status.failed)
        self.iterations += result.info.iter
        self.paused = result.info.status_val in AT_A_LIMIT
        if self.iterations >= limit:
            self.limit = Status.iteration_limit
        elif claim is Status.time_limit or (self.paused and result.info.iter < steps):
            self.limit = Status.time_limit
        x, y = result.x, result.y
        if claim is Status.infeasible:
            x, y = result.dual_inf_cert, result.prim_inf_cert
        if claim is Status.failed:
            x, y = x * math.nan, y * math.nan
        elif self.request.formulation == AS_GIVEN:  # half of a ray is missing
            x, y = (np.where(part == MISSING, math.nan, part) for part in (x, y))
        equalities = len(self.qp.b)
        return self.answer(Iterate(x, y[equalities:], y[:equalities]), claim, result.info.status)

    def _set_up(self, settings: NativeSettings) -> osqp.OSQP:
        solver = osqp.OSQP()
        solver.setup(*self.data, **{"verbose": False, **settings})
        if self.request.start is not None:
            x, z, y = self.qp.locate(self.request.start)
            rows = len(self.data[-1]) - len(y)
            solver.warm_start(x, np.r_[y, z[:rows] - z[rows:] if len(z) > rows else z])
        return solver


def renamed(options: NativeSettings) -> NativeSettings:
    return {ALIASES.get(name, name): value for name, value in options.items()}


def interrupted(result: Any) -> bool:
    """Whether OSQP caught a Ctrl-C. One that came while it polished shows only in its C flag."""
    return bool(result.info.status_val == INTERRUPTED or _interrupt_flag()())


@cache
def _interrupt_flag() -> Callable[[], int]:
    return getattr(ctypes.CDLL(osqp.ext_builtin.__file__), "osqp_is_interrupted", lambda: 0)


solve = Osqp.solve
solve_plain = partial(Osqp.solve, plain=True)
