"""qpsvm.SVC and SVCCV against scikit-learn's SVC and oneDAL's, each at its default tolerance."""

import os
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn import datasets, svm
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import qpsvm

MULTICLASS = {"letter.scale": {"C": 16, "gamma": 4}, "usps": {"C": 10, "gamma": 0.01}}
PATIENCE = 1.0
CS = [0.1, 0.3, 1, 3, 10, 30, 100]


def run() -> list[dict]:
    """Public data sets are used when QPSVM_DATA names their folder."""
    _warm_up()
    return [*multiclass(), small_fit(), *tuning()]


def _warm_up() -> None:
    """Compile, and start GridSearchCV's workers, so that neither is timed."""
    for width in (16, 64):
        X, y = datasets.make_blobs(2400, width, cluster_std=10, random_state=0)
        qpsvm.SVC().fit(X, y).predict(X)
    GridSearchCV(svm.SVC(), {"C": CS}, n_jobs=2).fit(X[:100], y[:100])


def multiclass() -> Iterator[dict]:
    if "QPSVM_DATA" not in os.environ:
        X, y = datasets.load_digits(return_X_y=True)
        yield from _fit_and_predict("digits", X, y, X, {"C": 10, "gamma": 0.001})
        return
    for name, options in MULTICLASS.items():
        yield from _fit_and_predict(name, *_read(name), _read(f"{name}.t")[0], options)


def _fit_and_predict(
    name: str, X: np.ndarray, y: np.ndarray, new: np.ndarray, options: dict
) -> Iterator[dict]:
    models = {"qpsvm": qpsvm.SVC(**options), "SVC": svm.SVC(**options, cache_size=2000)}
    if find_spec("sklearnex"):
        from sklearnex.svm import SVC

        models["oneDAL"] = SVC(**options, cache_size=2000)
    fits = {who: _best(partial(model.fit, X, y)) for who, model in models.items()}
    calls = {who: _best(partial(model.predict, new)) for who, model in models.items()}
    differing = np.mean(models["qpsvm"].predict(new) != models["SVC"].predict(new))
    yield _row("fit", name, X, fits, differing)
    yield _row("predict", name, new, calls, differing)


def small_fit() -> dict:
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X, y = scale(X[:300]), y[:300]
    models = {"qpsvm": qpsvm.SVC(), "SVC": svm.SVC()}
    fits = {who: _best(partial(model.fit, X, y)) for who, model in models.items()}
    differing = np.mean(models["qpsvm"].predict(X) != models["SVC"].predict(X))
    return _row("fit", "breast cancer", X, fits, differing)


def tuning() -> Iterator[dict]:
    if "QPSVM_DATA" not in os.environ:
        X, y = datasets.make_classification(5000, n_informative=10, random_state=0)
        yield _search("generated", scale(X), y)
        return
    X, y = _read("magic04")
    rows = np.random.default_rng(0).permutation(len(y))[:5000]
    yield _search("magic04", scale(X[rows]), y[rows])


def _search(name: str, X: np.ndarray, y: np.ndarray) -> dict:
    gammas = [factor / X.shape[1] for factor in (0.3, 1, 3)]
    ours = qpsvm.SVCCV(CS, gammas, cv=5)
    theirs = GridSearchCV(svm.SVC(), {"C": CS, "gamma": gammas}, cv=5, n_jobs=2)
    seconds = {
        "qpsvm": _best(partial(ours.fit, X, y)),
        "SVC": _best(partial(theirs.fit, X, y)),
    }
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    return _row("search 7 x 3, 5 folds", name, X, seconds, np.abs(scores[0] - scores[1]).max())


def _read(name: str) -> tuple[np.ndarray, np.ndarray]:
    data = qpsvm.read_data(Path(os.environ["QPSVM_DATA"], f"{name}.xz"))
    return data.X.toarray(), data.y


def _best(call: Callable[[], object]) -> float:
    """The fastest of as many runs as start within PATIENCE seconds."""
    seconds: list[float] = []
    while sum(seconds) < PATIENCE:
        seconds.append(timeit.timeit(call, number=1))
    return min(seconds)


def _row(task: str, name: str, X: np.ndarray, seconds: dict, difference: float) -> dict:
    """`difference` is the share of labels that differ from SVC's, or the largest gap in score."""
    return {
        "task": task,
        "data": f"{name}, {X.shape[0]:,} x {X.shape[1]}",
        **{f"{who} (s)": seconds.get(who, np.nan) for who in ("qpsvm", "SVC", "oneDAL")},
        "speed-up": min(s for who, s in seconds.items() if who != "qpsvm") / seconds["qpsvm"],
        "difference": float(difference),
    }
