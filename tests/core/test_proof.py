import math
from fractions import Fraction

import flint
import numpy as np
import pytest
from campaign import random_problem
from exact import exact_optimum
from large_campaign import PATHS, trial
from scipy import sparse

from qpsvm import Problem, prove, solve, verify
from qpsvm.proof import kernels

THREE = Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=math.inf)


@pytest.mark.parametrize(
    "numbers",
    [{"alpha": [0.25, 0, 0.25], "w": [0.5, 0.5]}, {"alpha": [0.25, 0, 0.25]}],
)
def test_the_textbook_answer_is_proved_with_no_gap_at_all(numbers):
    proof = prove(THREE, b=-2, **numbers)
    assert (proof.primal, proof.dual, proof.optimal) == (0.25, 0.25, True)


def test_a_model_without_multipliers_is_proved():
    assert prove(THREE, w=[0.5, 0.5], b=-2).optimal


def test_numbers_that_break_a_constraint_are_not_optimal_though_their_repair_is():
    for numbers in (
        {"alpha": [0.25, 0, 0.5], "b": -2},
        {"alpha": [0.25, 0, 0.25], "b": -1, "w": [0.25, 0.25]},
    ):
        proof = prove(THREE, **numbers)
        assert (proof.primal, proof.dual, proof.optimal) == (0.25, 0.25, False)


def test_bounds_are_rounded_outwards():
    proof = prove(Problem([[0], [3]], [0, 1], C=math.inf), alpha=[2 / 9, 2 / 9], b=-1)
    assert proof.dual < Fraction(2, 9) < proof.primal <= math.nextafter(proof.dual, 1) * (1 + 1e-15)


def test_the_bounds_enclose_exact_optima():
    for seed in range(60):
        problem = random_problem(seed)
        solution, optimum = solve(problem), exact_optimum(problem)
        noise = np.random.default_rng(seed).normal(size=problem.n)
        for alpha in (noise, np.nan_to_num(solution.alpha)):
            proof = prove(problem, alpha)
            assert proof.dual <= optimum <= proof.primal


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed"])
def test_every_kernel_is_proved_across_tiles(overlap, monkeypatch, kernel, form):
    monkeypatch.setattr(kernels, "TILE", 16)
    X, y = overlap(50, 6, filled=0.4)
    X = X @ X.T if kernel == "precomputed" else X
    gamma, weights = 1e-9 if kernel == "sigmoid" else 0.3, np.arange(50) % 7
    problem = Problem(form(X), y, kernel=kernel, gamma=gamma, sample_weight=weights)
    solution, steps = solve(problem), []
    proof = prove(
        problem, solution.alpha, solution.b, solution.w, progress=lambda *s: steps.append(s)
    )
    assert proof.optimal
    assert solution.certificate.dual <= proof.dual <= proof.primal <= solution.objective
    assert steps[0][0] < steps[-1][0] == steps[-1][1]
    for b in (None, solution.b + 0.1):
        slow, fast = (
            prove(problem, 0.9 * solution.alpha, b),
            verify(problem, 0.9 * solution.alpha, b),
        )
        assert (slow.primal, slow.dual) == pytest.approx((fast.primal, fast.dual), rel=1e-9)
        assert not slow.optimal


def test_longer_balls_are_taken_where_the_short_ones_cancel():
    before = flint.ctx.prec
    problem = Problem([[1e40, 0.1], [1e40, 1.1]], [0, 1], C=math.inf, kernel="rbf", gamma=1)
    optimum = 1 / (1 - math.exp(-1))
    proof = prove(problem, [optimum, optimum])
    assert proof.optimal
    assert proof.bits > 128
    assert proof.primal == pytest.approx(optimum, rel=1e-14)
    assert flint.ctx.prec == before


def test_a_long_proof_is_refused_with_an_estimate(overlap):
    problem = Problem(*overlap(40_000), kernel="rbf")
    with pytest.raises(ValueError, match=r"about \d+.* minutes.*time_limit=None"):
        prove(problem, np.ones(40_000))
    with pytest.raises(ValueError, match="would take"):
        prove(THREE, [1, 0, 1], time_limit=1e-9)


def test_a_kernel_function_is_refused():
    with pytest.raises(ValueError, match="precomputed"):
        prove(Problem([[0], [1]], [0, 1], kernel=lambda A, B: A @ B.T), [1, 1])


def test_a_slice_of_the_large_campaign_takes_every_path_and_has_no_false_verdict():
    outcomes = {seed: trial(seed, largest=700, time_limit=5) for seed in (*range(45), 78)}
    outcomes[97] = trial(97, largest=700, time_limit=5, backend="newton")  # nearly as wide as long
    assert {seed: each.faults for seed, each in outcomes.items() if each.faults} == {}
    assert set(PATHS) - set().union(*(each.paths for each in outcomes.values())) == set()
