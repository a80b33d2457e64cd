"""Inputs on which other SVM libraries go wrong, and published results."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import mean_squared_error, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qpsvm

CASES = sorted((Path(__file__).parents[1] / "cases" / "families").glob("*.json"))
ESTIMATORS = {
    "nu_svc": qpsvm.NuSVC,
    "one_class": qpsvm.OneClassSVM,
    "epsilon_svr": qpsvm.SVR,
    "nu_svr": qpsvm.NuSVR,
}
CONSTANT = {"svr_large_targets": "C is too small", "svr_tube_holds_all": "Lower epsilon"}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_default_fit_gets_each_case(path, tmp_path):
    case = json.loads(path.read_text())
    X, y, weights, expect = case["X"], case.get("y"), case.get("sample_weight"), case["expect"]
    options = {key: case[key] for key in case.keys() & {"kernel", "gamma", "C", "nu", "epsilon"}}
    estimator = ESTIMATORS[case["family"]](**options)
    if expect["status"] == "error":
        with pytest.raises(ValueError, match=expect["mentions"]):
            estimator.fit(X, y, weights)
        return
    with warnings.catch_warnings(record=True, action="always") as caught:
        [certificate] = estimator.fit(X, y, weights).certificates_
    reason = CONSTANT.get(path.stem)
    assert [reason in str(each.message) for each in caught] == [True] * bool(reason)
    assert [reason in finding for finding in certificate.findings] == [True] * bool(reason)
    assert certificate.optimal
    assert certificate.primal == pytest.approx(expect["objective"], rel=2e-6, abs=1e-20)
    qpsvm.save_model(estimator, tmp_path / "model")
    predicted = qpsvm.load_model(tmp_path / "model").predict(X)
    assert_array_equal(predicted, estimator.predict(X))
    if "outliers" in expect:
        assert (predicted == -1).sum() == expect["outliers"]
    assert qpsvm.audit(tmp_path / "model", X, y, weights)[0].optimal


def test_class_weights_count_in_nu_svc_as_repeated_rows_do(blobs):
    X, y = blobs(3)
    more = np.concatenate([np.arange(len(y)), np.flatnonzero(y == 7)])
    options = {"gamma": 0.3, "tol": 1e-10, "decision_function_shape": "ovo"}
    weighted = qpsvm.NuSVC(class_weight={7: 2}, **options).fit(X, y)
    repeated = qpsvm.NuSVC(**options).fit(X[more], y[more])
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(
    ("class_weight", "limit", "pair"),
    [(None, 0.2, "'d' against 'c'"), ({"b": 0.1}, 0.08, "'c' against 'b'")],
)
def test_an_infeasible_nu_names_the_limit_for_all_pairs(class_weight, limit, pair):
    # The limit is twice the lighter class's share: 2 x 4/40, or 2 x 1.5/37.5.
    y = np.repeat(list("abcd"), [30, 15, 36, 4])
    X = np.random.default_rng(0).normal(size=(len(y), 5))
    with pytest.raises(ValueError, match=f"largest feasible nu is {limit},.*{pair}"):
        qpsvm.NuSVC(nu=0.9, class_weight=class_weight).fit(X, y)
    assert qpsvm.NuSVC(nu=limit, class_weight=class_weight).fit(X, y).fit_status_ == 0


@pytest.mark.parametrize("options", [{}, {"class_weight": {"a": 2, "b": 2}}, {"kernel": "linear"}])
def test_an_infeasible_nu_is_refused_for_two_classes(options):
    X, y = np.random.default_rng(0).normal(size=(40, 30)), np.repeat(list("ab"), [36, 4])
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.2,"):
        qpsvm.NuSVC(nu=0.21, **options).fit(X, y)
    assert qpsvm.NuSVC(nu=0.2, **options).fit(X, y).fit_status_ == 0


def test_a_nu_too_small_for_one_pair_names_it():
    X, y = [[0.0], [2], [1], [3], [8], [9]], list("aabbcc")
    with pytest.raises(ValueError, match="'b' against 'a': nu is too small"):
        qpsvm.NuSVC(nu=0.2, kernel="linear").fit(X, y)


@pytest.mark.parametrize("nu", [1e-9, 0.013, 0.1, 0.5, 1])
@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"kernel": "poly"}, {"scale": True}])
@pytest.mark.parametrize("shift", [3, 1e4])
def test_no_more_rows_are_outliers_than_nu_allows(nu, options, shift):
    X = np.random.default_rng(0).normal(size=(150, 3)).round(1) + shift
    with warnings.catch_warnings(action="ignore"):  # far from the origin, a plane is nearly flat
        detector = qpsvm.OneClassSVM(nu=nu, **options).fit(X)
    assert detector.fit_status_ == 0
    singly = np.concatenate([detector.predict(row[None]) for row in X])
    for predicted in singly, detector.predict(X), detector.predict(sparse.csr_array(X)):
        assert (predicted == -1).sum() <= nu * len(X)


@pytest.mark.parametrize("size", [1e-12, 1e-4, 1e9])
@pytest.mark.parametrize("name", ["SVR", "NuSVR", "LinearSVR"])
def test_targets_of_any_size_give_the_same_model_in_other_units(sample, name, size):
    (X, y), make = sample(name), getattr(qpsvm, name)
    tube = {"epsilon": 0.1 * size} if name == "SVR" else {}
    fitted = make(C=size, **tube).fit(X, y * size)
    assert fitted.fit_status_ == 0
    assert_allclose(fitted.predict(X) / size, make(tol=1e-10).fit(X, y).predict(X), atol=5e-3)


@pytest.mark.parametrize("size", [1e-200, 1e140])
def test_scale_copes_with_targets_whose_squares_leave_the_range_of_doubles(sample, size):
    X, y = sample("SVR")
    predicted = qpsvm.SVR(scale=True).fit(X, y * size).predict(X)
    assert_allclose(predicted / size, qpsvm.SVR(scale=True).fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("write", [qpsvm.save_model, qpsvm.write_libsvm])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "precomputed"])
def test_a_model_without_support_vectors(tmp_path, kernel, container, write):
    X, y = container(np.eye(3) + 1), [4.95, 5, 5.05]
    with pytest.warns(UserWarning, match="constant.*Lower epsilon"):
        fitted = qpsvm.SVR(kernel=kernel).fit(X, y)
    assert (fitted.n_support_.tolist(), fitted.dual_coef_.shape) == ([0], (1, 0))
    write(fitted, tmp_path / "model")
    assert_allclose(qpsvm.load_model(tmp_path / "model").predict(X), 5)
    assert qpsvm.audit(tmp_path / "model", X, y, C=1, epsilon=0.1)[0].optimal


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
@pytest.mark.parametrize("scale", [False, True])
def test_equal_targets_are_predicted_with_a_warning(sample, name, scale):
    X = sample(name)[0]
    with pytest.warns(UserWarning, match="All the targets are equal"):
        fitted = getattr(qpsvm, name)(scale=scale).fit(X, np.full(len(X), 0.7))
    assert_allclose(fitted.predict(X), 0.7)


@pytest.mark.parametrize(
    ("name", "kernel", "optimum", "rho", "vectors", "score"),
    [
        ("NuSVC", "rbf", -44.0470502, 0.226612, 145, 229),
        ("NuSVC", "linear", -511.2127052, -0.217046, 139, 229),
        ("OneClassSVM", "rbf", -3366.9354415, 54.425690, 141, 130),
        ("OneClassSVM", "linear", -8750.8374221, 201.259599, 137, 133),
        ("SVR", "rbf", 95.5099746, 0.225125, 200, 0.413585),
        ("SVR", "linear", 109.3443378, -0.134010, 209, 0.569136),
        ("NuSVR", "rbf", 107.4050510, 0.331774, 154, 0.397133),
        ("NuSVR", "linear", 112.7620240, -0.297848, 144, 0.458434),
    ],
)
def test_libsvms_published_runs_on_heart_scale(
    public_data, name, kernel, optimum, rho, vectors, score
):
    data = qpsvm.read_data(public_data / "heart_scale")
    fitted = getattr(qpsvm, name)(kernel=kernel, gamma="auto").fit(data.X, data.y)
    assert fitted.certificates_[0].primal == pytest.approx(optimum, rel=1.1e-6)
    assert fitted.intercept_[0] == pytest.approx(-rho, abs=2e-3)
    assert len(fitted.support_) == pytest.approx(vectors, abs=2)
    predicted = fitted.predict(data.X)
    if name == "NuSVC":
        assert (predicted == data.y).sum() == score
    elif name == "OneClassSVM":  # the outliers are LIBSVM's vectors at their bound
        assert (predicted == -1).sum() == score
    else:
        assert mean_squared_error(data.y, predicted) == pytest.approx(score, abs=1e-3)


def test_liblinears_problem_on_heart_scale(public_data):
    data = qpsvm.read_data(public_data / "heart_scale")
    fitted = qpsvm.LinearSVC(fit_intercept=False).fit(data.X, data.y)
    [certificate] = fitted.certificates_
    assert certificate.primal == pytest.approx(121.1347244, rel=1.1e-6)
    assert (len(certificate.support), (fitted.predict(data.X) == data.y).sum()) == (193, 228)


@pytest.fixture(scope="module")
def california(public_data):
    """The split of Géron's Hands-On Machine Learning, whose notebooks print the figures below."""
    data = qpsvm.read_data(public_data / "cadata.xz", task="regression")
    X = data.X.toarray()
    X = np.c_[X[:, :2], X[:, 2:4] / X[:, [5]], X[:, 4], X[:, 4] / X[:, 5], X[:, 6:]]
    return train_test_split(X, data.y / 1e5, test_size=0.2, random_state=42)


@pytest.mark.parametrize(
    ("rows", "C", "gamma", "rmse"),
    [
        (None, 4.745401188473625, 0.07969454818643928, 0.5929168),
        (2000, 4.63629602379294, 0.08781408196485974, 0.5854732),
    ],
)
def test_svr_on_california(california, rows, C, gamma, rmse):
    X, X_test, y, y_test = california
    fitted = make_pipeline(StandardScaler(), qpsvm.SVR(C=C, gamma=gamma)).fit(X[:rows], y[:rows])
    assert fitted[-1].fit_status_ == 0
    assert root_mean_squared_error(y_test, fitted.predict(X_test)) == pytest.approx(rmse, abs=1e-4)


def test_linear_svr_on_california(california):
    X, _, y, _ = california
    fitted = make_pipeline(StandardScaler(), qpsvm.LinearSVR()).fit(X, y)
    [certificate] = fitted[-1].certificates_
    assert certificate.optimal
    assert 8442.8772 * (1 - 1e-4) < certificate.primal < 8442.8772  # where LIBLINEAR stopped
    assert mean_squared_error(y, fitted.predict(X)) == pytest.approx(0.95955, rel=0.01)
