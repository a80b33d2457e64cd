"""Inputs on which other solvers go wrong, with optima from exact arithmetic."""

import json
import math
from pathlib import Path

import pytest
from campaign import is_false, random_problem
from exact import exact_optimum
from numpy.testing import assert_allclose

from qpsvm import Problem, solve

CASES = {
    path.stem: json.loads(path.read_text())
    for path in (Path(__file__).parents[1] / "cases").glob("*.json")
}


def named(status):
    return sorted(name for name, case in CASES.items() if case["expect"]["status"] == status)


def problem_of(name):
    given = {key: value for key, value in CASES[name].items() if key not in ("about", "expect")}
    return Problem(**given | {"C": given["C"] or math.inf})


@pytest.mark.parametrize("name", named("optimal"))
def test_the_default_solve_finds_the_optimum(name):
    expect, solution = CASES[name]["expect"], solve(problem_of(name))
    certificate = solution.certificate
    assert certificate.dual <= expect["objective"] <= certificate.primal
    assert solution.support.tolist() == solution.alpha.nonzero()[0].tolist() == expect["support"]
    if name == "poly_uncentred":  # rounding alpha to doubles alone costs more than tol
        assert certificate.relative_gap < 1e-4
        assert solution.status == "optimal" or "Rounding" in solution.message
        return
    assert solution.status == "optimal"
    if "w" in expect:
        assert_allclose(solution.w, expect["w"], rtol=1e-5, atol=1e-6 * max(map(abs, expect["w"])))
    if "b" in expect:
        assert solution.b == pytest.approx(expect["b"], rel=1e-5, abs=1e-6)
    else:
        assert certificate.b_interval == pytest.approx(expect["b_interval"])


@pytest.mark.parametrize("name", named("infeasible"))
def test_the_default_solve_proves_infeasibility(name):
    assert solve(problem_of(name)).status == "infeasible"


@pytest.mark.parametrize("name", named("error"))
def test_bad_problems_are_refused(name):
    with pytest.raises(ValueError, match=CASES[name]["expect"]["mentions"]):
        problem_of(name)


@pytest.mark.parametrize(
    "name", ["bias_from_bounded_vectors", "zero_weight_support", "loose_tolerance_rbf"]
)
def test_the_exact_solver_of_the_tests_agrees_with_the_cases(name):
    optimum = float(exact_optimum(problem_of(name)))
    assert optimum == pytest.approx(CASES[name]["expect"]["objective"], rel=1e-14)


@pytest.mark.filterwarnings("error")
def test_the_start_of_the_campaign_has_no_false_verdict():
    problems = [random_problem(seed) for seed in range(150)]
    solutions = [solve(problem) for problem in problems]
    assert not [s for s in solutions if is_false(s, exact_optimum(s.problem))]
    assert {s.status for s in solutions if s.problem.linear} == {"optimal", "infeasible"}
    assert {s.status for s in solutions} <= {"optimal", "infeasible", "inaccurate"}


def test_past_the_reach_of_doubles_the_model_is_still_a_good_one():
    case = CASES["huge_C_overlap"]
    problem = Problem(case["X"], case["y"], C=1e20, kernel="poly", degree=1, gamma=1)
    solution, optimum = solve(problem), exact_optimum(problem)
    assert solution.status == "inaccurate"
    assert solution.certificate.dual <= optimum <= solution.objective <= 1.001 * optimum
