import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import Problem, solve, verify

THREE = Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=math.inf)


@pytest.mark.parametrize(
    "numbers",
    [
        {"alpha": [0.25, 0, 0.25], "b": -2, "w": [0.5, 0.5]},
        {"alpha": [0.25, 0, 0.25]},
        {"w": [0.5, 0.5], "b": -2},
    ],
)
def test_the_textbook_answer_is_optimal_however_much_of_it_is_given(numbers):
    certificate = verify(THREE, **numbers)
    assert certificate.optimal
    assert certificate.dual <= 0.25 <= certificate.primal
    assert certificate.margin_width == pytest.approx(math.sqrt(8))
    assert certificate.support.tolist() == [0, 2]


def test_a_separator_of_another_scale_gives_the_same_bound_and_width():
    certificate = verify(THREE, w=[5, 5], b=-20)
    assert certificate.primal == pytest.approx(0.25)
    assert certificate.margin_width == pytest.approx(math.sqrt(8))


def test_the_table_and_the_residuals_by_hand():
    problem = Problem([[3], [1], [0.5], [1], [-1]], [1, 1, 1, -1, -1], C=2)
    certificate = verify(problem, alpha=[0.5, 0, 1, 1.5, 0], b=0, w=[1])
    # v = 0.5, so primal = 1/2 + 2 (0.5 + 2) and dual = 3 - 1/8.
    assert (certificate.primal, certificate.dual) == pytest.approx((5.5, 2.875))
    table = certificate.table
    assert table["kind"].tolist() == ["outside", "on", "inside", "misclassified", "on"]
    assert_allclose(table["slack"], [0, 0, 0.5, 2, 0])
    assert_allclose(table["gap_share"] * certificate.gap, [1, 0, 0.5, 1, 0])
    assert certificate.complementarity == pytest.approx(2.5 / 5.5)
    assert certificate.stationarity == pytest.approx(0.5 / math.sqrt(11))
    assert certificate.dual_feasibility == 0
    assert "not optimal" in repr(certificate)
    assert "not optimal" in certificate._repr_html_()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda alpha, b: (alpha, b + 0.05),
        lambda alpha, b: (alpha * 1.01, b),
        lambda alpha, b: (alpha * 0.99, b),
        lambda alpha, b: (-alpha, b),
        lambda alpha, b: (alpha + 1e-3 * np.cos(np.arange(len(alpha))), b),
        lambda alpha, b: (alpha * 1e200, b),
    ],
)
def test_spoiled_answers_are_refused_and_still_bound_the_optimum(overlap, kernel, spoil):
    problem = Problem(*overlap(), kernel=kernel)
    best = solve(problem, backend="clarabel", tol=1e-9)
    certificate = verify(problem, *spoil(best.alpha, best.b))
    assert not certificate.optimal
    assert certificate.dual <= best.certificate.primal
    assert certificate.primal >= best.certificate.dual


def test_a_published_smo_answer_is_six_per_cent_above_the_optimum(public_data):
    data = qpsvm.read_data(public_data / "testSet.txt")
    certificate = verify(Problem(data.X, data.y, C=0.6), w=[0.80226906, -0.27808456], b=-3.76176986)
    assert certificate.primal / 0.3687486666 == pytest.approx(1.061, abs=5e-4)
    assert certificate.dual <= 0.3687486667


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({}, "needs alpha"),
        ({"alpha": [1, 1]}, "length 3"),
        ({"alpha": [1, np.nan, 1]}, "NaN at row 1"),
        ({"w": [1, 1], "b": math.inf}, "infinity"),
    ],
)
def test_bad_numbers_are_named(numbers, message):
    with pytest.raises(ValueError, match=message):
        verify(THREE, **numbers)


def iris():
    X, y = load_iris(return_X_y=True)
    return X[y > 0], y[y > 0]


@pytest.mark.parametrize("data", [iris(), make_classification(900, flip_y=0.2, random_state=0)])
def test_inseparable_classes_come_with_a_point_in_both_hulls(data):
    X, y = data
    solution = solve(Problem(X, y, C=math.inf))
    assert solution.status == "infeasible"
    assert "finite C" in solution.message
    assert math.isnan(solution.objective)
    hull = solution.certificate.hull
    for label in np.unique(y):
        weights = hull.weights * (y[hull.rows] == label)
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
        assert_allclose(weights @ X[hull.rows], hull.point, atol=1e-12)


def test_the_standardised_breast_cancer_data_is_separable():
    data = qpsvm.bundled("breast_cancer")
    X = (data.X - data.X.mean(axis=0)) / data.X.std(axis=0)
    solution = solve(Problem(X, data.y, C=math.inf))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(255157.878, rel=1e-6)


def test_a_gap_of_one_unit_in_the_last_place_is_not_called_infeasible():
    problem = Problem([[0, 0], [1, 1], [0.5, 0.5 + 2**-53]], [1, 1, -1], C=math.inf)
    assert not verify(problem, alpha=[1e20, 1e20, 2e20]).infeasible
    assert solve(problem).status != "infeasible"


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
def test_equal_rows_with_opposite_labels_are_infeasible(kernel):
    solution = solve(Problem([[0, 0], [0, 0], [5, 1]], [0, 1, 1], C=math.inf, kernel=kernel))
    assert solution.status == "infeasible"
    assert solution.certificate.hull.rows.tolist() == [0, 1]


def test_equal_rows_are_found_however_they_are_stored():
    stored_zero = sparse.csr_array(([1.0, 0, 1], [0, 1, 0], [0, 2, 3]))
    dwarfed = np.column_stack([np.append(np.arange(199), 198), np.full(200, 1e18)])
    for X in (stored_zero, dwarfed, np.array([[0.0], [-0.0]])):
        problem = Problem(X, np.arange(X.shape[0]) % 2, C=math.inf, kernel="rbf", gamma=1)
        assert solve(problem).status == "infeasible"


def test_a_gram_matrix_is_infeasible_only_where_its_rows_are_exactly_dependent(overlap):
    def status(K, y):
        return solve(Problem(K, y, C=math.inf, kernel="precomputed")).status

    thin = np.array([[0, 0], [2e7, 0], [1e7, 1]])
    assert status(thin @ thin.T, [0, 0, 1]) != "infeasible"
    X, y = overlap(100, 2)
    assert status(rbf_kernel(X, gamma=0.02), y) != "infeasible"
    assert status(X @ X.T, y) == "inaccurate"  # rounded, it has full rank
    X = np.round(X * 1024) / 1024
    assert status(X @ X.T, y) == "infeasible"


def test_a_hull_point_is_found_among_hundreds_of_features(overlap):
    X = overlap(3000, 600)[0]
    solution = solve(Problem(X, np.arange(3000) % 2, C=math.inf), backend="newton")
    hull = solution.certificate.hull
    assert_allclose((hull.weights * (-1) ** hull.rows) @ X[hull.rows], 0, atol=1e-12)
