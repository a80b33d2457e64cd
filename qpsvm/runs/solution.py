"""The result of a solve."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qpsvm.common.arrays import Floats, Frozen, Indices, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.kernels.expansion import Block, Expansion, new_rows, predictions
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.verifier.certificate import Certificate


class Timings(NamedTuple):
    """Seconds spent posing the problem, in the solver and in the verifier. None is compiling."""

    build: float = 0.0
    solve: float = 0.0
    verify: float = 0.0


@dataclass(frozen=True, eq=False)
class Solution(Frozen):
    """A backend's answer with the verifier's verdict on it.

    `solver_status` is the solver's own word, and `claim` is what that word asserts, if anything.
    Where there is no model (the solver failed, or the hard margin is infeasible), the numbers are
    NaN.
    """

    problem: Problem
    formulation: str
    backend: str
    status: Status
    message: str
    certificate: Certificate | None = None
    solver_status: str = ""
    claim: Status | None = None
    iterations: int | None = None
    timings: Timings = field(default_factory=Timings)
    settings: Mapping[str, Any] = field(default_factory=dict)
    vectors: Matrix | None = None  # a kernel model's own copy of the rows where alpha is not zero
    traceback: str = ""  # of the error that made another library's solver fail
    structure: str = ""  # these two as in `Answer`
    note: str = ""
    threads: int = 1  # that the solver was allowed
    cpu_seconds: float = 0.0  # the processor time of the whole process, during `seconds`
    runs: tuple[float, ...] = ()  # in a comparison, the seconds of each repeat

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
        return self._model.primal if self._model else math.nan

    @property
    def seconds(self) -> float:
        """The time to an answer: building and solving, without verifying."""
        return self.timings.build + self.timings.solve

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
        return Expansion(kernel, b, vectors, (Block.whole(c),))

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

    def __repr__(self) -> str:
        return f"Solution({self.status}, {self.formulation} by {self.backend}: {self.message})"
