"""The estimators beyond SVC, against scikit-learn's and against hand derivations."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import check_estimator

import qpsvm
from qpsvm.common.arrays import dense
from qpsvm.models.settings import Settings
from qpsvm.models.training import train

WITH_KERNEL = ["NuSVC", "SVR", "NuSVR", "OneClassSVM"]
NAMES = [*WITH_KERNEL, "LinearSVC", "LinearSVR"]


def values(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


EQUIVALENCE = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_every_estimator_check_passes_where_nu_is_feasible(name):
    results = check_estimator(getattr(qpsvm, name)(), on_fail=None)
    failed = {r["check_name"]: str(r["exception"]) for r in results if r["status"] == "failed"}
    # Their weights leave a class too light for nu=0.5. scikit-learn's NuSVC fails them too.
    infeasible = {*EQUIVALENCE, "check_class_weight_classifiers"} if name == "NuSVC" else set()
    assert failed.keys() <= infeasible, failed
    assert all("nu=0.5 is infeasible" in message for message in failed.values())


@pytest.mark.parametrize("check", sorted(EQUIVALENCE))
def test_weights_are_repeated_rows_at_a_feasible_nu(check):
    assert getattr(estimator_checks, check)("NuSVC", qpsvm.NuSVC(nu=0.2)) is None


@pytest.mark.parametrize("name", NAMES)
def test_the_parameters_and_defaults_are_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(home, name)).parameters for home in (qpsvm, svm))
    for each in theirs.keys() - {"tol", "cache_size", "probability"}:
        assert (ours[each].default, ours[each].kind) == (theirs[each].default, theirs[each].kind)
    assert ours["tol"].default == 1e-6


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("name", "classes"), [("NuSVC", 2), *((name, 3) for name in WITH_KERNEL)])
def test_attributes_have_scikit_learns_layout_and_scaling(sample, name, classes, kernel, container):
    X, y = sample(name, classes)
    X, weights = container(X), 1 + np.arange(len(y)) % 3 / 7
    options = {"kernel": kernel, "gamma": 0.3, **({"nu": 0.7} if name == "NuSVC" else {})}
    ours = getattr(qpsvm, name)(**options, tol=1e-10).fit(X, y, weights)
    theirs = getattr(svm, name)(**options, tol=1e-9).fit(X, y, weights)
    for each in ("support_", "n_support_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, each), getattr(theirs, each))
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    for each in ("dual_coef_", "intercept_", "support_vectors_", "coef_", "offset_", "classes_"):
        assert hasattr(ours, each) == hasattr(theirs, each)
        if hasattr(ours, each):
            mine, reference = getattr(ours, each), getattr(theirs, each)
            assert (sparse.issparse(mine), mine.shape) == (
                sparse.issparse(reference),
                reference.shape,
            )
            assert_allclose(dense(mine), dense(reference), atol=2e-3, rtol=1e-4)
    new = container(sample(name, classes, seed=1)[0])
    for method in ("predict", "decision_function", "score_samples"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(ours, method):
            found, expected = getattr(ours, method)(new), getattr(theirs, method)(new)
            assert_allclose(found, expected, atol=2e-3, rtol=1e-4)
    assert [each.optimal for each in ours.certificates_] == [True] * len(theirs.intercept_)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 3}, {"fit_intercept": False}])
@pytest.mark.parametrize(
    ("name", "classes", "options"),
    [
        ("LinearSVC", 2, {"class_weight": {7: 3, -2: 0.5}}),
        ("LinearSVC", 3, {"class_weight": {7: 3, -2: 0.5}}),
        ("LinearSVC", 3, {"loss": "hinge", "class_weight": "balanced"}),
        ("LinearSVR", 0, {}),
        ("LinearSVR", 0, {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}),
    ],
)
def test_the_linear_two_solve_liblinears_problem(
    sample, name, classes, options, intercept, container
):
    X, y = sample(name, classes)
    X, weights = container(X), np.arange(len(y)) % 4 / 2
    options = {**options, **intercept, "C": 0.3, "tol": 1e-10}
    ours = getattr(qpsvm, name)(**options).fit(X, y, weights)
    theirs = getattr(svm, name)(**options, dual=True, max_iter=10**6, random_state=0)
    theirs.fit(X, y, weights)
    for each in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, each)) == np.shape(getattr(theirs, each))
        assert_allclose(getattr(ours, each), getattr(theirs, each), atol=1e-4)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)
    audited = qpsvm.audit(theirs, X, y, weights)
    assert [each.classes for each in audited] == [each.classes for each in ours.certificates_]
    assert all(each.optimal for each in audited)
    assert_allclose(*([c.primal for c in found] for found in (audited, ours.certificates_)))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (qpsvm.LinearSVC("l1", scale=True), "With penalty='l1', scikit-learn.*has no scale"),
        (qpsvm.LinearSVC(multi_class="ovo"), "Unknown multi_class"),
        (qpsvm.LinearSVC(loss="squared"), "Unknown loss"),
        (qpsvm.LinearSVR(loss="hinge"), "Unknown loss"),
        (qpsvm.LinearSVR(intercept_scaling=0), "intercept_scaling must be"),
        (qpsvm.SVR(epsilon=-1), "epsilon must be"),
        (qpsvm.OneClassSVM(nu=0), "nu must be"),
    ],
)
def test_bad_parameters_are_named(blobs, estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*blobs())


def test_a_linear_kernel_ignores_a_gamma_of_zero(blobs):
    X, y = blobs()
    assert_array_equal(*(qpsvm.SVC(kernel="linear", gamma=g).fit(X, y).coef_ for g in (0, 1)))


@pytest.mark.parametrize("name", WITH_KERNEL)
def test_a_kernel_by_name_by_function_and_precomputed_agree(sample, name):
    (X, y), new = sample(name), sample(name, seed=1)[0]
    weights, make = np.arange(len(y)) % 3, getattr(qpsvm, name)
    named = values(make(gamma="auto", tol=1e-10).fit(X, y, weights), new)
    called = make(kernel=rbf_kernel, tol=1e-10).fit(X, y, weights)
    stored = make(kernel="precomputed", tol=1e-10).fit(rbf_kernel(X), y, weights)
    assert_allclose(values(called, new), named, atol=1e-4)
    assert_allclose(values(stored, rbf_kernel(new, X)), named, atol=1e-4)
    assert weights[stored.support_].all()


@pytest.mark.parametrize("family", ["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_a_model_predicts_as_a_solution_does(sample, family, kernel):
    X, y = sample(family.upper(), 2)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    model = train(X, y, Settings(family=family, kernel=kernel, nu=0.7))
    solution = qpsvm.solve(qpsvm.Problem(X, y, kernel=kernel, family=family, nu=0.7))
    assert_allclose(model.decision_function(X), solution.decision_function(X), atol=1e-6)
    assert_allclose(model.predict(X), solution.predict(X), atol=1e-6)


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "LinearSVR"])
def test_scale_standardises_the_targets_and_predicts_in_their_units(sample, name):
    X, y = sample(name)
    X, y = X * [1, 10, 100, 1000], 3e5 + 1e4 * y
    make = getattr(qpsvm, name)
    inner = make_pipeline(StandardScaler(), make(tol=1e-10))
    expected = TransformedTargetRegressor(inner, transformer=StandardScaler()).fit(X, y)
    fitted = make(scale=True, tol=1e-10).fit(X, y)
    assert_allclose(fitted.predict(X), expected.predict(X), atol=1)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


@pytest.mark.parametrize("name", NAMES)
def test_a_warm_start_reaches_the_same_model(sample, name):
    X, y = sample(name)
    change = {"C": 1.2} if name in ("SVR", "LinearSVC", "LinearSVR") else {"nu": 0.6}
    make = getattr(qpsvm, name)
    warm = make(warm_start=True, tol=1e-10).fit(X, y).set_params(**change).fit(X, y)
    assert_allclose(values(warm, X), values(make(**change, tol=1e-10).fit(X, y), X), atol=1e-3)
    assert warm.fit(X[:70, :2], y[:70]).fit_status_ == 0


@pytest.mark.parametrize("name", NAMES)
def test_an_interior_point_model_keeps_few_rows(sample, name):
    X, y = sample(name, 2)
    make = getattr(qpsvm, name)
    fitted, expected = make(backend="clarabel").fit(X, y), make(tol=1e-10).fit(X, y)
    assert fitted.fit_status_ == 0
    assert len(fitted.model_.support) <= len(expected.model_.support) + 3


@pytest.mark.parametrize("name", NAMES)
def test_an_unverified_fit_warns_with_its_gap(sample, name):
    with pytest.warns(ConvergenceWarning, match=r"not verified at tol=1e-30.*relative gap of \d"):
        assert getattr(qpsvm, name)(tol=1e-30).fit(*sample(name)).fit_status_ == 1


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_quantile_regression_trains_saves_and_audits(sample, tmp_path, kernel):
    X, y = sample("quantile")
    model = train(X, y, Settings(family="quantile", quantile=0.8, kernel=kernel, gamma=0.1))
    above = y - model.predict(X)
    assert (above > 1e-4).mean() <= 0.2 <= (above > -1e-4).mean()
    qpsvm.save_model(model, tmp_path / "ours")
    assert qpsvm.audit(tmp_path / "ours", X, y)[0].optimal
    assert not qpsvm.audit(tmp_path / "ours", X, y, quantile=0.5)[0].optimal
    qpsvm.write_libsvm(model, tmp_path / "theirs")
    assert_allclose(qpsvm.load_model(tmp_path / "theirs").predict(X), model.predict(X), atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_one_against_the_rest_with_a_kernel(blobs, kernel):
    X, y = blobs(3)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    model = train(X, y, Settings(kernel=kernel, against_rest=True, tol=1e-10))
    theirs = OneVsRestClassifier(svm.SVC(kernel=kernel, tol=1e-9)).fit(X, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(model.predict(X), theirs.predict(X))
    assert [(c.classes, c.optimal) for c in qpsvm.audit(model, X, y)] == [
        ((None, label), True) for label in (-2, 7, 30)
    ]


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_an_empty_row_without_an_intercept_is_negative_as_in_liblinear(kind, tmp_path):
    X, y = kind([[1.0, 0], [2, 0], [0, 1], [0, 3], [0, 0]]), [7, 7, 4, 4, 4]
    theirs = svm.LinearSVC(fit_intercept=False).fit(X, y)
    ours = qpsvm.LinearSVC(fit_intercept=False).fit(X, y)
    assert theirs.predict(X).tolist() == ours.predict(X).tolist() == y
    assert train(X, y, Settings(kernel="linear", intercept="none")).predict(X).tolist() == y
    for fitted in theirs, ours:
        for write in qpsvm.save_model, qpsvm.write_libsvm:
            write(fitted, tmp_path / "model")
            assert qpsvm.load_model(tmp_path / "model").predict(X).tolist() == y
