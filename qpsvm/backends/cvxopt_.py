"""cvxopt's interior-point method, with a Newton step that uses the QP's structure."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cvxopt import matrix, misc, solvers, spmatrix

from qpsvm.backends.adapter import NativeSettings, QPAdapter
from qpsvm.backends.kkt import factoriser
from qpsvm.common.arrays import Floats
from qpsvm.formulations.forms import Posed
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.qp import Iterate
from qpsvm.problems.status import Status

OPTIONS = ("abstol", "reltol", "feastol", "maxiters", "refinement", "show_progress")
MAXITERS = 100  # cvxopt's own default
INSIDE = 0.01  # how far a warm start is moved off the boundary, relative to its size


class Cvxopt(QPAdapter):
    @classmethod
    def copies_needed(cls, dual: bool, plain: bool) -> float:
        return 4 if dual else 20 if plain else 8

    def __init__(self, qp: Posed, request: Request, plain: bool = False) -> None:
        super().__init__(qp, request, plain)
        if plain or qp.structure is None:
            P, G, A = (_converted(M) for M in (qp.P, qp.G, qp.A))
            cones = {"l": len(qp.h), "q": [], "s": []}
            self.factorise = partial(misc.kkt_chol2(G, cones, A), H=P)
        else:
            P, G, A = (_operator(M) for M in (qp.hessian, qp.G, qp.A))
            self.factorise, self.structure = partial(_structured, factoriser(qp)), "KKT solver"
        self.arguments = dict(P=P, q=_column(qp.q), G=G, h=_column(qp.h), A=A, b=_column(qp.b))  # noqa: C408
        self.iterate = None if request.start is None else self._inside(qp.locate(request.start))
        self.factorisations = 0

    def check_options(self) -> None:
        check_option_names(self.options, OPTIONS, "cvxopt")  # it ignores what it does not know
        for name, value in self.options.items():
            kind = int | float if name.endswith("tol") else int
            if not isinstance(value, kind) or not (
                value > 0 if name in ("maxiters", "feastol") else value >= 0
            ):
                raise OptionError(f"cvxopt cannot take {name}={value!r}.")
        if self.options.get("abstol") == self.options.get("reltol") == 0:
            raise OptionError("cvxopt needs abstol or reltol to be above 0.")

    def first_accuracy(self, tol: float) -> float:
        return tol / 4

    def settings_for(self, accuracy: float) -> NativeSettings:
        # An absolute tolerance ends early a problem whose optimum is small, but one of 0 needs it.
        abstol = (accuracy * self.unit) ** 2 if self.qp.may_vanish else 0.0
        abstol = accuracy if self.options.get("reltol") == 0 else abstol
        return {"abstol": abstol, "reltol": accuracy, "feastol": max(accuracy, 1e-9)}

    def run(self, settings: NativeSettings) -> Answer:
        limit = settings.get("maxiters", MAXITERS)
        steps = 1 if self.request.every_iterate else limit - self.iterations
        try:
            result = self._call(settings, steps)
        except (ValueError, ArithmeticError):
            # Diverging iterates end in an error, and are the ray: repeat all but the last steps.
            if self.factorisations <= 3:
                raise
            result = self._call(settings, self.factorisations - 3)
        self.iterate = {name: result[name] for name in "xszy"}
        self.iterations += result["iterations"]
        if self.iterations >= limit:
            self.limit = Status.iteration_limit
        self.paused = result["iterations"] == steps
        if result["status"] == "optimal":
            claim = Status.optimal
        elif self.request.out_of_time:
            claim = Status.time_limit
        else:
            claim = Status.iteration_limit if self.paused else Status.inaccurate
        point = Iterate(*(_view(result[name]) for name in "xzy"))
        return self.answer(point, claim, result["status"])

    def _call(self, settings: NativeSettings, steps: int) -> dict[str, Any]:
        self.factorisations = 0
        with np.errstate(all="ignore"):
            return solvers.coneqp(
                **self.arguments,
                initvals=self.iterate,
                kktsolver=self._kktsolver,
                options={"show_progress": False, **settings, "maxiters": steps},
            )

    def _kktsolver(self, scaling: dict[str, Any]) -> Callable[..., None]:
        self.factorisations += 1
        if self.factorisations > 2 and self.request.out_of_time:
            raise ArithmeticError  # cvxopt has no time limit, but this makes it return its iterate
        return self.factorise(scaling)

    def _inside(self, point: Iterate) -> dict[str, Any] | None:
        x, z, y = point
        s = self.qp.h - self.qp.G @ x
        if not (s.max(initial=0) > 0 and z.max(initial=0) > 0):
            return None
        s, z = (np.maximum(part, INSIDE * part[part > 0].mean()) for part in (s, z))
        return {"x": _column(x), "s": _column(s), "z": _column(z), "y": _column(y)}


def _structured(factorise: Callable[..., Any], scaling: dict[str, Any]) -> Callable[..., None]:
    """cvxopt's `kktsolver`: it solves in place, and wants dz back scaled."""
    root = _view(scaling["di"]).copy()
    step = factorise(root * root)

    def solve_in_place(*vectors: Any) -> None:
        x, y, z = map(_view, vectors)
        x[:], dz, y[:] = step(x, z, y)
        z[:] = dz / root

    return solve_in_place


def _operator(M: Any) -> Callable[..., None]:
    """M as the function v := alpha M u + beta v, so that cvxopt needs no copy of it."""
    transposed = getattr(M, "T", M)

    def apply(u: Any, v: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
        out = _view(v)
        out[:] = alpha * ((M if trans == "N" else transposed) @ _view(u)) + beta * out

    return apply


def _converted(M: Any) -> Any:
    if isinstance(M, np.ndarray):
        return matrix(M)
    if 16 * M.nnz > M.shape[0] * M.shape[1]:  # cvxopt's sparse products are slow on full matrices
        return matrix(M.toarray())
    M = M.tocoo()
    return spmatrix(M.data, M.row.tolist(), M.col.tolist(), M.shape)


def _column(vector: Floats) -> Any:
    return matrix(vector, (len(vector), 1), "d")


def _view(column: Any) -> Floats:
    return np.asarray(column).ravel()


solve = Cvxopt.solve
solve_plain = partial(Cvxopt.solve, plain=True)
