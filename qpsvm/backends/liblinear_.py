"""LIBLINEAR, as scikit-learn's LinearSVC and LinearSVR."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC, LinearSVR

from qpsvm.backends.adapter import NativeSettings
from qpsvm.backends.reference import Reference
from qpsvm.numerics.threads import warning_filters_kept
from qpsvm.problems.answers import Answer, OptionError, Request, Skipped
from qpsvm.problems.problem import Problem

NO_MULTIPLIERS = "LIBLINEAR gives no multipliers, so the dual bound is that of ones fitted to w."


class Liblinear(Reference):
    name = "liblinear"
    known_options = ("tol", "max_iter", "dual")
    dense_above = 0.75
    most_steps = 1000  # scikit-learn's default, in passes over the data

    def __init__(self, problem: Problem, request: Request) -> None:
        super().__init__(problem, request)
        if problem.hard_margin:
            raise Skipped("liblinear needs a finite C.")
        given = problem.parameters
        if not given.squared and self.options.get("dual") is False:
            raise OptionError("liblinear takes dual=False only with the squared loss.")
        parameters: dict[str, Any] = {
            "C": given.C,
            "fit_intercept": given.intercept == "penalised",
            "intercept_scaling": given.intercept_scaling,
            "random_state": 0,
        }
        loss = "squared_" * given.squared
        if problem.classes is None:
            parameters |= {"loss": f"{loss}epsilon_insensitive", "epsilon": given.epsilon}
            self.estimator = partial(LinearSVR, **parameters)
        else:
            self.estimator = partial(LinearSVC, loss=f"{loss}hinge", **parameters)
        self.X = self.stored(self.space.X)
        self.seconds_per_step = 3e-9 * (self.X.size + 10 * self.space.n)

    def settings_for(self, accuracy: float) -> NativeSettings:
        return {"tol": accuracy, "max_iter": 100_000}

    def run(self, settings: NativeSettings) -> Answer:
        with warning_filters_kept:
            warnings.simplefilter("ignore", ConvergenceWarning)  # the status says as much
            return super().run(settings)

    def read(self, model: Any) -> Answer:
        w = self.space.problem.centred.outer(model.coef_.ravel())
        return Answer(None, float(np.ravel(model.intercept_)[0]), w, note=NO_MULTIPLIERS)


solve = Liblinear.solve
