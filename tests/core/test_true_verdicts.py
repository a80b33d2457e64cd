"""Inputs that could draw a false bound, a false verdict or a wrong prediction."""

import math

import numpy as np
import pytest
from exact import exact_optimum
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import Problem, solve
from qpsvm.kernels import data_gram
from qpsvm.problems.answers import Request
from qpsvm.solvers.smo import stages
from qpsvm.verifier import hulls, nonnegative


@pytest.mark.parametrize("assume_psd", [False, True])
@pytest.mark.parametrize("g", [1e-3, 1e-12, 1e-100])
def test_sigmoid_bounds_enclose_the_optimum_near_zero(g, assume_psd):
    optimum = 2 / (math.tanh(g) + math.tanh(0.49 * g) + 2 * math.tanh(0.7 * g))
    problem = Problem([[1], [-0.7]], [1, -1], 10 / g, "sigmoid", g, assume_psd=assume_psd)
    certificate = solve(problem).certificate
    assert certificate.optimal
    assert certificate.dual <= optimum <= certificate.primal


def test_products_that_underflow_give_no_false_bound():
    problem = Problem([[1e-170], [-1e-170]], [1, -1], 1e60, "poly", gamma=1e300, degree=1)
    certificate = solve(problem).certificate
    assert certificate.dual <= exact_optimum(problem) <= certificate.primal


def test_sparse_indices_past_32_bits_stay_distinct():
    y = np.arange(1200) % 2  # distinct unit vectors, all at a squared distance of 2
    parts = np.ones(1200), np.arange(1200) // 2 + y * 2**32, np.arange(1201)
    for C in (10, math.inf):
        solution = solve(Problem(sparse.csr_array(parts, (1200, 2**33)), y, C, "rbf", gamma=1))
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(600 / (1 - math.exp(-2)), rel=1e-6)


@pytest.mark.parametrize("backend", ["auto", "newton", "coordinate", "cvxopt", "osqp"])
def test_empty_columns_cost_a_linear_model_nothing(overlap, backend):
    X, y = overlap()
    X[:, 1] += 1e6
    places, narrow = [5, 2**20, 2**21 - 1], sparse.csr_array(X)
    wide = sparse.csr_array(
        (narrow.data, np.take(places, narrow.indices), narrow.indptr), (60, 2**21)
    )
    expected, solution = solve(Problem(X, y)), solve(problem := Problem(wide, y), backend=backend)
    assert problem.centred.X.shape == (60, 3)
    assert solution.status == "optimal"
    assert_allclose(solution.decision_function(wide), expected.decision_function(X), atol=1e-2)
    assert solve(problem, warm_start=solution).status == "optimal"
    stray = solution.w.copy()
    stray[0] = 2  # a weight on an empty column adds its square to the objective
    spoiled = qpsvm.verify(problem, None, solution.b, stray)
    assert spoiled.primal == pytest.approx(solution.objective + 2)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("cells", [0, 1e7])
def test_large_entries_in_many_columns_do_not_cancel(monkeypatch, kernel, cells):
    monkeypatch.setattr(data_gram, "SPLIT_CELLS", cells)
    rng = np.random.default_rng(0)
    X, t = np.zeros((150, 60)), rng.normal(size=150)
    X[np.arange(150), rng.integers(40, size=150)] = 1.7e12 + t
    X[:, 50:] = rng.normal(size=(150, 10)) * (rng.random((150, 10)) < 0.1)
    solution = solve(Problem(X, t > 0, kernel=kernel, gamma=0.5))
    K = np.exp(-0.5 * (np.abs(X[:, None] - X) ** (2 if kernel == "rbf" else 1)).sum(axis=2))
    assert solution.status == "optimal"
    expected = K @ (solution.alpha * solution.problem.y) + solution.b
    assert_allclose(solution.decision_function(X), expected, atol=1e-9)


@pytest.mark.parametrize("C", [1, math.inf])
def test_an_id_column_keeps_wide_classes_separable(C):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(40, 3500)), 1.7e12 + 3e10 * rng.random(40)]
    assert solve(Problem(X, np.arange(40) % 2, C)).status == "optimal"


@pytest.mark.parametrize(("kernel", "d"), [("linear", 30), ("poly", 4), ("poly", 30)])
def test_separable_classes_are_never_infeasible_whatever_the_units(kernel, d):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, d)), np.arange(400) % 2 * 2 - 1
    X[:, 0], X[:, 1] = 1e9 * rng.random(400), 1e-9 * y * (1 + rng.random(400))
    problem = Problem(X, y, math.inf, kernel, gamma=1, coef0=1)
    assert hulls.find_hull_point(problem, np.ones(400), True, Request()) is None


def test_a_separator_hidden_in_the_last_bits_of_a_column_is_respected():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(1, 2, size=(500, 8)), np.arange(500) % 2 * 2 - 1
    X[:, 1] = np.nextafter(X[:, 0], 9 * y)
    assert hulls.find_hull_point(Problem(X, y, math.inf), np.ones(500), True, Request()) is None


@pytest.mark.parametrize("nnls_work", [0, 1e9])
@pytest.mark.parametrize(
    ("more", "kernel"),
    [
        (lambda X: X[:, :0], "linear"),
        (lambda X: X[:, :2] / 3 + X[:, 2:4], "linear"),  # dependent but for rounding
        (lambda X: np.c_[X[:, 0] > 0, X[:, 0] <= 0, X[:, 1]], "linear"),  # exactly dependent
        (lambda X: X[:, :0], "poly"),
    ],
)
def test_overlapping_classes_are_proved_infeasible_in_any_units(
    monkeypatch, more, kernel, nnls_work
):
    monkeypatch.setattr(nonnegative, "NNLS_WORK", nnls_work)
    X, y = np.random.default_rng(0).normal(size=(900, 6)), np.arange(900) % 2 * 2 - 1
    X = np.c_[X, more(X)]
    X *= 10.0 ** np.linspace(-20, 20, X.shape[1]).round() if kernel == "linear" else 1
    problem = Problem(X, y, math.inf, kernel, degree=2, coef0=1)
    hull = hulls.find_hull_point(problem, np.ones(900), True, Request())
    assert hull.weights.min() > 0
    assert hull.weights.sum() == pytest.approx(2)
    assert_allclose((hull.weights * y[hull.rows]) @ (X / X.std(axis=0))[hull.rows], 0, atol=1e-11)


@pytest.mark.parametrize(("kernel", "d"), [("linear", 2500), ("poly", 30)])
def test_a_midpoint_is_found_where_features_are_too_many_to_write_out(kernel, d):
    X = np.random.default_rng(0).integers(-9, 9, size=(40, d)) * 1.0
    X[:6] = X[0] + np.outer(np.arange(6), X[1])  # labels alternate along a line
    assert solve(Problem(X, np.arange(40) % 2, math.inf, kernel, coef0=1)).status == "infeasible"


def objective_of(solution, K):
    """Of the model as it predicts from the rows of K."""
    problem, c = solution.problem, solution.alpha * solution.problem.y
    return c @ K @ c / 2 + problem.upper @ np.maximum(0, 1 - problem.y * (K @ c + solution.b))


@pytest.mark.parametrize("lopsided", [False, True])
@pytest.mark.parametrize(("C", "status"), [(1e-3, "optimal"), (1000, "inaccurate")])
def test_the_upper_bound_covers_the_model_that_a_rounded_matrix_gives(overlap, C, status, lopsided):
    X, y = overlap(200, 5)
    K = np.float32(X @ X.T)
    K = np.float64(np.where(np.tri(200, k=-1) * lopsided, np.nextafter(K, np.float32(99)), K))
    solution = solve(problem := Problem(K, y, C, "precomputed"))
    centred = np.eye(200) - 1 / 200
    assert problem.delta == pytest.approx(-np.linalg.eigvalsh(centred @ (K + K.T) @ centred / 2)[0])
    assert solution.status == status
    assert status == "optimal" or "lost digits" in solution.message
    assert objective_of(solution, K) <= solution.objective
    assert qpsvm.prove(problem, solution.alpha, solution.b).primal <= solution.objective


def test_a_rounded_matrix_is_optimal_at_a_large_C_where_the_multipliers_are_small(overlap):
    X, y = overlap(300, 2)
    K = np.float64(np.float32(rbf_kernel(X + 4 * y[:, None], gamma=0.1)))
    solution = solve(Problem(K, y, 1000, "precomputed"))
    assert solution.certificate.delta > 0
    assert solution.status == "optimal"
    assert objective_of(solution, K) == pytest.approx(solution.objective, rel=1e-6)


@pytest.mark.parametrize("C", [0.01, 1000])
def test_an_answer_that_refutes_the_assumption_is_not_optimal(overlap, C):
    solution = solve(Problem(*overlap(200), C, "sigmoid", gamma=1, assume_psd=True))
    assert solution.status == "inaccurate"
    assert "not positive semidefinite" in solution.message
    assert solution.certificate.convexity == "refuted"
    assert math.isnan(solution.certificate.dual)


def test_coordinate_descent_goes_on_undamped_where_damping_circles(public_data):
    data = qpsvm.read_data(public_data / "svmguide1")
    assert solve(Problem(data.X, data.y), backend="coordinate").status == "optimal"


def test_a_bug_of_our_own_is_raised_and_anothers_is_a_status(overlap, monkeypatch):
    def broken(*_):
        raise IndexError("a slip")

    monkeypatch.setattr(stages, "solve_whole", broken)
    with pytest.raises(IndexError):
        solve(Problem(*overlap()))
    monkeypatch.setattr("qpsvm.backends.clarabel_.solve", broken)
    solution = solve(Problem(*overlap()), backend="clarabel")
    assert solution.status == "failed"
    assert "in broken" in solution.traceback


@pytest.mark.parametrize("answer", [{"alpha": [1]}, {"alpha": None, "b": 0, "w": [1]}])
def test_an_answer_of_the_wrong_length_never_reaches_compiled_code(overlap, monkeypatch, answer):
    monkeypatch.setattr("qpsvm.backends.clarabel_.solve", lambda *_: [qpsvm.Answer(**answer)])
    solution = solve(Problem(*overlap()), backend="clarabel")
    assert solution.status == "failed"
    assert "must have length" in solution.message


@pytest.mark.filterwarnings("error")
def test_multipliers_along_a_ray_do_not_overflow():
    X = np.random.default_rng(0).normal(size=(750, 2))
    problem = Problem(X, np.arange(750) % 2, math.inf, "rbf", gamma=1e-4)
    assert solve(problem).status == "inaccurate"
