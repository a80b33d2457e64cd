"""scikit-learn's SVMs, that is LIBSVM, as a reference. It cannot resume or be stopped."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import svm

from qpsvm.backends.reference import Reference
from qpsvm.common.arrays import Floats, dense, narrowed
from qpsvm.formulations.features import Features, check_size
from qpsvm.problems.answers import Answer, Request, Skipped
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem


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


class LibsvmLike(Reference):
    """A library with the estimators of `sklearn.svm`."""

    known_options = ("tol", "max_iter", "cache_size", "shrinking")
    estimators: ClassVar[dict[str, type]]  # by family

    def __init__(self, problem: Problem, request: Request) -> None:
        super().__init__(problem, request)
        kernel, space = problem.kernel, self.space
        _skip_without_room(space)
        given = {"C", "epsilon", "nu"}.intersection(FAMILIES[problem.family].parameters)
        parameters: dict[str, Any] = {name: getattr(problem.parameters, name) for name in given}
        parameters["kernel"] = kernel.name
        if problem.classes is not None:  # or it would draw a seed from NumPy's global generator
            parameters["random_state"] = 0
        if problem.linear:
            self.X = self.stored(narrowed(space.X))  # empty columns change no kernel value
        elif kernel.name in ("poly", "rbf", "sigmoid") and not problem.delta:
            self.X = self.stored(narrowed(problem.X[space.rows]))
            parameters |= {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
        else:
            self.X, parameters["kernel"] = self.gram_matrix(), "precomputed"
        self.estimator = partial(self.estimators[problem.family], **parameters)
        entries = 0 if parameters["kernel"] == "precomputed" else self.X.size
        per_entry = 1e-8 if sparse.issparse(self.X) else 2e-9
        self.seconds_per_step = 4e-8 * space.n + per_entry * entries  # for two kernel rows

    def gram_matrix(self) -> Floats:
        problem = self.space.problem
        check_size(problem, self.request.memory_limit, 2)
        return problem.gram.block(self.space.rows)

    def read(self, model: Any) -> Answer:
        problem = self.space.problem
        c = np.zeros(problem.n)
        c[self.space.rows[model.support_]] = dense(model.dual_coef_).ravel()
        alpha, budget = problem.terms.on_sides(c), problem.terms.budget
        rho = budget / alpha.sum() if problem.terms.exact_budget else 1.0  # NuSVC divides by it
        b = rho * np.ravel(model.intercept_)  # oneDAL has none if it has no support vector
        return self.space.answer(rho * alpha, b if len(b) else None)


class Sklearn(LibsvmLike):
    name = "sklearn"
    dense_above = 0.08
    estimators = ESTIMATORS
    most_steps = 10_000_000  # LIBSVM's own limit, which scikit-learn lifts

    def converged(self, model: Any, steps: int) -> bool:
        return not model.fit_status_


def _skip_without_room(space: Features) -> None:
    """Where the sums leave a class no multiplier below its bound, LIBSVM's rho is infinite."""
    terms = space.terms
    if terms.homogeneous:
        needed = terms.total or (terms.budget or 0.0) / 2
        if any(needed > (1 - 1e-12) * space.C[space.y == y].sum() for y in np.unique(space.y)):
            raise Skipped("scikit-learn finds no finite intercept at the largest feasible nu.")


solve = Sklearn.solve
