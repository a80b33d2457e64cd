import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

import qpsvm
from qpsvm import Problem, solve
from qpsvm.kernels import convexity

X3, Y3 = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]


def with_64_bit_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted_with_repeats(X):
    values = np.repeat(np.array(X)[:, ::-1], 2, axis=1) / 2
    return sparse.csr_array((values.ravel(), [1, 1, 0, 0] * 3, [0, 4, 8, 12]))


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.uint8,
        np.float32,
        pd.DataFrame,
        lambda X: pd.DataFrame(X, dtype="Int64"),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        sparse.coo_matrix,
        sparse.csc_array,
        with_64_bit_indices,
        unsorted_with_repeats,
    ],
)
def test_every_form_of_the_data_gives_one_answer_and_is_left_alone(form):
    X = form(np.array(X3))
    before = pickle.dumps(X.data.copy() if sparse.issparse(X) else X)
    assert_allclose(solve(Problem(X, Y3, C=math.inf)).w, [0.5, 0.5], rtol=1e-9)
    assert pickle.dumps(X.data.copy() if sparse.issparse(X) else X) == before


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-7.5, 2), ("no", "yes"), (False, True)])
def test_the_larger_label_is_positive(low, high):
    solution = solve(Problem(X3, pd.Series([high, high, low]), C=10))
    assert solution.b == pytest.approx(-2)
    assert solution.predict([[9, 9], [0, 0]]).tolist() == [high, low]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[3, 3], [4, np.nan], [1, 1]]}, "NaN at row 1, column 1"),
        ({"X": sparse.csr_array([[0, 3], [0, 0], [np.inf, 1]])}, "infinity at row 2, column 0"),
        ({"X": pd.DataFrame({"a": [1, 2, 3], "b": [1, "x", 2]})}, "row 1, column 'b' is 'x'"),
        ({"X": [1, 2, 3]}, "2-dimensional"),
        ({"X": np.full((3, 2), 1e200)}, "below 1e\\+150"),
        ({"y": [1, 1, 1]}, "one class"),
        ({"y": [1, 2, 3]}, "3 classes"),
        ({"y": [1, -1]}, "length 3"),
        ({"y": ["a", None, "b"]}, "missing label .* row 1"),
        ({"y": ["a", np.nan, "a"]}, "missing label .* row 1"),
        ({"X": np.ma.masked_equal(X3, 4)}, "NaN at row 1, column 0"),
        ({"X": [[10**400], [1], [2]]}, "real numbers"),
        ({"X": np.multiply(X3, 1e-170), "kernel": "rbf"}, "too small"),
        ({"kernel": np.eye(3)}, "Unknown kernel"),
        ({"C": 0}, "C must be a positive"),
        ({"C": math.nan}, "C must be a positive"),
        ({"kernel": "rfb"}, "Did you mean 'rbf'"),
        ({"gamma": -1}, "gamma must be a positive"),
        ({"degree": 2.5}, "degree must be a whole"),
        ({"gama": 1}, "Did you mean 'gamma'"),
        ({"sample_weight": [1, 1]}, "length 3"),
        ({"class_weight": {2: 1}}, "names 2"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": lambda A, B: np.ones(2)}, "must return shape"),
        ({"kernel": "poly", "gamma": 1e9, "degree": 50}, "overflows"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Problem(**{"X": X3, "y": Y3} | arguments)


def test_weights_multiply():
    problem = Problem(X3, Y3, C=2, sample_weight=[1, 3, 4], class_weight={-1: 5})
    assert problem.upper.tolist() == [2, 6, 40]
    assert Problem(X3, Y3, class_weight="balanced").upper.tolist() == [0.75, 0.75, 1.5]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_gamma_scale_counts_weights(overlap, form):
    X, y = overlap(filled=0.5)
    counts = np.arange(len(y)) % 4
    gamma = Problem(form(X), y, kernel="rbf", sample_weight=counts).kernel.gamma
    assert gamma == pytest.approx(1 / (3 * np.repeat(X, counts, axis=0).var()))
    assert Problem(form(np.ones((60, 5))), y, kernel="rbf").kernel.gamma == 1


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "sigmoid"])
@pytest.mark.parametrize(("d", "filled"), [(3, 1), (70, 1), (200, 0.05)])
def test_kernel_values_are_scikit_learns(overlap, kernel, d, filled):
    X, y = overlap(101, d, filled=filled)
    settings = {"gamma": 0.05, "degree": 4, "coef0": 0.5}
    expected = pairwise_kernels(X, metric=kernel, filter_params=True, **settings)
    gram = Problem(X, y, kernel=kernel, assume_psd=True, **settings).gram
    rows, weights, size = np.arange(101), np.cos(np.arange(101)), np.abs(expected).max()
    assert_allclose(gram.block(), expected, atol=1e-13 * size)
    assert_allclose(gram.single.block(), expected, atol=1e-5 * size)
    assert_allclose(
        gram.sums(weights, rows, rows[::3]), weights @ expected[:, ::3], atol=1e-11 * size
    )


@pytest.mark.parametrize(("d", "form"), [(2, np.array), (60, np.array), (60, sparse.csr_array)])
def test_distances_survive_a_column_of_timestamps(overlap, d, form):
    X, y = overlap(40, d, filled=1 if form is np.array else 0.1)
    X[:, 0] = 1.7e12 + np.arange(40) // 2 * 1e9 + np.arange(40) % 2
    expected = np.exp(-0.1 * np.square(X[:, None] - X).sum(axis=2))
    assert_allclose(Problem(form(X), y, kernel="rbf", gamma=0.1).gram.block(), expected, atol=1e-14)


def test_a_very_wide_sparse_matrix_stays_sparse():
    X = sparse.csr_array(([1.0, 1.0], [5, 1_999_999_999], [0, 1, 2]), shape=(2, 2_000_000_000))
    solution = solve(Problem(X, [0, 1], C=math.inf, kernel="rbf", gamma=1))
    assert solution.objective == pytest.approx(1 / (1 - math.exp(-2)))
    with pytest.raises(ValueError, match="weight for each column"):
        Problem(X, [0, 1])


def test_callable_and_precomputed_kernels_agree_with_the_named_one(overlap):
    X, y = overlap()
    weights = np.arange(60) % 5  # row numbers must survive the zeros
    named = solve(Problem(X, y, kernel="rbf", gamma=1 / 3, sample_weight=weights))
    for data, kernel in ((X, rbf_kernel), (rbf_kernel(X), "precomputed")):
        other = solve(Problem(data, y, kernel=kernel, sample_weight=weights))
        assert other.certificate.convexity == "checked"
        assert_array_equal(other.support, named.support)
        assert_allclose(other.decision_function(data), named.decision_function(X), atol=1e-8)


INDEFINITE = np.array([[1, 3, 0], [3, 1, 0], [0, 0, 1]])


def test_the_check_gives_a_witness():
    check = qpsvm.check_kernel(INDEFINITE)
    assert not check
    assert check.least_eigenvalue == pytest.approx(-2)
    assert_allclose(np.abs(check.witness), [0.5**0.5, 0.5**0.5, 0], atol=1e-12)
    assert not qpsvm.check_kernel(np.triu(np.ones((3, 3)))).symmetric


@pytest.mark.parametrize("method", ["clip", "shift"])
def test_an_indefinite_matrix_is_refused_until_repaired(method):
    with pytest.raises(ValueError, match=r"not positive semidefinite.*repair_kernel"):
        Problem(INDEFINITE, Y3, kernel="precomputed")
    repaired = qpsvm.repair_kernel(INDEFINITE, method)
    assert np.linalg.eigvalsh(repaired)[0] == pytest.approx(0, abs=1e-12)
    assert solve(Problem(repaired, Y3, kernel="precomputed")).status == "optimal"


@pytest.mark.parametrize("kernel", ["sigmoid", "poly"])
def test_doubtful_kernels_are_checked(overlap, kernel):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        Problem(*overlap(), kernel=kernel, coef0=-1)


def test_a_kernel_need_only_be_semidefinite_on_the_feasible_set(overlap):
    X, y = overlap()
    minus_half_distances = -np.square(X[:, None] - X).sum(axis=2) / 2
    solution = solve(Problem(minus_half_distances, y, kernel="precomputed"))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(solve(Problem(X, y)).objective)


def test_a_float32_gram_matrix_is_shifted_and_says_so(overlap):
    X, y = overlap()
    K = np.float32(X @ X.T)
    solution = solve(Problem(K, y, kernel="precomputed"))
    assert solution.status == "optimal"
    assert 0 < solution.certificate.delta <= 2 * -np.linalg.eigvalsh(np.float64(K))[0]
    assert solution.objective == pytest.approx(solve(Problem(X, y)).objective, rel=1e-5)


def test_the_check_has_a_limit_that_can_be_assumed_away(monkeypatch):
    monkeypatch.setattr(convexity, "CHECK_LIMIT", 2)
    with pytest.raises(ValueError, match="assume_psd=True"):
        Problem(np.eye(3), Y3, kernel="precomputed")
    solution = solve(Problem(np.eye(3), Y3, kernel="precomputed", assume_psd=True))
    assert solution.certificate.convexity == "assumed"


def test_rounding_is_judged_by_each_rows_own_size(overlap):
    assert not qpsvm.check_kernel([[1e6, 0, 0], [0, 1, 3], [0, 3, 1]])
    X, y = overlap(300, 5)
    weights = np.arange(300) > 0
    for K, is_kernel in ((np.tanh(0.2 * X @ X.T), False), (X @ X.T, True)):
        K[0, 0] = 1e14
        if is_kernel:
            problem = Problem(K, y, kernel="precomputed", sample_weight=weights)
            assert solve(problem).status == "optimal"
        else:
            with pytest.raises(ValueError, match="not positive semidefinite"):
                Problem(K, y, kernel="precomputed", sample_weight=weights)


def test_a_gram_matrix_made_with_cancellation_is_accepted(overlap):
    X, y = overlap(600)
    expected = solve(Problem(X, y, kernel="rbf", gamma=1 / 3)).objective
    assert solve(Problem(X + 100, y, kernel=rbf_kernel)).objective == pytest.approx(expected)


def test_new_rows_must_have_the_columns_in_order():
    table = pd.DataFrame(X3, columns=["a", "b"])
    solution = pickle.loads(pickle.dumps(solve(Problem(table, Y3))))
    assert solution.predict(table).tolist() == Y3
    with pytest.raises(ValueError, match="in order"):
        solution.predict(table[["b", "a"]])


@pytest.mark.parametrize("copy", [lambda x: x, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_problems_and_results_cannot_be_changed(kernel, copy):
    solution = copy(solve(Problem(sparse.csr_array(X3), Y3, kernel=kernel)))
    problem, certificate = solution.problem, solution.certificate
    for record, name in ((problem, "C"), (problem, "gram"), (solution, "b"), (certificate, "dual")):
        with pytest.raises(AttributeError):
            setattr(record, name, 100)
    arrays = [problem.X.data, problem.X.indices, problem.y, problem.upper, problem.rows]
    arrays += [problem.classes, solution.alpha, solution.support, certificate.margins]
    for array in (*arrays, solution.w if problem.linear else solution.vectors.data):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    table = certificate.table
    table["alpha"] = -1
    assert certificate.table["alpha"].min() >= 0


def test_a_certificate_keeps_its_own_numbers():
    alpha, w = np.array([0.25, 0, 0.25]), np.array([0.5, 0.5])
    certificate = qpsvm.verify(Problem(X3, Y3), alpha, -2, w)
    alpha[:] = w[:] = 0
    assert (certificate.alpha.sum(), certificate.w.sum()) == (0.5, 1)


def test_a_sparse_index_out_of_range_is_refused():
    X = sparse.csr_array(np.array(X3))
    X.indices[-1] = 10**6
    with pytest.raises(ValueError, match="well-formed"):
        Problem(X, Y3)
