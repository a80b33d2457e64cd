"""Intel's oneDAL, through scikit-learn-intelex."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearnex import svm

from qpsvm.backends.sklearn_ import LibsvmLike
from qpsvm.common.arrays import Floats, Matrix, dense
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.answers import Request, Skipped
from qpsvm.problems.problem import Problem


class Onedal(LibsvmLike):
    name = "onedal"
    dense_above = 0.15
    most_steps = 10_000  # its default. A step solves a working set of many rows
    estimators: ClassVar = {
        "c_svc": svm.SVC,
        "nu_svc": svm.NuSVC,
        "epsilon_svr": svm.SVR,
        "nu_svr": svm.NuSVR,
    }

    def __init__(self, problem: Problem, request: Request) -> None:
        super().__init__(problem, request)
        self.estimator = partial(self.estimator, n_jobs=thread_count())
        self.seconds_per_step *= 50

    def stored(self, X: Any) -> Matrix:
        X = super().stored(X)
        rbf = self.space.problem.kernel.name == "rbf"
        if isinstance(X, np.ndarray) or not rbf or np.diff(X.indptr).all():
            return X
        if 8 * math.prod(X.shape) > self.request.memory_limit:
            raise Skipped("With empty rows, onedal needs dense data. Raise memory_limit for that.")
        return dense(X)  # with empty sparse rows, its RBF model is far from the optimum

    def gram_matrix(self) -> Floats:
        """scikit-learn-intelex would silently hand the work to LIBSVM."""
        raise Skipped(
            "onedal takes no Gram matrix: only the linear, poly, rbf and sigmoid kernels."
        )


solve = Onedal.solve
