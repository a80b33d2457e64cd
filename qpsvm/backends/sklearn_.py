"""scikit-learn's SVMs, that is LIBSVM, as a reference. It cannot resume or be stopped."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm

from qpsvm.backends.adapter import Adapter, NativeSettings
from qpsvm.common.arrays import dense, narrowed
from qpsvm.formulations.features import Features, check_size
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import warning_filters_kept
from qpsvm.problems.answers import Answer, OptionError, Request, Skipped, check_option_names
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status

OPTIONS: dict[str, Any] = {"tol": Real, "cache_size": Real, "max_iter": Integral, "shrinking": bool}
MAX_ITER = 10_000_000  # LIBSVM's own limit, which scikit-learn lifts
LARGEST_INT = 2**31 - 1  # that it can pass to LIBSVM, as a number of steps


class _Quiet:
    def _warn_from_fit_status(self) -> None:
        """The status says that it met a limit. A filter would hide other threads' warnings too."""


ESTIMATORS = {
    family: type(estimator.__name__, (_Quiet, estimator), {})
    for family, estimator in {
        "c_svc": svm.SVC,
        "nu_svc": svm.NuSVC,
        "one_class": svm.OneClassSVM,
        "epsilon_svr": svm.SVR,
        "nu_svr": svm.NuSVR,
    }.items()
}


class Sklearn(Adapter):
    finest = 1e-10  # it holds kernel values in float32, so nothing finer helps

    def __init__(self, problem: Problem, request: Request) -> None:
        super().__init__(problem, request)
        kernel = problem.kernel
        space = self.space = Features(problem)
        _skip_without_room(space)
        given = {"C", "epsilon", "nu"}.intersection(FAMILIES[problem.family].parameters)
        self.parameters: dict[str, Any] = {n: getattr(problem.parameters, n) for n in given}
        self.parameters["kernel"] = kernel.name
        if problem.classes is not None:  # or it would draw a seed from NumPy's global generator
            self.parameters["random_state"] = 0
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
        self.X = X if isinstance(X, np.ndarray) else _with_32_bit_indices(X)
        entries = 0 if self.parameters["kernel"] == "precomputed" else X.size
        # A guess, from the cost of two kernel rows, until it is measured.
        self.seconds_per_step = 4e-8 * space.n + (1e-8 if sparse.issparse(X) else 2e-9) * entries

    def check_options(self) -> None:
        check_option_names(self.options, OPTIONS, "sklearn")
        for name, value in self.options.items():
            if not isinstance(value, OPTIONS[name]) or not (
                value > 0 or name == "shrinking" or (name, value) == ("max_iter", -1)
            ):
                raise OptionError(f"sklearn cannot take {name}={value!r}.")

    def first_accuracy(self, tol: float) -> float:
        return tol

    def settings_for(self, accuracy: float) -> NativeSettings:
        return {"tol": accuracy}

    def run(self, settings: NativeSettings) -> Answer:
        limit, space = settings.get("max_iter", MAX_ITER), self.space
        limit = limit if 0 < limit < LARGEST_INT else LARGEST_INT  # -1 means none
        steps = int(max(1, min(limit, self.request.seconds_left / self.seconds_per_step)))
        problem, rows = space.problem, space.rows
        model = ESTIMATORS[problem.family](**self.parameters, **{**settings, "max_iter": steps})
        began = clock()
        with warning_filters_kept:  # NuSVC ignores class_weight, so all weights go in as the rows'
            model.fit(self.X, problem.y[rows] - space.level, sample_weight=problem.weights[rows])
        self.iterations += int(np.sum(model.n_iter_))
        claim = Status.optimal
        if model.fit_status_:
            claim = Status.iteration_limit if steps == limit else Status.time_limit
            self.seconds_per_step = (clock() - began) / steps
        # A time limit can only be kept as a number of steps, so start again if more would fit.
        self.paused = claim is Status.time_limit and self.request.seconds_left > clock() - began
        c = np.zeros(problem.n)
        c[rows[model.support_]] = dense(model.dual_coef_).ravel()
        alpha, budget = problem.terms.on_sides(c), problem.terms.budget
        rho = budget / alpha.sum() if problem.terms.exact_budget else 1.0  # NuSVC divides by it
        return replace(
            space.answer(rho * alpha, rho * model.intercept_[0]),
            claim=claim,
            solver_status="max_iter" if model.fit_status_ else "converged",
            settings={"max_iter": steps},
        )


def _skip_without_room(space: Features) -> None:
    """Where the sums leave a class no multiplier below its bound, LIBSVM's rho is infinite."""
    terms = space.terms
    if terms.homogeneous:
        needed = terms.total or (terms.budget or 0.0) / 2
        if any(needed > (1 - 1e-12) * space.C[space.y == y].sum() for y in np.unique(space.y)):
            raise Skipped("scikit-learn finds no finite intercept at the largest feasible nu.")


def _with_32_bit_indices(X: Any) -> sparse.csr_matrix:
    X = narrowed(X)  # empty columns change no kernel value
    return sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)  # takes the least type


solve = Sklearn.solve
