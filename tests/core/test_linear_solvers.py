"""The linear solvers and the choice among them: each path, against Clarabel or plain algebra."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import qpsvm
from qpsvm import Problem, solve
from qpsvm.kernels.points import points_of
from qpsvm.kernels.row_sums import combine_rows
from qpsvm.numerics import cholesky, costs
from qpsvm.problems.answers import Request
from qpsvm.solvers.linear import coordinate, hessian, products
from qpsvm.solvers.linear.newton import Newton
from qpsvm.solvers.linear.state import LinearState

SETTINGS = [
    {},
    {"intercept": "none"},
    {"intercept": "penalised", "squared": True},
    {"family": "epsilon_svr", "intercept": "penalised"},
    {"family": "nu_svc", "nu": 0.3},
    {"family": "nu_svr", "intercept": "penalised"},
]


def planted(n, d, noise=0.5, filled=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < filled)
    score = X @ rng.normal(size=d)
    y = np.where(score / score.std() + noise * rng.normal(size=n) > 0, 1, -1)
    return X if filled == 1 else sparse.csr_array(X), y


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` gives a counter of the calls to that function from now on."""
    counts = Counter()

    def watch(owner, name):
        def counted(*arguments, real=getattr(owner, name)):  # noqa: B008
            counts[name] += 1
            return real(*arguments)

        monkeypatch.setattr(owner, name, counted)
        return counts

    return watch


@pytest.mark.parametrize("way", ["_by_features", "_by_rows", "_iterate"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_each_way_to_a_newton_step_reaches_the_optimum(monkeypatch, calls, way, settings):
    if way == "_iterate":
        monkeypatch.setattr(hessian, "LARGEST", 0)
    X, y = planted(*((60, 400) if way == "_by_rows" else (150, 12)))
    problem, counts = Problem(X, y, **settings), calls(hessian.Hessian, way)
    solution = solve(problem, backend="newton")
    assert (solution.status, counts[way] > 0) == ("optimal", True)
    assert solution.objective == pytest.approx(solve(problem, backend="clarabel").objective, 2e-6)


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_block_near_the_margin_finishes_coordinate_descent(calls, settings):
    X, y = planted(300, 30)
    problem, counts = Problem(X + 1, y, **settings), calls(coordinate, "solve_block")
    solution = solve(problem, backend="coordinate")
    assert (solution.status, counts["solve_block"] > 0) == ("optimal", True)
    assert solution.objective == pytest.approx(solve(problem, backend="clarabel").objective, 2e-6)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(("d", "filled"), [(30, 1), (450, 1), (60, 0.1)])
def test_cross_products_come_and_go(d, filled, threads):
    X, rng = planted(9000 if d < 100 else 1300, d, filled=filled)[0], np.random.default_rng(1)
    n, H = X.shape[0], np.zeros((d + 2, d + 2))
    band = products.Band(np.arange(n), rng.random(n), 1.0, rng.choice([-1.0, 1.0], n))
    with qpsvm.limit_threads(threads):
        products.add_cross_products(points_of(X), band, 1.0, H)
        products.add_cross_products(points_of(X), band.part(np.arange(50)), -1.0, H)
    A = np.column_stack([sparse.csr_array(X).toarray(), np.ones(n), band.signs])[50:]
    assert_allclose(np.tril(H), np.tril(A.T * band.sigmas[50:] @ A), atol=1e-9)


def test_row_products_follow_the_rows():
    X, y = planted(700, 40)
    kept = products.RowProducts(Problem(X, y).gram)
    for rows in np.arange(600), np.arange(50, 650)[::-1].copy(), np.array([60, 60, 70, 0]):
        assert_allclose(kept.block(rows), X[rows] @ X[rows].T, atol=1e-11)


def test_a_factor_made_on_threads():
    X = planted(1300, 1100)[0]
    A = X.T @ X
    L = np.tril(A)
    with qpsvm.limit_threads(3):
        assert cholesky.factorise(L)
        assert not cholesky.factorise(A - 100 * np.eye(1100))
    assert_allclose(np.tril(L), np.linalg.cholesky(A), atol=1e-10)


def test_a_sum_of_rows_in_pieces_loses_nothing():
    X = np.ones((60_000, 8))
    X[0], X[-1] = 2.0**70, -(2.0**70)
    with qpsvm.limit_threads(4):
        assert_array_equal(combine_rows(points_of(X), np.ones(len(X))).values, len(X) - 2)


@pytest.mark.parametrize("settings", [{}, {"squared": True}, {"family": "one_class"}])
def test_threads_share_a_solve_and_repeat_it(monkeypatch, settings):
    X, y = planted(20_000, 20)
    problem = Problem(X + 1, y, **settings)
    with qpsvm.limit_threads(1):
        monkeypatch.setattr(costs, "SHARED_JOB", np.inf)
        alone = solve(problem)
        monkeypatch.undo()
    with qpsvm.limit_threads(4):
        first, second = solve(problem), solve(problem)
    assert first.status == "optimal"
    assert first.objective == pytest.approx(alone.objective, rel=2e-6)
    assert_array_equal(first.alpha, second.alpha)


def test_ridge_regression_takes_one_step():
    X, y = planted(2000, 10)
    problem = Problem(X, y, C=3, family="epsilon_svr", epsilon=0, squared=True, intercept="none")
    solution = solve(problem)
    assert solution.iterations == 1
    assert_allclose(solution.w, np.linalg.solve(X.T @ X + np.eye(10) / 6, X.T @ y), rtol=1e-6)


def test_a_squared_loss_on_separable_rows_leaves_the_primal():
    problem = Problem(*planted(600, 100, noise=0), C=1000, squared=True)
    method = Newton(state := LinearState(problem, Request()))
    method.improve()
    assert state.w.any()
    assert not state.dual.c.any()
    assert solve(problem, backend="newton").status == "optimal"


@pytest.mark.parametrize("copies", [1, 2])
def test_rows_are_merged_where_they_repeat(copies):
    X, y = planted(2000, 5)
    problem = Problem(np.tile(X, (copies, 1)), np.tile(y, copies))
    assert len(LinearState(problem, Request()).dual) == 2000


@pytest.mark.parametrize(
    ("shape", "settings", "swept", "last"),
    [
        ((100, 5), {}, False, "smo"),
        ((50_000, 5), {}, False, "newton"),
        ((250, 5), {"squared": True}, False, "newton"),
        ((3000, 1500, 0.5, 0.01), {"C": 0.01}, True, "coordinate"),
        ((3000, 300, 0.5, 0.05), {"C": 100}, True, "newton"),
    ],
)
def test_auto_ends_in_the_solver_that_suits(calls, shape, settings, swept, last):
    counts = calls(coordinate, "sweep")
    solution = solve(Problem(*planted(*shape), **settings))
    assert solution.status == "optimal"
    assert (counts["sweep"] > 0, solution.settings["solver"]) == (swept, last)


def test_auto_does_not_stall_on_raw_columns_at_a_large_C():
    X, y = planted(3000, 200, filled=0.1)
    problem = Problem(sparse.csr_array(X * np.logspace(-2, 3, 200)), y, C=100)
    solution = solve(problem)
    assert solution.status == "optimal"
    assert solution.iterations < 30 * problem.n


def test_a_sparse_matrix_that_is_full_is_read_as_dense():
    X, y = planted(700, 6)
    problem = Problem(sparse.csr_array(X), y)
    assert problem.centred.points.dense.shape == X.shape
    assert_array_equal(solve(problem).w, solve(Problem(X, y)).w)


@pytest.mark.parametrize("C", [1e-3, 1e-5])
def test_the_intercept_keeps_up_where_every_multiplier_is_at_a_bound(C):
    X, y = planted(1001, 800, filled=0.02)
    y[:100] = 1
    problem = Problem(X, y, C=C)
    solution = solve(problem, backend="coordinate")
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(solve(problem, backend="smo").objective, rel=2e-6)
