"""Any solver that qpsolvers wraps, handed a formulation's matrices as they are."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import cvxopt.solvers
import numpy as np

from qpsvm.backends.adapter import NativeSettings, QPAdapter
from qpsvm.backends.interrupts import handler_kept
from qpsvm.backends.qpsolvers_dialects import DIALECTS, QpsolversDialect
from qpsvm.common import inputs
from qpsvm.formulations.features import check_size
from qpsvm.formulations.forms import Posed, is_full, stored
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import SharedContext
from qpsvm.problems.answers import Answer, OptionError, Request, Skipped
from qpsvm.problems.boxes import Boxed
from qpsvm.problems.qp import Iterate
from qpsvm.problems.status import Status

SMALL = 10**6  # entries, up to which a solver that takes either kind gets dense matrices


def _imported() -> Any:
    """qpsolvers changes cvxopt's global options as it loads, so they are put back."""
    before = dict(cvxopt.solvers.options)
    module = import_module("qpsolvers")
    cvxopt.solvers.options.clear()
    cvxopt.solvers.options.update(before)
    return module


qpsolvers = _imported()


@contextmanager
def _without_warnings() -> Iterator[None]:
    with warnings.catch_warnings():  # it warns of endings, which the row reports
        warnings.filterwarnings("ignore", module=r"(qpsolvers|osqp)\.")
        yield


_quietly = SharedContext(_without_warnings)


class Qpsolvers(QPAdapter):
    copies = 12
    tightening = 100
    prints = True

    def __init__(self, qp: Posed, request: Request, plain: bool, name: str) -> None:
        self.name, self.dialect = name, DIALECTS.get(name, QpsolversDialect())
        super().__init__(qp, request, plain)
        self.boxed = Boxed(qp) if self.dialect.boxes else None
        rows, n = self.boxed or qp, len(qp.q)
        suits = is_full(qp.P) or n * (n + len(qp.h) + len(qp.b)) <= SMALL
        full = name in qpsolvers.dense_solvers and (suits or name not in qpsolvers.sparse_solvers)
        if full:
            check_size(qp, request.memory_limit, 4, needs_gram=True)
        parts = {"P": stored(qp.P, full), "q": qp.q}
        parts |= {"G": stored(rows.G, full), "h": rows.h} if len(rows.h) else {}
        parts |= {"A": stored(qp.A, full), "b": qp.b} if len(qp.b) else {}
        if self.boxed and len(rows.h) < len(qp.h):
            parts |= {"lb": self.boxed.lower, "ub": self.boxed.upper}
        if name == "highs":  # its wrapper passes P on as a triangle
            parts["P"] = self.upper_triangle().T.tocsc()
        elif name in ("scs", "clarabel") and not len(qp.h) + len(qp.b):
            raise Skipped(f"Without a constraint, qpsolvers would run LSQR in place of {name}.")
        self.posed = qpsolvers.Problem(**parts)

    def check_options(self) -> None:
        quiet = {name: value for name, value in self.options.items() if name != "verbose"}
        form = partial(stored, full=self.name not in qpsolvers.sparse_solvers)
        one = np.ones((1, 1))
        try:
            for name in [name for name in quiet if not self.dialect.takes(name, quiet[name])]:
                raise ValueError(f"it has no {name} that can be {quiet[name]!r}")
            self._call(qpsolvers.Problem(form(one), one[0], form(one), one[0]), quiet)
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise OptionError(
                f"{self.name} refuses the options {self.options}: {reason}"
            ) from error

    def settings_for(self, accuracy: float) -> NativeSettings:
        return self.dialect.settings_for(accuracy)

    def run(self, settings: NativeSettings) -> Answer:
        dialect, options = self.dialect, self.dialect.with_limits(settings, self.request)
        began, found = clock(), self._call(self.posed, options)
        late = clock() - began >= (options.get(dialect.time_limit or "") or math.inf)
        claim, word, iterations = dialect.ending(found)
        self.iterations += iterations or 0
        self.counts = iterations is not None
        if late and claim not in (Status.optimal, Status.infeasible):
            self.limit = Status.time_limit
        qp, rows = self.qp, self.boxed or self.qp
        z = _numbers(found.z, len(rows.h))
        if self.boxed:
            net = np.zeros(len(qp.q)) if self.posed.lb is None else _numbers(found.z_box, len(qp.q))
            z = self.boxed.multipliers(z, np.maximum(-net, 0), np.maximum(net, 0))
        point = Iterate(_numbers(found.x, len(qp.q)), z, _numbers(found.y, len(qp.b)))
        return self.answer(point, claim, word)

    def _call(self, posed: Any, options: NativeSettings) -> Any:
        with _quietly, handler_kept:
            return qpsolvers.solve_problem(posed, self.name, **options)


def _numbers(values: Any, length: int) -> Any:
    """After a failure, a wrapper gives None or nothing."""
    given = values is not None and np.size(values) == length
    return np.array(values, dtype=np.float64).ravel() if given else np.full(length, np.nan)


def solver_named(name: str) -> Callable[..., Iterator[Answer]]:
    try:
        inputs.choice(name, qpsolvers.available_solvers, "qpsolvers solver")
    except ValueError as error:
        raise ValueError(f"{error} To add one, run: pip install 'qpsolvers[NAME]'") from None
    return partial(Qpsolvers.solve, plain=True, name=name)
