"""Intel's oneDAL, through scikit-learn-intelex."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearnex import svm

from qpsvm.backends.sklearn_ import KernelMachine
from qpsvm.common.arrays import Floats, Matrix, dense
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.answers import Request, Skipped
from qpsvm.problems.problem import Problem


class Onedal(KernelMachine):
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
        self.seconds_per_step *= 10

    def stored(self, X: Any) -> Matrix:
        X = super().stored(X)
        if sparse.issparse(X) and self.space.problem.kernel.name == "rbf":
            # With empty sparse rows, its RBF model is far from the optimum.
            return X if np.diff(X.indptr).all() else dense(X)
        return X

    def gram_matrix(self) -> Floats:
        """scikit-learn-intelex would silently hand the work to LIBSVM."""
        raise Skipped(
            "onedal takes no Gram matrix: only the linear, poly, rbf and sigmoid kernels."
        )


solve = Onedal.solve
