import math

import pandas as pd
import pytest
from matplotlib.figure import Figure

import qpsvm
from qpsvm.studies import statistics

A, B = ("kernel_dual", "a"), ("kernel_dual", "b")


def results(*runs):
    table = pd.DataFrame(runs, columns=["C", "backend", "status", "claimed", "seconds"])
    return table.assign(data="d", kernel="linear", gamma=math.nan, formulation="kernel_dual")


THREE = results(
    (1, "a", "optimal", True, 0.99),
    (1, "b", "optimal", True, 1.98),
    (2, "a", "inaccurate", True, 0.001),
    (2, "b", "optimal", True, 3.99),
    (3, "a", "failed", False, math.nan),
    (3, "b", "time_limit", False, 8.0),
)


def test_false_claims_are_counted():
    table = statistics.reliability(THREE)
    assert table.loc[A, ["runs", "verified", "claims", "false_claims"]].tolist() == [3, 1, 2, 1]
    assert table.loc[B, ["share", "false_claims"]].tolist() == [2 / 3, 0]


def test_a_quick_wrong_answer_costs_the_time_limit():
    means = statistics.shifted_geometric_means(statistics.times_to_verified(THREE), 7.99)
    assert means[A] == pytest.approx(4 - 0.01)  # the cube root of 1 x 8 x 8
    assert means[B] == pytest.approx((1.99 * 4 * 8) ** (1 / 3) - 0.01)


def test_failing_never_beats_a_late_success():
    times = statistics.times_to_verified(THREE[THREE["C"] == 2])
    assert statistics.shifted_geometric_means(times, 3.0).tolist() == pytest.approx([3.99, 3.99])


@pytest.mark.parametrize(("failures", "median"), [(0, 2), (1, 3), (2, math.inf)])
def test_repeats_count_by_their_median(failures, median):
    runs = [(1, "a", "failed" if t <= failures else "optimal", True, t) for t in (1, 2, 3)]
    assert statistics.times_to_verified(results(*runs))[A].tolist() == [median]


def test_the_profile_is_dolan_and_mores():
    a, b = qpsvm.plot_profile(THREE, Figure().subplots()).lines
    assert a.get_xydata().tolist() == [[1, 1 / 3], [3, 1 / 3]]
    assert b.get_xydata().tolist() == [[1, 1 / 3], [2, 2 / 3], [3, 2 / 3]]


def test_the_profile_of_nothing_verified_is_flat():
    lines = qpsvm.plot_profile(THREE[THREE["C"] == 3], Figure().subplots()).lines
    assert [line.get_ydata().max() for line in lines] == [0, 0]
