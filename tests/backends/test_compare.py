import math
import time

import numpy as np
import pytest

import qpsvm
from qpsvm import Answer, Problem, compare, trace, verdict
from qpsvm.runs.compare import solutions

COLUMNS = (
    "formulation backend status solver_status primal dual gap relative_gap stationarity "
    "primal_feasibility dual_feasibility complementarity n_support iterations seconds message"
)


def test_by_default_every_row_is_verified(cancer):
    table = compare(Problem(*cancer), repeats=1)
    assert " ".join(table.columns[:16]) == COLUMNS
    assert set(table["formulation"]) == {"soft_margin", "hinge_loss", "kernel_dual"}
    assert {"smo", "cvxopt", "osqp", "clarabel", "cvxpy", "sklearn"} <= set(table["backend"])
    assert not {"auto", "smo-simple", "cvxopt-plain"} & set(table["backend"])
    assert set(table["status"]) == {"optimal"}
    assert verdict(table).ok
    assert table["backend"][table["seconds"].idxmin()] in verdict(table).text


def test_a_failure_and_a_lie_are_rows_like_any_other(register, overlap):
    def broken(problem, request):
        raise RuntimeError("no licence")

    def boastful(problem, request):
        yield Answer(np.full(problem.n, 0.5), claim="optimal", solver_status="perfect")

    register("broken", broken)
    register("boastful", boastful)
    problem = Problem(*overlap, kernel="rbf")
    table = compare(problem, backends=["broken", "boastful", "newton", "cvxopt"]).iloc[:4]
    assert table["status"].tolist() == ["failed", "inaccurate", "skipped", "optimal"]
    assert table["claimed"].tolist() == [False, True, False, True]
    assert "no licence" in table["message"][0]
    assert math.isnan(table["primal"][0])
    assert not verdict(table.iloc[:3]).ok
    assert "broken" in set(qpsvm.list_backends()["name"])


def test_a_built_in_name_cannot_be_taken(register):
    with pytest.raises(ValueError, match="built-in"):
        register("smo", print)


def test_rows_that_contradict_each_other_are_an_error(overlap):
    table = compare(Problem(*overlap), "kernel_dual", ["cvxopt", "osqp"])
    table.loc[0, "dual"] *= 1.01
    assert not verdict(table).ok
    assert "contradict" in verdict(table).text
    table.loc[0, ["status", "dual", "primal"]] = "infeasible", math.nan, math.nan
    assert "contradict" in verdict(table).text


def test_the_verdict_rounds_its_bounds_outwards():
    table = compare(Problem([[0], [3]], [0, 1], math.inf), "hard_margin", "osqp")
    assert "[0.2222222222, 0.2222222223]" in verdict(table).text  # 2 / 3^2


def test_infeasible_counts_as_verified(overlap):
    found = verdict(compare(Problem(*overlap, math.inf), backends="clarabel"))
    assert found.ok
    assert found.text.startswith("Not separable")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backends": ["osqb"]}, "Did you mean 'osqp'"),
        ({"backends": ["cvxpy:NOPE"]}, "cvxpy solver"),
        ({"formulations": ["hard_margin"]}, "needs C=inf"),
        ({"backends": []}, "nothing to compare"),
        ({"options": {"max_iter": 5}}, "backend in options"),
        ({"options": {"sklearn": {"tool": 1}}}, "Did you mean 'tol'"),
    ],
)
def test_bad_input_is_refused_before_the_first_row(arguments, message, overlap):
    with pytest.raises(ValueError, match=message):
        next(solutions(Problem(*overlap), **arguments))


@pytest.mark.parametrize("backend", ["smo", "smo-platt", "cvxopt", "osqp", "clarabel", "sklearn"])
def test_a_trace_closes_in_on_the_optimum(backend, cancer):
    points = trace(Problem(*cancer), backends=backend)
    optimum = qpsvm.solve(Problem(*cancer), backend="cvxopt", tol=1e-10).certificate
    assert points["seconds"].is_monotonic_increasing
    assert points["relative_gap"].iloc[0] > 1e-6 or points["method"].iloc[0] == "re-solves"
    assert points["relative_gap"].iloc[-1] <= 1e-6
    assert points["dual"].max() <= optimum.primal
    assert points["primal"].min() >= optimum.dual
    assert points["iterations"].is_monotonic_increasing


@pytest.mark.parametrize(("naps", "gaps"), [((0.01, 0.1), 2), ((0.1, 0.01), 1)])
def test_a_trace_of_re_solves_never_runs_backwards(monkeypatch, naps, gaps):
    def solver(problem, request):
        loose = request.tol > 0.05
        time.sleep(naps[0] if loose else naps[1])
        yield qpsvm.Answer(np.array([0.25, 0, 0.25]) * (1.02 if loose else 1))

    monkeypatch.setattr("qpsvm.backends.clarabel_.solve", solver)
    points = trace(Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1]), backends="clarabel")
    assert len(points) == gaps
    assert points["seconds"].is_monotonic_increasing
    assert points["relative_gap"].iloc[-1] <= 1e-6


def test_checking_is_not_charged_to_a_trace(monkeypatch, overlap):
    from qpsvm.runs import solving

    def slow_certify(*arguments, certify=solving.certify, **options):
        time.sleep(0.05)
        return certify(*arguments, **options)

    monkeypatch.setattr(solving, "certify", slow_certify)
    points = trace(Problem(*overlap), backends="cvxopt")
    assert points["seconds"].iloc[-1] < 0.05 * (len(points) - 1)
