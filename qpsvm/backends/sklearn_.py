"""scikit-learn's SVC, that is LIBSVM, as a reference. It cannot resume or be stopped."""

import warnings
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from qpsvm.backends.tightening import Adapter, Settings
from qpsvm.core.arrays import dense
from qpsvm.core.compiled import clock
from qpsvm.core.exchange import Answer, OptionError, Request, check_option_names
from qpsvm.core.problem import Problem
from qpsvm.core.status import Status
from qpsvm.formulations.space import Space, check_size

OPTIONS: dict[str, Any] = {"tol": Real, "cache_size": Real, "max_iter": Integral, "shrinking": bool}
MAX_ITER = 10_000_000  # LIBSVM's own limit, which scikit-learn lifts


class Sklearn(Adapter):
    finest = 1e-10  # it holds kernel values in float32, so nothing finer helps

    def __init__(self, problem: Problem, request: Request) -> None:
        _check(request.options)
        super().__init__(problem, request)
        kernel = problem.kernel
        space = self.space = Space(problem)
        self.parameters: dict[str, Any] = {"C": problem.C, "kernel": kernel.name}
        if problem.linear:
            X = space.X
        elif kernel.name in ("poly", "rbf", "sigmoid") and not problem.delta:
            X = problem.X[space.rows]
            self.parameters |= {
                "gamma": kernel.gamma,
                "degree": kernel.degree,
                "coef0": kernel.coef0,
            }
        else:
            check_size(problem, request.memory_limit, 2)
            X, self.parameters["kernel"] = problem.gram.block(space.rows), "precomputed"
        if not isinstance(X, np.ndarray):  # it takes only 32-bit indices
            X = sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
        self.X = X
        entries = 0 if self.parameters["kernel"] == "precomputed" else X.size
        # A guess, from the cost of two kernel rows, until it is measured.
        self.seconds_per_step = 4e-8 * space.n + (1e-8 if sparse.issparse(X) else 2e-9) * entries

    def first_accuracy(self, tol: float) -> float:
        return tol

    def settings_for(self, accuracy: float) -> Settings:
        return {"tol": accuracy}

    def run(self, settings: Settings) -> Answer:
        limit, space = settings.get("max_iter", MAX_ITER), self.space
        steps = int(max(1, min(limit, self.request.seconds_left / self.seconds_per_step)))
        model, began = SVC(**self.parameters, **{**settings, "max_iter": steps}), clock()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(self.X, space.y, sample_weight=space.problem.weights[space.rows])
        self.iterations += int(model.n_iter_[0])
        claim = Status.optimal
        if model.fit_status_:
            claim = Status.iteration_limit if steps == limit else Status.time_limit
            self.seconds_per_step = (clock() - began) / steps
        # A time limit can only be kept as a number of steps, so start again if more would fit.
        self.paused = claim is Status.time_limit and self.request.seconds_left > clock() - began
        alpha = np.zeros(space.n)
        alpha[model.support_] = np.abs(dense(model.dual_coef_)[0])
        return replace(
            space.answer(alpha, model.intercept_[0]),
            claim=claim,
            solver_status="max_iter" if model.fit_status_ else "converged",
            settings={"max_iter": steps},
        )


def _check(options: Settings) -> None:
    check_option_names(options, OPTIONS, "sklearn")
    for name, value in options.items():
        if not isinstance(value, OPTIONS[name]) or not (name == "shrinking" or value > 0):
            raise OptionError(f"sklearn cannot take {name}={value!r}.")


solve = Sklearn.solve
