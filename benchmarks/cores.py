"""Two threads against one, and the share of a solve that only one thread can do."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import qpsvm
from benchmarks import families, fits, sets
from benchmarks.suite import Row, Suite, Target
from benchmarks.timing import once, timed
from qpsvm.numerics import threads

MANY = 16  # threads, for which work is cut up when the undivided share is measured


def _rbf(C: float, gamma: float, **others: Any) -> tuple[dict[str, Any]]:
    return ({"C": C, "kernel": "rbf", "gamma": gamma, **others},)


# Those that take one thread about half a second or more.
CLASSIFICATIONS = ("a9a", "w8a", "ijcnn1", "susy-30k", "eeg-eye-state", "mnist-10k")
SETS = {
    **{name: _rbf(*fits.RBF_SETS[name]) for name in (*CLASSIFICATIONS, "rt-polarity.tfidf")},
    **{
        name: _rbf(10, *families.REGRESSIONS[name], family="epsilon_svr")
        for name in ("bike-hour", "cadata", "diamonds")
    },
    "million": ({"kernel": "linear"},),
}
STAND_INS = {"one-hot": _rbf(1, 0.05), "wide-binary": _rbf(10, 0.002)}


def race(name: str, settings: dict[str, Any]) -> Iterator[Row]:
    X, y = sets.load(name)

    def solve(count: int) -> Any:
        with qpsvm.limit_threads(count):
            return qpsvm.solve(qpsvm.Problem(X, y, **settings))

    (one, _), (two, solution) = (timed(partial(solve, count)) for count in (1, 2))
    yield {
        "set": name,
        "kernel": settings["kernel"],
        "one thread (s)": one,
        "two threads (s)": two,
        "speed-up": one / two if solution.status == "optimal" else 0.0,
        "undivided": undivided(partial(solve, MANY)),
    }


def undivided(call: Callable[[], Any]) -> float:
    """The share of the call's time outside jobs that threads could share, when none helps."""
    shared, work = [], threads._Job.work

    def timed_work(job: threads._Job) -> None:
        began = time.perf_counter()
        work(job)
        shared.append(time.perf_counter() - began)

    with patch.object(threads._Crew, "call"), patch.object(threads._Job, "work", timed_work):
        seconds = once(call)[0]
    return 1 - sum(shared) / seconds


SUITE = Suite(
    partial(fits.cases, race, SETS, STAND_INS),
    [
        Target("Speed-up, geometric mean", "speed-up", least=1.7, mean=True),
        Target("Speed-up on every set", "speed-up", least=1.5),
        Target("Undivided share", "undivided", most=0.1),
    ],
)
