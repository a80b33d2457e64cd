"""The cvxopt backend against the dense textbook call."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cvxopt
import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from benchmarks import sets, solvers
from benchmarks.suite import Row, Suite, Target, shape
from benchmarks.timing import timed

SPEED_UPS = {"rbf": 4, "linear": 100}


def textbook(X: Any, y: Any, kernel: str) -> Any:
    """The dual at C = 1 as tutorials pose it: every matrix dense, and cvxopt's defaults."""
    n = len(y)
    P = np.outer(y, y) * pairwise_kernels(X, metric=kernel)
    G, h = np.vstack([-np.eye(n), np.eye(n)]), np.r_[np.zeros(n), np.ones(n)]
    arguments = map(cvxopt.matrix, (P, -np.ones(n), G, h, y[None, :], np.zeros(1)))
    return np.ravel(cvxopt.solvers.qp(*arguments, options={"show_progress": False})["x"])


def measure(n: int) -> Iterator[Row]:
    X, y = sets.overlapping(n)
    for kernel in SPEED_UPS:
        ours, solution = solvers.ours(X, y, "cvxopt", kernel=kernel, gamma="auto")
        theirs = solvers.judged(solution.problem, *timed(partial(textbook, X, y, kernel)))
        row = {"kernel": kernel, "size": shape(X), "qpsvm": ours, "textbook": theirs}
        yield row | {"speed-up": ours.against([theirs])}


SUITE = Suite(
    lambda: {str(n): partial(measure, n) for n in (1500, 2000)},
    [
        Target(f"Speed-up, {kernel}", "speed-up", least=least, where={"kernel": kernel})
        for kernel, least in SPEED_UPS.items()
    ],
)
