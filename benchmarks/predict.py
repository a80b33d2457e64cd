"""Predicting many rows, and a `solve` of 300."""

from collections.abc import Iterator
from functools import partial

import qpsvm
from benchmarks import fits, sets, solvers
from benchmarks.suite import Cases, Row, Suite, Target, seconds_cells, shape
from benchmarks.timing import timed

DECISION, VOTE, SMALL_FIT = "decision_function", "predict", "solve"
CALLS = 100  # a run of one small fit would be too short to time


def decision(name: str, C: float, gamma: float) -> Iterator[Row]:
    """Each solver's own model. `difference` is the most that f(x) differs from SVC's."""
    X, y = sets.load(name)
    models = {"qpsvm": qpsvm.solve(qpsvm.Problem(X, y, C, "rbf", gamma))}
    for peer in solvers.installed("SVC", "oneDAL"):
        models[peer] = solvers.classifier(peer, C=C, gamma=gamma).fit(X, y)
    runs = {who: timed(partial(model.decision_function, X)) for who, model in models.items()}
    cells = seconds_cells({who: seconds for who, (seconds, _) in runs.items()})
    difference = abs(runs["qpsvm"][1] - runs["SVC"][1]).max()
    yield {"task": DECISION, "set": name, "size": shape(X), **cells, "difference": difference}


def vote(name: str, C: float, gamma: float) -> Iterator[Row]:
    """Of many classes, on the test rows. `difference` is the share of labels unlike SVC's."""
    (X, y), new = sets.read(name), sets.read(f"{name}.t")[0].toarray()
    models = {"qpsvm": qpsvm.SVC(C, gamma=gamma)}
    for peer in solvers.installed("SVC", "oneDAL"):
        models[peer] = solvers.classifier(peer, C=C, gamma=gamma)
    runs = {who: timed(partial(m.fit(X.toarray(), y).predict, new)) for who, m in models.items()}
    cells = seconds_cells({who: seconds for who, (seconds, _) in runs.items()})
    difference = (runs["qpsvm"][1] != runs["SVC"][1]).mean()
    yield {"task": VOTE, "set": name, "size": shape(new), **cells, "difference": difference}


def small_fit() -> Iterator[Row]:
    X, y = sets.sample("breast_cancer", 300)
    for kernel in ("rbf", "linear"):
        model = solvers.classifier("SVC", kernel=kernel)
        ours, solution = timed(lambda k=kernel: qpsvm.solve(qpsvm.Problem(X, y, kernel=k)), CALLS)
        cells = seconds_cells({"qpsvm": ours, "SVC": timed(partial(model.fit, X, y), CALLS)[0]})
        cells["difference"] = abs(solution.decision_function(X) - model.decision_function(X)).max()
        yield {"task": SMALL_FIT, "set": f"breast_cancer, {kernel}", "size": shape(X), **cells}


def cases() -> Cases:
    public = {name: fits.RBF_SETS[name] for name in ("magic04", "usps")}
    stand_ins = {name: fits.STAND_INS[name] for name in ("overlapping", "digits")}
    many = {name: fits.RBF_SETS[name] for name in ("letter.scale", "usps")}
    votes = {f"{name}-classes": case for name, case in fits.cases(vote, many, {}).items()}
    return {**fits.cases(decision, public, stand_ins), **votes, "small": small_fit}


SUITE = Suite(
    cases,
    [
        Target("Speed-up of `decision_function`", "speed-up", least=2, where={"task": DECISION}),
        Target("Speed-up of `predict`", "speed-up", least=2, where={"task": VOTE}),
        Target("Speed-up of a solve of 300 rows", "speed-up", least=1, where={"task": SMALL_FIT}),
    ],
)
