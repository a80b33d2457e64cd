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
    means = statistics.ranking(statistics.times_to_verified(THREE), 7.99)["mean"]
    assert means[A] == pytest.approx(4 - 0.01)  # the cube root of 1 x 8 x 8
    assert means[B] == pytest.approx((1.99 * 4 * 8) ** (1 / 3) - 0.01)


def test_a_late_answer_is_neither_verified_nor_a_false_claim():
    (row,) = statistics.reliability(results((1, "a", "time_limit", True, 9.0))).itertuples()
    assert (row.runs, row.verified, row.false_claims) == (1, 0, 0)


SKIPS = results(
    (1, "a", "optimal", True, 0.39),
    (1, "b", "optimal", True, 0.09),
    (2, "a", "skipped", False, math.nan),
    (2, "b", "optimal", True, 9.99),
)


def test_a_skipped_run_is_no_failure_and_no_gain():
    assert statistics.reliability(SKIPS).loc[A, ["runs", "skipped", "share"]].tolist() == [1, 1, 1]
    ranking = statistics.ranking(statistics.times_to_verified(SKIPS), 60)
    assert ranking.index.tolist() == [B, A]
    assert ranking["mean"].tolist() == pytest.approx([0.99, 0.39])
    assert ranking["ratio"].tolist() == pytest.approx([1, 0.39 / 0.09])
    ax = qpsvm.plot_profile(SKIPS, Figure().subplots())
    assert ax.lines[0].get_ydata().tolist() == [0, 1, 1]
    assert [text.get_text() for text in ax.get_legend().texts] == ["a (1 of 2)", "b"]


@pytest.mark.parametrize(
    ("a", "b", "tied"),
    [
        ([1.0], [1.1], True),
        ([1.0], [1.5], False),
        ([1.0, 1.01, 1.02], [1.1, 1.11, 1.12], False),
        ([0.5, 1.0, 1.5], [1.8, 1.9, 2.0], True),
    ],
)
def test_a_lead_must_exceed_the_spread(a, b, tied):
    runs = [(1, name, "optimal", True, t) for name, times in (("a", a), ("b", b)) for t in times]
    assert statistics.best(results(*runs)).iloc[0].tolist() == [True, tied]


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
