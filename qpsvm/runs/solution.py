"""The result of a solve."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from qpsvm.common.arrays import Floats, Frozen, Indices, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.kernels.expansion import Blocks, Expansion, new_rows, predictions
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.problems.status import Status
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.qp_conditions import QPCertificate

AnyOutcome = TypeVar("AnyOutcome", bound="Outcome")


class Timings(NamedTuple):
    """Seconds spent posing the problem, in the solver and in the verifier. None is compiling."""

    build: float = 0.0
    solve: float = 0.0
    verify: float = 0.0


@dataclass(frozen=True, eq=False)
class Outcome(Frozen):
    """A backend's answer with the verifier's verdict on it.

    `solver_status` is the solver's own word, and `claim` is what that word asserts, if anything.
    """

    problem: Any
    formulation: str
    backend: str
    status: Status
    message: str
    certificate: Any = None
    solver_status: str = ""
    claim: Status | None = None
    iterations: int | None = None
    effort: int = 0  # a built-in solver's iterations, as `max_iter` counts them
    timings: Timings = field(default_factory=Timings)
    settings: Mapping[str, Any] = field(default_factory=dict)
    traceback: str = ""  # of the error that made another library's solver fail
    structure: str = ""  # these two as in `Answer`
    note: str = ""
    threads: int = 1  # that the solver was allowed
    cpu_seconds: float = 0.0  # the processor time of the whole process, during `seconds`
    runs: tuple[float, ...] = ()  # in a comparison, the seconds of each repeat

    @property
    def seconds(self) -> float:
        """The time to an answer: building and solving, without verifying."""
        return self.timings.build + self.timings.solve

    def __repr__(self) -> str:
        by = f"{self.formulation} by {self.backend}"
        return f"{type(self).__name__}({self.status}, {by}: {self.message})"


@dataclass(frozen=True, eq=False, repr=False)
class QPSolution(Outcome):
    """The outcome for a general QP. Where there is no point, the numbers are NaN."""

    problem: QP
    certificate: QPCertificate | None = None

    @property
    def _point(self) -> QPCertificate | None:
        return None if self.status is Status.infeasible else self.certificate

    @property
    def x(self) -> Floats:
        return self._point.x if self._point else np.full(len(self.problem.q), np.nan)

    @property
    def z(self) -> Floats:
        """The multipliers of Gx <= h."""
        return self._point.z if self._point else np.full(len(self.problem.h), np.nan)

    @property
    def y(self) -> Floats:
        """The multipliers of Ax = b."""
        return self._point.y if self._point else np.full(len(self.problem.b), np.nan)

    @property
    def objective(self) -> float:
        return self._point.objective if self._point else math.nan


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Outcome):
    """The outcome for an SVM.

    Where there is no model (the solver failed, or the hard margin is infeasible), the numbers are
    NaN.
    """

    problem: Problem
    certificate: Certificate | None = None
    vectors: Matrix | None = None  # a kernel model's own copy of the rows where alpha is not zero

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        super().__setstate__(state)
        if self.certificate:  # so that the certificate can be plotted by itself
            vars(self.certificate)["problem"] = self.problem

    @property
    def _model(self) -> Certificate | None:
        return None if self.status is Status.infeasible else self.certificate

    @property
    def alpha(self) -> Floats:
        """The feasible multipliers that the certificate used, one per input row."""
        return self._model.alpha if self._model else np.full(self.problem.n, np.nan)

    @property
    def b(self) -> float:
        return self._model.b if self._model else math.nan

    @property
    def w(self) -> Floats | None:
        """The weights of a linear model, else None."""
        return self._model.w if self._model else None

    @property
    def support(self) -> Indices:
        return self._model.support if self._model else np.empty(0, np.intp)

    @property
    def objective(self) -> float:
        return self._model.objective if self._model else math.nan

    @cached_property
    def _expansion(self) -> Expansion:
        if (found := self._model) is None:
            raise ValueError(f"There is no model, as the status is {self.status}. {self.message}")
        kernel, b = self.problem.kernel, np.array([found.b / found.divisor])
        if found.w is not None:
            w = found.w if found.divisor == 1 else found.w / found.divisor  # it may be very wide
            return Expansion(kernel, b, w=w[None], centre=self.problem.centred)
        rows = np.flatnonzero(found.alpha)
        c = (found.alpha * found.y)[None, rows] / found.divisor
        vectors = rows if self.vectors is None else self.vectors
        return Expansion(kernel, b, vectors, Blocks.whole(c))

    def decision_function(self, X: Any) -> Floats:
        """f(x) for each row. For a precomputed kernel, X holds values against the training rows."""
        expansion, problem, columns = self._expansion, self.problem, self.problem.columns
        if columns is not None and tuple(getattr(X, "columns", columns)) != columns:
            raise ValueError(f"X must have the training data's columns, in order: {list(columns)}.")
        return expansion.values(new_rows(X, problem.X.shape[1], problem.kernel))[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label as y spelled it, or its value, or -1 for an outlier and else +1."""
        task = FAMILIES[self.problem.family].task
        return predictions(self.decision_function(X), task, self.problem.classes)


def kept_rows(problem: Problem, certificate: Certificate) -> Matrix | None:
    """What goes in `Solution.vectors`."""
    if problem.kernel.name in ("linear", "precomputed"):
        return None
    return problem.X[np.flatnonzero(certificate.alpha)]


def solution_of(certificate: Certificate) -> Solution:
    """The numbers that a certificate judged, as a model that predicts."""
    if (problem := certificate.problem) is None:
        raise ValueError(
            "This certificate was stored without its rows of X. Use one from verify or solve."
        )
    given = certificate.as_given()
    verified = Status.optimal if given.optimal else Status.kkt if given.kkt else None
    status = verified or (Status.infeasible if given.infeasible else Status.inaccurate)
    vectors = kept_rows(problem, given)
    return Solution(problem, "kernel_dual", "verify", status, given.verdict, given, vectors=vectors)


def outcome_of(problem: Problem | QP, *parts: Any, **more: Any) -> Outcome:
    """An outcome of the kind that suits the problem."""
    if isinstance(problem, QP):
        return QPSolution(problem, *parts, **more)
    return Solution(problem, *parts, **more)
