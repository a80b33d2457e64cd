"""Every backend, in every formulation that it accepts, against answers known beforehand."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances

import qpsvm
from qpsvm import Problem, solve
from qpsvm.backends.registry import find_backend

ALWAYS = qpsvm.list_backends().query("install == '' and name != 'liblinear'")  # it has no free b
BACKENDS = [*ALWAYS["name"], "cvxpy:OSQP", "cvxpy:SCS"]
CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.json"))


def crossed(*formulations, linear=True):
    pairs = [
        (formulation, name)
        for name in BACKENDS
        for formulation in formulations
        if formulation in find_backend(name).formulations
        and (linear or not find_backend(name).linear_only)
    ]
    return pytest.mark.parametrize(("formulation", "backend"), pairs)


HARD = ("hard_margin", "kernel_dual")
SOFT = ("soft_margin", "hinge_loss", "kernel_dual")


@crossed(*HARD)
def test_three_points_of_li_hang(formulation, backend):
    problem = Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], math.inf)
    solution = solve(problem, formulation, backend)
    assert solution.status == "optimal"
    assert_allclose([*solution.w, solution.b], [0.5, 0.5, -2], atol=1e-4)
    assert_allclose(solution.alpha, [0.25, 0, 0.25], atol=1e-4)
    assert solution.support.tolist() == [0, 2]


@crossed(*SOFT)
def test_two_squares_are_told_apart(formulation, backend):
    X = [[1, 1], [2, 2], [1, 2], [2, 1], [5, 5], [6, 6], [5, 6], [6, 5]]
    y = ["near"] * 4 + ["far"] * 4
    solution = solve(Problem(X, y), formulation, backend)
    assert solution.status == "optimal"
    assert solution.predict(X).tolist() == y
    assert solution.objective == pytest.approx(1 / 9, rel=1e-6)  # 2 / |(5, 5) - (2, 2)|^2


@crossed(*SOFT, linear=False)
def test_the_square_kernel_is_its_feature_map(formulation, backend, overlap):
    X, y = overlap[0][:, :2], overlap[1]
    features = np.column_stack([X[:, 0] ** 2, math.sqrt(2) * X[:, 0] * X[:, 1], X[:, 1] ** 2])
    explicit = solve(Problem(features, y, 0.1), "soft_margin", "clarabel", tol=1e-9)
    solution = solve(Problem(X, y, 0.1, "poly", 1.0, 2), formulation, backend)
    assert solution.status == "optimal"
    assert solution.w is None
    assert solution.objective == pytest.approx(explicit.objective, rel=1e-6)


@crossed(*SOFT)
def test_weights_sparse_rows_and_a_far_column(formulation, backend, overlap):
    X, y = overlap
    weights = np.resize([0, 1, 2], len(y))
    repeated = Problem(X.repeat(weights, axis=0), y.repeat(weights))
    expected = solve(repeated, "soft_margin", "clarabel", tol=1e-9)
    moved = sparse.csr_array(X + np.array([1e6, 0, 0]))
    solution = solve(Problem(moved, y, sample_weight=weights), formulation, backend)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(expected.objective, rel=1e-6)
    assert not solution.alpha[weights == 0].any()
    assert_allclose(solution.decision_function(moved), expected.decision_function(X), atol=1e-2)


@crossed(*SOFT, linear=False)
def test_a_kernel_semidefinite_only_on_the_feasible_set(formulation, backend, overlap):
    X, y = overlap
    K = -euclidean_distances(X, squared=True) / 2  # x.z, plus terms in x alone and in z alone
    expected = solve(Problem(X, y), "soft_margin", "clarabel", tol=1e-9)
    solution = solve(Problem(K, y, kernel="precomputed"), formulation, backend)
    assert solution.status == "optimal"
    assert_allclose(solution.decision_function(K), expected.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("formulation", HARD)
@pytest.mark.parametrize("backend", ["cvxopt", "cvxopt-plain", "osqp", "clarabel", "cvxpy"])
def test_a_ray_proves_that_classes_overlap(formulation, backend, overlap):
    assert solve(Problem(*overlap, math.inf), formulation, backend).status == "infeasible"


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_no_row_is_false_on_the_hard_cases(path, capfd):
    case = json.loads(path.read_text())
    expect, _ = case.pop("expect"), case.pop("about")
    case["C"] = case["C"] or math.inf
    if expect["status"] == "error":
        with pytest.raises(ValueError, match=expect["mentions"]):
            Problem(**case)
        return
    table = qpsvm.compare(Problem(**case), backends=BACKENDS, time_limit=0.05)
    assert set(table["status"]) & {"optimal", "infeasible"} <= {expect["status"]}
    optimum = expect.get("objective", math.inf)
    assert not ((table["dual"] > optimum) | (table["primal"] < optimum)).any()
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("formulation", SOFT[::2])
def test_cvxopt_keeps_its_accuracy_on_unscaled_columns(formulation):
    data = qpsvm.bundled("breast_cancer")
    assert solve(Problem(data.X, data.y, 100), formulation, "cvxopt").status == "optimal"


@pytest.mark.parametrize("formulation", HARD)
def test_standardised_cancer_data_is_separable(formulation, cancer):
    solution = solve(Problem(*cancer, math.inf), formulation, "cvxopt")
    assert solution.objective == pytest.approx(255157.878, rel=1e-6)


def published(folder, name, **parameters):
    data = qpsvm.read_data(folder / name)
    return Problem(data.X, data.y, **parameters)


def test_heart_scale_as_in_libsvms_faq(public_data):
    problem = published(public_data, "heart_scale", kernel="rbf", gamma=1 / 13)
    table = qpsvm.compare(problem)
    assert set(table["status"]) == {"optimal"}
    assert_allclose(table["primal"], 100.87729, rtol=1e-6)
    assert set(table["n_support"]) == {132}
    solution = solve(problem, backend="osqp")
    assert solution.b == pytest.approx(-0.4246, abs=2e-4)
    assert np.count_nonzero(solution.alpha > 1 - 1e-6) == 107


@pytest.mark.parametrize("backend", ["smo", "sklearn"])
def test_svmguide1_as_libsvm_printed(public_data, backend):
    solution = solve(published(public_data, "svmguide1", kernel="rbf", gamma=0.25), backend=backend)
    test = qpsvm.read_data(public_data / "svmguide1.t.xz")
    assert solution.objective == pytest.approx(1061.5289, rel=1e-6)
    assert np.mean(solution.predict(test.X) == test.y) == pytest.approx(0.66925, abs=5e-4)


@pytest.mark.parametrize(
    ("parameters", "free", "bound"),
    [({"kernel": "rbf", "gamma": 0.05}, 106, 585), ({"C": 0.05}, 42, 633)],
)
def test_a1a_as_platt_counted(public_data, parameters, free, bound):
    problem = published(public_data, "a1a", **parameters)
    solution = solve(problem, backend="smo-platt")
    at_bound = np.count_nonzero(solution.alpha > problem.C * (1 - 1e-6))
    assert solution.status == "optimal"
    assert_allclose([len(solution.support) - at_bound, at_bound], [free, bound], atol=6)


@crossed(*SOFT)
def test_harringtons_test_set(public_data, formulation, backend):
    solution = solve(published(public_data, "testSet.txt", C=0.6), formulation, backend)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(0.3687486666, rel=1e-6)
    assert_allclose([*solution.w, solution.b], [0.814396, -0.272499, -3.837850], atol=1e-3)
    assert solution.support.tolist() == [17, 29, 55]
