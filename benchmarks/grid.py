"""Each cell of the LIBSVM guide's grid against SVC, and `SVCCV` against `GridSearchCV`."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import geometric_mean
from typing import Any

from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import qpsvm
from benchmarks import fits, sets, solvers
from benchmarks.suite import Row, Suite, Target, seconds_cells, shape
from benchmarks.timing import once, timed
from qpsvm.common.arrays import dense

CS, GAMMAS = [2.0**k for k in range(-5, 16, 2)], [2.0**k for k in range(-15, 4, 2)]
LEAST = 0.02  # seconds that SVC must take for a cell to count
MOST_STEPS = 300_000  # after which it is taken not to converge
SEARCHED_CS = [0.1, 0.3, 1, 3, 10, 30, 100]

# The rows to take of each set.
GRID_SETS = {
    "svmguide1": (2000,),
    "magic04": (1500,),
    "svmguide3": (1243,),
    "eeg-eye-state": (1500,),
}
SEARCH_SETS = {
    "breast_cancer": (569,),
    "a9a": (2000,),
    "magic04": (5000,),
    "mnist-10k": (1000,),
    "ijcnn1": (5000,),
    "usps": (2000,),
}
STAND_INS = {"overlapping": (1500,)}


def grid(name: str, rows: int) -> Iterator[Row]:
    X, y = sets.sample(name, rows, standardise=False)
    for columns, data in {"raw": dense(X), "standardised": scale(dense(X))}.items():
        qpsvm.SVC().fit(data, y)  # loads the compiled code
        ratios = [
            r for cell in product(CS, GAMMAS) if (r := cell_ratio(data, y, *cell)) is not None
        ]
        yield {
            "set": name,
            "columns": columns,
            "size": shape(X),
            "cells": len(ratios),
            "faster and verified": sum(ratio > 1 for ratio in ratios) / len(ratios),
            "speed-up": geometric_mean(ratios) if all(ratios) else 0.0,
            "worst cell": min(ratios),
        }


def cell_ratio(X: Any, y: Any, C: float, gamma: float) -> float | None:
    """The speed-up, which is 0 without a verified answer, or None if the cell does not count."""
    theirs = solvers.classifier("SVC", C=C, gamma=gamma, max_iter=MOST_STEPS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        seconds = once(partial(theirs.fit, X, y))[0]
        if theirs.fit_status_ or seconds < LEAST:
            return None
        ours = qpsvm.SVC(C, gamma=gamma)
        least = min(once(partial(ours.fit, X, y))[0] for _ in range(2))  # the first may load code
    if least > seconds / 2:  # a close call, so SVC too has two tries
        seconds = min(seconds, once(partial(theirs.fit, X, y))[0])
    return 0.0 if ours.fit_status_ else seconds / least


def search(name: str, rows: int) -> Iterator[Row]:
    """`difference` is the largest in any mean score."""
    X, y = sets.sample(name, rows)
    X, Cs = dense(X), SEARCHED_CS
    GridSearchCV(svm.SVC(), {"C": Cs}, n_jobs=2).fit(X[:100], y[:100])  # starts its workers
    gammas = [factor / (X.shape[1] * X.var()) for factor in (0.3, 1, 3)]
    searches = {
        "qpsvm": qpsvm.SVCCV(Cs, gammas, cv=5),
        "GridSearchCV": GridSearchCV(svm.SVC(), {"C": Cs, "gamma": gammas}, cv=5, n_jobs=2),
    }
    seconds = {who: timed(partial(model.fit, X, y))[0] for who, model in searches.items()}
    ours, theirs = (model.cv_results_["mean_test_score"] for model in searches.values())
    row = {"set": name, "size": shape(X), **seconds_cells(seconds)}
    unverified = {} if searches["qpsvm"].cv_results_["verified"].all() else {"speed-up": 0.0}
    yield row | unverified | {"difference": abs(ours - theirs).max()}


GRID = Suite(
    partial(fits.cases, grid, GRID_SETS, STAND_INS),
    [Target("Share of cells", "faster and verified", least=0.98)],
)
SEARCH = Suite(
    partial(fits.cases, search, SEARCH_SETS, STAND_INS),
    [
        Target("Speed-up, geometric mean", "speed-up", least=10, mean=True),
        Target("Difference in scores", "difference", most=0.002),
    ],
)
