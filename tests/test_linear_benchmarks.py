from functools import partial
from pathlib import Path

import pytest


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    import benchmarks.__main__

    monkeypatch.setattr(benchmarks.timing, "SETTLE", 0)
    monkeypatch.setitem(benchmarks.sets.MADE, "tiny", partial(benchmarks.sets.overlapping, 80))
    return benchmarks


def test_auto_is_set_against_the_best_verified_solver(bench, monkeypatch):
    monkeypatch.setattr(bench.choice, "HOPELESS", 1e4)
    (row,) = bench.choice.race("tiny", {"C": 1})
    best = min(row[f"{solver} (s)"] for solver in bench.choice.SOLVERS)
    assert (row["ends in"], row["over the best"]) == ("smo", row["auto (s)"] / best)


@pytest.mark.parametrize("case", [("iris", "LinearSVC"), ("diabetes", "LinearSVR")])
def test_each_loss_of_an_estimator_is_timed_and_verified(bench, case):
    rows = list(bench.families.linear_fit(*case))
    assert [row["loss"] for row in rows] == list(bench.families.LOSSES[case[1]])
    assert all(row["speed-up"] == row["scikit-learn (s)"] / row["qpsvm (s)"] for row in rows)
