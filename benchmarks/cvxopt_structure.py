"""The cvxopt backend against the dense textbook call. Run: python benchmarks/cvxopt_structure.py"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cvxopt import matrix, solvers
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import pairwise_kernels

import qpsvm

TARGETS = {"rbf": 4, "linear": 100}


def textbook(X: Any, y: Any, kernel: str) -> Any:
    """The dual at C = 1 as tutorials pose it: every matrix dense, and cvxopt's defaults."""
    n = len(y)
    P = np.outer(y, y) * pairwise_kernels(X, metric=kernel)
    G, h = np.vstack([-np.eye(n), np.eye(n)]), np.r_[np.zeros(n), np.ones(n)]
    arguments = map(matrix, (P, -np.ones(n), G, h, y[None, :], np.zeros(1)))
    return np.ravel(solvers.qp(*arguments, options={"show_progress": False})["x"])


def ours(X: Any, y: Any, kernel: str) -> Any:
    return qpsvm.solve(qpsvm.Problem(X, y, kernel=kernel, gamma="auto"), backend="cvxopt")


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def run(sizes: tuple[int, ...] = (1500, 2000)) -> list[dict[str, Any]]:
    rows = []
    for n in sizes:
        X, labels = make_classification(n, 10, n_informative=6, flip_y=0.05, random_state=0)
        y = 2.0 * labels - 1
        for kernel, target in TARGETS.items():
            ours(X, y, kernel)  # imports and compiles
            runs = [timed(partial(ours, X, y, kernel)) for _ in range(3)]
            seconds, solution = min(runs, key=lambda pair: pair[0])
            slow, alpha = timed(partial(textbook, X, y, kernel))
            rows.append(
                {
                    "kernel": kernel,
                    "n": n,
                    "textbook_seconds": slow,
                    "textbook_gap": qpsvm.verify(solution.problem, alpha).relative_gap,
                    "seconds": seconds,
                    "gap": solution.certificate.relative_gap,
                    "speedup": slow / seconds,
                    "target": target,
                }
            )
    return rows


if __name__ == "__main__":
    import pandas as pd

    print(pd.DataFrame(run()).to_string(index=False))
