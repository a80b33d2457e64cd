"""What may run past a deadline, on a clock that only counted work moves."""

from types import SimpleNamespace

import numpy as np
import pytest
from heavy import heavy_problem

from qpsvm import Problem, limit_threads, solve
from qpsvm.numerics import compiled, costs
from qpsvm.problems import sums
from qpsvm.problems.answers import Request
from qpsvm.solvers.smo import stages
from qpsvm.solvers.smo.paired import Paired
from qpsvm.verifier import nonnegative
from qpsvm.verifier.bounds import certify


@pytest.fixture
def time(monkeypatch):
    """A second passes for each row that a kernel sum is made for."""
    time = SimpleNamespace(now=0.0)
    time.perf_counter = lambda: time.now

    def counted(gram, weights, rows, columns, original=sums._sums):
        time.now += len(columns)
        return original(gram, weights, rows, columns)

    monkeypatch.setattr(compiled, "time", time)
    monkeypatch.setattr(compiled._timer, "seconds", 0.0)
    monkeypatch.setattr(sums, "_sums", counted)
    monkeypatch.setattr(costs, "BETWEEN_LOOKS", 1)  # pieces of 64 rows, on any processor
    monkeypatch.setattr(sums, "WIDTH", 32)
    with limit_threads(1):
        yield time


def certified(problem, alpha, b, deadline, **options):
    return certify(
        problem, alpha, b, None, 1e-6, True, request=Request(deadline=deadline), **options
    )


def test_the_second_try_stops_at_the_deadline(time):
    problem = heavy_problem("narrow", "rbf")
    solution, n = solve(problem), problem.n
    for deadline, spent in [(0, n), (n + 1, n + 64), (1e9, 2 * n)]:
        time.now = 0.0
        found = certified(problem, solution.alpha, solution.b, deadline)
        assert (time.now, found.optimal) == (spent, deadline == 1e9)
        assert found.dual <= solution.certificate.dual < found.primal


def test_an_alpha_that_needs_repair_gets_one_pass_after_the_deadline(time):
    problem = heavy_problem("narrow", "rbf", copies=1e-4)
    alpha = np.random.default_rng(0).random(problem.n)
    in_time = certified(problem, alpha, 0.0, 1e9)
    assert time.now == 2 * problem.n
    assert in_time.dual_feasibility > 1e-3
    time.now = 0.0
    late = certified(problem, alpha, 0.0, 0)
    assert time.now == problem.n
    assert (late.primal, late.dual) == (in_time.primal, in_time.dual)
    assert late.dual_feasibility < 1e-15


@pytest.mark.parametrize("limit", [1, 130, 250, 300, 370])
def test_a_solve_ends_within_one_pass_and_one_piece_of_its_limit(time, limit):
    problem = heavy_problem("narrow", "rbf")
    solution = solve(problem, tol=1e-14, time_limit=limit)
    assert solution.status == "time_limit"
    assert limit <= time.now <= limit + problem.n + 64


def overlapping(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return Problem(X, np.arange(n) % 2, C=np.inf)


@pytest.mark.parametrize(("n", "d"), [(12, 2), (300, 20)], ids=["simplex", "guessed"])
def test_no_hull_point_is_sought_after_the_deadline(time, n, d):
    problem, ray = overlapping(n, d), np.ones(n)
    assert certified(problem, ray, None, 1, claimed_ray=True).infeasible
    assert not certified(problem, ray, None, 0, claimed_ray=True).infeasible


def test_the_simplex_method_stops_between_pivots(time, monkeypatch):
    looks = iter(range(100))
    monkeypatch.setattr(nonnegative, "clock", lambda: next(looks))
    assert not certified(overlapping(12, 2), np.ones(12), None, 2, claimed_ray=True).infeasible
    assert next(looks) == 3


def test_a_proof_too_long_for_the_limit_is_not_begun(time, monkeypatch):
    monkeypatch.setattr(costs, "guessing_weights", lambda _: 10e9)
    assert solve(overlapping(300, 20), time_limit=9).status == "time_limit"
    assert solve(overlapping(300, 20), time_limit=11).status == "infeasible"


def test_a_factor_too_long_for_the_limit_is_not_begun(time, monkeypatch):
    monkeypatch.setattr(costs, "pivoting", lambda _: 1e15)
    monkeypatch.delattr(Paired, "pivot")
    solution = solve(heavy_problem("narrow", "rbf"), time_limit=1e5)
    assert solution.status == "time_limit"
    assert solution.certificate.dual > 0  # what SMO had reached is kept


def test_a_matrix_too_long_for_the_limit_is_not_kept(time):
    X = np.random.default_rng(0).normal(size=(600, 2000))
    problem = Problem(X, np.arange(600) % 2, kernel="rbf")
    assert stages.prepared(problem, Request(deadline=10)) is not problem
    assert stages.prepared(problem, Request(deadline=1e-3)) is problem
