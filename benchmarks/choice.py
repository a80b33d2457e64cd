"""`auto` against each built-in solver, on linear problems of many shapes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import qpsvm
from benchmarks import sets
from benchmarks.suite import Cases, Row, Suite, Target, shape
from benchmarks.timing import timed

SOLVERS = ("smo", "newton", "coordinate")
HOPELESS = 3  # times as long as `auto`, after which a solver is stopped
LIBLINEAR = {"squared": True, "intercept": "penalised"}

# Each case's set and settings.
PUBLIC: dict[str, tuple[str, dict[str, Any]]] = {
    "heart_scale": ("heart_scale", {"C": 1}),
    "svmguide1": ("svmguide1", {"C": 100}),
    "a9a": ("a9a", {"C": 0.01}),
    "mnist-soft": ("mnist-10k", {"C": 0.01}),
    "mnist-hard": ("mnist-10k", {"C": 10}),
    "rt-polarity": ("rt-polarity.tfidf", {"C": 1}),
    "rt-polarity-squared": ("rt-polarity.tfidf", {"C": 100, **LIBLINEAR}),
    "cadata": ("cadata", {"family": "nu_svr", "C": 1}),
    "w8a": ("w8a", {"C": 1}),
    "usps": ("usps", {"family": "nu_svc", "nu": 0.4}),
    "leukemia": ("leukemia", {"C": 1}),
    "kin8nm": ("kin8nm", {"family": "quantile", "C": 10}),
}
GENERATED: dict[str, tuple[str, dict[str, Any]]] = {
    "wide-binary": ("wide-binary", {"C": 0.01}),
    "text": ("text", {"C": 10}),
    "one-hot": ("one-hot", {"C": 1, **LIBLINEAR}),
}


def race(name: str, settings: dict[str, Any]) -> Iterator[Row]:
    X, y = sets.load(name)

    def solve(backend: str, limit: float | None) -> Any:
        return qpsvm.solve(qpsvm.Problem(X, y, **settings), backend=backend, time_limit=limit)

    ours, solution = timed(partial(solve, "auto", None))
    runs = {solver: timed(partial(solve, solver, HOPELESS * ours)) for solver in SOLVERS}
    seconds = {who: took if run.status == "optimal" else None for who, (took, run) in runs.items()}
    best = min(took or HOPELESS * ours for took in seconds.values())
    yield {
        "set": name,
        "size": shape(X),
        "problem": ", ".join(f"{key}={value}" for key, value in settings.items()),
        "auto (s)": ours,
        "ends in": solution.settings["solver"],
        **{f"{who} (s)": took for who, took in seconds.items()},
        "over the best": ours / best if solution.status == "optimal" else float("inf"),
    }


def cases() -> Cases:
    chosen = (PUBLIC if sets.folder() else {}) | GENERATED
    return {case: partial(race, *arguments) for case, arguments in chosen.items()}


SUITE = Suite(cases, [Target("Time over the best", "over the best", most=2)])
