"""Kernels that are not positive semidefinite fit as in LIBSVM, and claim no bounds."""

import math
import warnings

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel
from sklearn.model_selection import GridSearchCV

import qpsvm
from qpsvm.kernels import convexity
from qpsvm.solvers.blocks.active_set import pivot_uphill

pytestmark = pytest.mark.filterwarnings("ignore:The fit has the status kkt")
NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def data(n, **options):
    return make_classification(n, 8, n_informative=4, flip_y=0.05, random_state=0, **options)


def assert_kkt(certificate):
    assert (certificate.kkt, certificate.optimal) == (True, False)
    assert math.isnan(certificate.primal)
    assert math.isnan(certificate.dual)


def violation(K, c, target, lower, upper):
    """LIBSVM's measure: the largest slope that may rise, less the least that may fall."""
    slopes = target - K @ c
    return slopes[c < upper - 1e-9].max() - slopes[c > lower + 1e-9].min()


@pytest.mark.parametrize("n", [150, 2500])
@pytest.mark.parametrize("name", NAMES)
def test_each_family_predicts_about_as_libsvm_does(name, n):
    X, y = data(n, class_sep=2)
    options = {"kernel": "sigmoid", "gamma": 0.002}
    with pytest.warns(UserWarning, match="not positive semidefinite") as said:
        ours = getattr(qpsvm, name)(**options).fit(X, y)
    theirs = getattr(svm, name)(**options).fit(X, y)
    assert (len(said), ours.fit_status_) == (1, 0)
    assert_kkt(ours.certificates_[0])
    assert_kkt(qpsvm.audit(ours, X, y)[0])
    if name == "OneClassSVM":
        assert (ours.predict(X) < 0).mean() == pytest.approx(0.5, abs=0.03)
    else:
        assert ours.score(X, y) > theirs.score(X, y) - 0.05


@pytest.mark.parametrize("n", [200, 2500])
@pytest.mark.parametrize("C", [1, 1000])
def test_the_conditions_hold_by_a_sum_of_our_own(n, C):
    X, y = data(n)
    found = qpsvm.SVC(C=C, kernel="sigmoid", gamma=0.3).fit(X, y).certificates_[0]
    K, c = sigmoid_kernel(X, gamma=0.3, coef0=0), found.alpha * found.y
    assert violation(K, c, found.y, C * found.y.clip(max=0), C * found.y.clip(0)) < 1e-3
    assert found.objective == pytest.approx(found.alpha.sum() - c @ K @ c / 2, rel=1e-6)


def test_the_verifier_refuses_other_numbers():
    problem = qpsvm.Problem(*data(200), 1000, "sigmoid", 0.3, allow_indefinite=True)
    solution = qpsvm.solve(problem)
    assert solution.status == "kkt"
    assert qpsvm.verify(problem, solution.alpha, solution.b).kkt
    assert not qpsvm.verify(problem, solution.alpha, solution.b + 0.01).kkt
    assert not qpsvm.verify(problem, 0.999 * solution.alpha).kkt
    assert not qpsvm.verify(problem, np.zeros(200)).kkt
    assert not qpsvm.prove(problem, solution.alpha).optimal
    with pytest.raises(ValueError, match="needs a positive semidefinite"):
        problem.with_C(math.inf)
    with pytest.raises(ValueError, match="needs a positive semidefinite"):
        qpsvm.solve(problem, backend="clarabel")


def test_two_rows_by_hand():
    # The dual is 2a + 2a^2, which rises all the way to a = C.
    model = qpsvm.SVC(C=3, kernel="precomputed").fit([[0, 2], [2, 0]], [0, 1])
    assert model.dual_coef_.tolist() == [[-3, 3]]
    assert model.certificates_[0].objective == pytest.approx(24)


def test_searches_give_no_nan_and_agree():
    X, y = load_iris(return_X_y=True)
    X = X - X.mean(axis=0)
    grid = {"kernel": ["linear", "poly", "rbf", "sigmoid"], "C": [1, 30], "coef0": [-1]}
    theirs = GridSearchCV(qpsvm.SVC(gamma=0.5), grid, cv=3, error_score="raise").fit(X, y)
    ours = qpsvm.SVCCV([1, 30], [0.5], 3, kernel="sigmoid", coef0=-1).fit(X, y).cv_results_
    assert ours["verified"].all()
    assert ours["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"][3::4])


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_many_pairs_warn_once_and_are_saved(name, tmp_path):
    X, y = load_iris(return_X_y=True)
    with pytest.warns(UserWarning, match="status kkt") as said:
        model = getattr(qpsvm, name)(kernel="sigmoid").fit(X, y)
    assert len(said) == 1
    qpsvm.save_model(model, tmp_path / "model")
    loaded = qpsvm.load_model(tmp_path / "model")
    for certificate in (*loaded.certificates, *qpsvm.audit(tmp_path / "model", X, y)):
        assert_kkt(certificate)
    assert (loaded.predict(X) == model.predict(X)).all()
    assert model.score(X, y) >= getattr(svm, name)(kernel="sigmoid").fit(X, y).score(X, y) - 0.02


@pytest.mark.parametrize("kernel", ["sigmoid", "precomputed", rbf_kernel])
def test_rows_past_the_limit_of_the_check_are_taken(kernel, monkeypatch):
    monkeypatch.setattr(convexity, "CHECK_LIMIT", 50)
    X, y = data(100)
    rows = rbf_kernel(X) if kernel == "precomputed" else X
    with pytest.warns(UserWarning, match="too many rows to check"):
        assert_kkt(qpsvm.SVC(kernel=kernel).fit(rows, y).certificates_[0])


def test_a_kernel_that_passes_keeps_its_bounds():
    X, y = data(100)
    with warnings.catch_warnings(action="error"):
        found = qpsvm.SVC(kernel=rbf_kernel).fit(X, y).certificates_[0]
    optimum = qpsvm.solve(qpsvm.Problem(X, y, kernel="rbf", gamma=1 / 8), tol=1e-10)
    assert found.optimal
    assert found.dual <= optimum.objective <= found.primal * (1 + 1e-10)


@pytest.mark.parametrize("n", [60, 700])
@pytest.mark.parametrize("C", [0.01, 100])
@pytest.mark.parametrize("rounded", [np.float32, np.vectorize(lambda v: float(f"{v:g}"))])
def test_a_rounded_gram_matrix_trains(rounded, C, n):
    X, y = data(n)
    K, exact = rounded(X @ X.T), qpsvm.SVC(C=C, kernel="linear").fit(X, y)
    model = qpsvm.SVC(C=C, kernel="precomputed").fit(K, y)
    assert model.fit_status_ == 0
    assert qpsvm.audit(model, K, y)[0].verified
    [found], [true] = model.certificates_, exact.certificates_
    by_rounding = found.alpha @ np.abs(K - X @ X.T) @ found.alpha / 2
    assert found.objective == pytest.approx(true.objective, abs=by_rounding + 2e-6 * true.objective)


def test_a_refuted_assumption_still_gives_a_model():
    X, y = data(200)
    assert_kkt(qpsvm.SVC(kernel="sigmoid", assume_psd=True).fit(X, y).certificates_[0])


@pytest.mark.parametrize("seed", range(5))
def test_pivots_never_lose_ground(seed):
    rng = np.random.default_rng(seed)
    K, target, ones = rng.normal(size=(30, 30)), rng.normal(size=30), np.ones(30)
    K, c = K + K.T, np.zeros(30)
    pivot_uphill(K, target.copy(), (c, -ones, ones), None, 1e-12)
    assert target @ c - c @ K @ c / 2 > 0
    assert violation(K, c, target, -ones, ones) < 1e-8


def test_a_square_of_zero_is_no_model_of_zero_without_convexity():
    # c = (1, 1, 0) has c'Kc = 0, but Kc = (0, 0, -2). The third row breaks the KKT conditions.
    K = np.array([[1.0, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    problem = qpsvm.Problem(
        K, None, kernel="precomputed", family="one_class", nu=2 / 3, allow_indefinite=True
    )
    found = qpsvm.verify(problem, [1, 1, 0])
    assert not found.zero_optimum
    assert not found.kkt


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("columns", [1, 40], ids=["semidefinite", "indefinite"])
def test_a_saturated_sigmoid_is_not_taken_for_a_model_of_zero(columns):
    # Every value is 1 or -1, and most rows are on one side, so that no c has Kc = 0.
    X = 1e9 * np.random.default_rng(0).normal(size=(9, columns))
    X[:, 0] = np.abs(X[:, 0]) * np.append(np.ones(8), -1)
    fitted = qpsvm.OneClassSVM(kernel="sigmoid", gamma=1, nu=0.6).fit(X)
    assert not fitted.certificates_[0].zero_optimum
    f = np.sign(X @ X[fitted.support_].T) @ fitted.dual_coef_[0] + fitted.intercept_
    assert np.allclose(fitted.decision_function(X), f)
    assert np.ptp(f) > 1


@pytest.mark.parametrize("fitted", [qpsvm.SVC(), qpsvm.SVC(np.inf), qpsvm.NuSVC()])
def test_a_pair_that_time_did_not_reach_claims_no_bounds(fitted):
    X, y = data(90)[0], np.arange(90) % 3
    with pytest.warns(ConvergenceWarning, match="Out of time"):
        fitted.set_params(kernel="sigmoid", time_limit=1e-9).fit(X, y)
    for found in fitted.certificates_:
        assert (found.status, found.convexity) == ("time_limit", "unchecked")
        assert np.isnan([found.primal, found.dual]).all()
