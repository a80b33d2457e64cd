"""qpsvm.SVC and SVCCV against scikit-learn's SVC and oneDAL's, each at its default tolerance.

`difference` is the share of labels that differ from SVC's, or the largest difference in score.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import qpsvm
from benchmarks import fits, sets, solvers
from benchmarks.predict import CALLS, SMALL_FIT
from benchmarks.suite import Cases, Row, Suite, Target, seconds_cells, shape
from benchmarks.timing import timed

FIT, PREDICT, SEARCH = "multiclass fit", "multiclass predict", "search of 7 x 3, 5 folds"
CS = [0.1, 0.3, 1, 3, 10, 30, 100]


def multiclass(name: str, C: float, gamma: float) -> Iterator[Row]:
    if sets.folder():
        (X, y), (new, _) = sets.read(name), sets.read(f"{name}.t")
        X, new = X.toarray(), new.toarray()
    else:
        X, y = sets.bundled(name)
        new = X
    models = {"qpsvm": qpsvm.SVC(C, gamma=gamma)}
    for peer in solvers.installed("SVC", "oneDAL"):
        models[peer] = solvers.classifier(peer, C=C, gamma=gamma)
    fitting = {who: timed(partial(model.fit, X, y)) for who, model in models.items()}
    predicting = {who: timed(partial(model.predict, new)) for who, model in models.items()}
    differing = np.mean(predicting["qpsvm"][1] != predicting["SVC"][1])
    yield _row(FIT, name, X, fitting, differing)
    yield _row(PREDICT, name, new, predicting, differing)


def small_fit() -> Iterator[Row]:
    X, y = sets.sample("breast_cancer", 300)
    models = {"qpsvm": qpsvm.SVC(), "SVC": svm.SVC()}
    fitting = {who: timed(partial(model.fit, X, y), CALLS) for who, model in models.items()}
    differing = np.mean(models["qpsvm"].predict(X) != models["SVC"].predict(X))
    yield _row(SMALL_FIT, "breast_cancer", X, fitting, differing)


def search(name: str) -> Iterator[Row]:
    X, y = sets.load(name)
    GridSearchCV(svm.SVC(), {"C": CS}, n_jobs=2).fit(X[:100], y[:100])  # starts its workers
    gammas = [factor / X.shape[1] for factor in (0.3, 1, 3)]
    searches = {
        "qpsvm": qpsvm.SVCCV(CS, gammas, cv=5),
        "SVC": GridSearchCV(svm.SVC(), {"C": CS, "gamma": gammas}, cv=5, n_jobs=2),
    }
    fitting = {who: timed(partial(model.fit, X, y)) for who, model in searches.items()}
    ours, theirs = (model.cv_results_["mean_test_score"] for model in searches.values())
    yield _row(SEARCH, name, X, fitting, abs(ours - theirs).max())


def _row(task: str, name: str, X: Any, runs: dict[str, Any], difference: float) -> Row:
    cells = seconds_cells({who: seconds for who, (seconds, _) in runs.items()})
    return {"task": task, "set": name, "size": shape(X), **cells, "difference": difference}


def cases() -> Cases:
    public = {name: fits.RBF_SETS[name] for name in ("letter.scale", "usps")}
    return {
        **fits.cases(multiclass, public, {"digits": fits.STAND_INS["digits"]}),
        "small": small_fit,
        "search": partial(search, "magic04-5k" if sets.folder() else "overlapping"),
    }


SUITE = Suite(
    cases,
    [
        *(
            Target(f"Speed-up of a {task}", "speed-up", least=least, where={"task": task})
            for task, least in {FIT: 2, PREDICT: 2, SMALL_FIT: 1, SEARCH: 10}.items()
        ),
        Target("Difference in a search's scores", "difference", most=0.002, where={"task": SEARCH}),
    ],
)
