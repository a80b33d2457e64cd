"""The allowance for rounding does not keep a radial kernel from `optimal` at a large C."""

import numpy as np
import pytest
from heavy import C, heavy_problem

from qpsvm import Problem, prove, solve, verify
from qpsvm.verifier import bounds, vectors

FAMILIES = ("c_svc", "epsilon_svr", "nu_svr", "quantile", "nu_svc", "one_class")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("layout", ["narrow", "wide", "raw", "sparse"])
def test_a_nearly_constant_kernel_is_verified_with_true_bounds(layout, kernel, family):
    if (layout, kernel, family) == ("narrow", "rbf", "nu_svc"):
        pytest.skip("its margin is so thin that it stands for a C far past 2^15")
    problem = heavy_problem(layout, kernel, family)
    solution = solve(problem)
    assert solution.status == "optimal"
    found, proof = solution.certificate, prove(problem, solution.alpha, solution.b)
    assert found.dual <= proof.dual <= proof.primal <= found.primal


def test_plain_doubles_would_not_do(monkeypatch):
    problem = heavy_problem("narrow", "rbf")
    solution = solve(problem)
    assert verify(problem, solution.alpha, solution.b).optimal
    monkeypatch.setattr(bounds, "can_extend", lambda _: False)
    plain = verify(problem, solution.alpha, solution.b)
    assert plain.rounding > plain.tol * plain.scale


def test_rows_clear_of_any_loss_are_scored_once(monkeypatch):
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(size=40) / 10, np.repeat([-20, 20], 30) + rng.normal(size=60))
    y = np.append(rng.choice([-1, 1], 40), np.repeat([-1, 1], 30))
    problem = Problem(x[:, None], y, C=1e3 * C, kernel="rbf", gamma=1e-4)
    solution, asked = solve(problem), []

    def spy(*arguments, original=vectors.kernel_sums, rows=None, **options):
        asked.append(rows)
        return original(*arguments, rows=rows, **options)

    monkeypatch.setattr(vectors, "kernel_sums", spy)
    assert verify(problem, solution.alpha, solution.b).optimal
    plain, sharpened = asked
    assert plain is None
    assert set(np.flatnonzero(solution.alpha)) <= set(sharpened)
    assert len(sharpened) < 50


def test_a_tube_chosen_to_hold_the_rounding_does_not_hide_it():
    # Rows this far apart have K = I, so c = y - b fits every target, and the best epsilon is 0.
    y = np.random.default_rng(0).normal(size=3000) / 5
    problem = Problem(100.0 * np.arange(3000)[:, None], y, C, "rbf", gamma=1, family="nu_svr")
    assert verify(problem, y - y.mean(), y.mean()).optimal


def test_a_budget_that_is_not_spent_costs_no_digits():
    # K = I again, so the optimum is half the sum of (y - mean)^2.
    y = np.random.default_rng(0).normal(size=3100) / 5
    problem = Problem(100.0 * np.arange(3100)[:, None], y, C, "rbf", gamma=1, family="nu_svr")
    solution = solve(problem)
    assert solution.status == "optimal"
    assert solution.certificate.dual <= len(y) * y.var() / 2 <= solution.certificate.primal
