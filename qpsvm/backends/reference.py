"""What the SVM libraries share. Each is a scikit-learn estimator, which takes the data itself."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from qpsvm.backends.adapter import Adapter, NativeSettings
from qpsvm.common.arrays import Matrix, dense
from qpsvm.formulations.features import Features
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import warning_filters_kept
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status

LARGEST_INT = 2**31 - 1  # that can be passed to C, as a number of steps
KINDS: dict[str, Any] = {
    **dict.fromkeys(("tol", "cache_size"), Real),
    **dict.fromkeys(("shrinking", "dual"), bool),
    "max_iter": Integral,
}


class Reference(Adapter):
    """A library that can neither resume nor be stopped. Its time limit is a number of steps."""

    finest = 1e-10
    name: ClassVar[str]
    most_steps: ClassVar[int]  # unless `max_iter` is set
    known_options: ClassVar[tuple[str, ...]]
    dense_above: ClassVar[float]  # the share of non-zero entries at which dense input is quicker
    estimator: Callable[..., Any]
    X: Matrix
    seconds_per_step: float  # a guess, until it is measured

    def __init__(self, problem: Problem, request: Request) -> None:
        super().__init__(problem, request)
        self.space = Features(problem)

    def check_options(self) -> None:
        check_option_names(self.options, self.known_options, self.name)
        for name, value in self.options.items():
            if not isinstance(value, KINDS[name]) or not (
                value > 0 or KINDS[name] is bool or (name, value) == ("max_iter", -1)
            ):
                raise OptionError(f"{self.name} cannot take {name}={value!r}.")

    def first_accuracy(self, tol: float) -> float:
        return tol

    def settings_for(self, accuracy: float) -> NativeSettings:
        return {"tol": accuracy}

    def stored(self, X: Any) -> Matrix:
        """X as dense or as sparse, whichever is quicker for the library."""
        entries = np.count_nonzero(X) if isinstance(X, np.ndarray) else X.nnz
        size = math.prod(X.shape)
        fits = isinstance(X, np.ndarray) or 8 * size <= self.request.memory_limit
        if not entries or (entries > self.dense_above * size and fits):
            return dense(X)
        X = sparse.csr_array(X)
        return sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)  # 32-bit indices

    @abstractmethod
    def read(self, model: Any) -> Answer:
        """A fitted estimator's numbers."""

    def converged(self, model: Any, steps: int) -> bool:
        return bool(np.sum(model.n_iter_) < steps)

    def run(self, settings: NativeSettings) -> Answer:
        limit = settings.get("max_iter", self.most_steps)
        limit = limit if 0 < limit < LARGEST_INT else LARGEST_INT  # -1 means none
        steps = int(max(1, min(limit, self.request.seconds_left / self.seconds_per_step)))
        began = clock()
        model = self._fitted(self.estimator(**{**settings, "max_iter": steps}))
        claim, word = Status.optimal, "converged"
        if not self.converged(model, steps):
            claim, word = (
                Status.iteration_limit if steps == limit else Status.time_limit,
                "max_iter",
            )
            self.seconds_per_step = (clock() - began) / steps
        # Start again if more steps would fit.
        self.paused = claim is Status.time_limit and self.request.seconds_left > clock() - began
        return replace(
            self.read(model), claim=claim, solver_status=word, settings={"max_iter": steps}
        )

    def _fitted(self, model: Any) -> Any:
        problem, rows = self.space.problem, self.space.rows
        weights = problem.weights[rows]  # NuSVC ignores class_weight, so all go in as the rows'
        with warning_filters_kept:
            model.fit(
                self.X,
                problem.y[rows] - self.space.level,
                None if (weights == 1).all() else weights,
            )
        self.iterations += int(np.sum(model.n_iter_))
        return model
