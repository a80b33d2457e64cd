"""What scripts written for scikit-learn do, with only the import changed."""

import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import qpsvm

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"]


def data(n, d=10):
    return make_classification(n, d, n_informative=6, flip_y=0.05, random_state=0)


@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_defaults_are_taken_and_verified(name):
    theirs = getattr(svm, name)().get_params()
    ours = getattr(qpsvm, name)(**theirs).fit(*data(200))
    assert ours.get_params().items() >= theirs.items()
    assert [each.status for each in ours.certificates_] == ["optimal"]


@pytest.mark.parametrize("shape", [(150, 10), (600, 10), (2500, 10), (600, 2000)])
@pytest.mark.parametrize("name", NAMES)
def test_max_iter_stops_a_fit(name, shape):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = getattr(qpsvm, name)(max_iter=1).fit(*data(*shape))
    assert (model.fit_status_, model.n_iter_) == (1, 1)
    assert model.certificates_[0].status == "iteration_limit"


def test_a_stopped_fit_keeps_true_bounds_and_its_status(tmp_path):
    X, y = data(1000)
    with pytest.warns(ConvergenceWarning):
        qpsvm.save_model(qpsvm.SVC(max_iter=20).fit(X, y), tmp_path / "model")
    [stopped] = qpsvm.load_model(tmp_path / "model").certificates
    assert stopped.status == "iteration_limit"
    assert stopped.dual < qpsvm.SVC().fit(X, y).certificates_[0].primal < stopped.primal


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n", [300, 1500])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SVC", {"C": 1000, "max_iter": 10000}),
        ("SVC", {"C": 100, "kernel": "linear", "max_iter": 1000}),
        ("SVR", {"C": 100, "max_iter": 1000}),
        ("LinearSVC", {"C": 100, "loss": "hinge", "max_iter": 1000}),
    ],
)
def test_usual_limits_give_as_good_a_model(name, options, n):
    X, y = data(n)
    ours, theirs = (getattr(library, name)(**options).fit(X, y) for library in (qpsvm, svm))
    assert ours.score(X, y) > theirs.score(X, y) - 0.02
    assert np.max(ours.n_iter_) <= options["max_iter"]


@pytest.mark.parametrize("limit", [-2, 1.5, "10", None])
def test_a_bad_max_iter_is_named(limit):
    with pytest.raises(ValueError, match="max_iter must be"):
        qpsvm.SVC(max_iter=limit).fit(*data(30))


def shared_letters(some, others):
    counts = [[Counter(each) for each in side] for side in (some, others)]
    return np.array([[sum(a[k] * b[k] for k in a) for b in counts[1]] for a in counts[0]])


def words():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("123"), rng.integers(2, 9))) for _ in range(45)]
    X = np.array([[text.count(letter) for letter in "123"] for text in texts], float)
    return texts, X, X.argmax(axis=1)


@pytest.mark.parametrize("name", NAMES[:5])
@pytest.mark.parametrize(
    "held",
    [list, np.array, pd.Series, lambda t: [*map(list, t)], lambda t: [dict(Counter(s)) for s in t]],
)
def test_a_kernel_function_takes_any_sequence(name, held):
    texts, X, y = words()
    options = {"tol": 1e-10} | ({"nu": 0.3} if "Nu" in name else {})
    if "SVC" in name:  # a vote at f = 0 is decided by rounding
        options["decision_function_shape"] = "ovo"
    model = getattr(qpsvm, name)(kernel=shared_letters, **options).fit(held(texts), y)
    plain = getattr(qpsvm, name)(kernel="linear", **options).fit(X, y)
    method = "decision_function" if hasattr(plain, "decision_function") else "predict"
    values = getattr(pickle.loads(pickle.dumps(model)), method)(held(texts[:7]))
    assert values == pytest.approx(getattr(plain, method)(X[:7]), abs=0.01)
    assert all(each.optimal for each in qpsvm.audit(model, held(texts), y))
    assert not hasattr(model, "n_features_in_")


def test_strings_pass_through_pipelines_and_searches():
    texts, X, y = words()
    pipeline = make_pipeline(FunctionTransformer(list), qpsvm.SVC(kernel=shared_letters))
    theirs = GridSearchCV(pipeline, {"svc__C": [0.03, 3]}, cv=3, error_score="raise").fit(texts, y)
    ours = qpsvm.SVCCV([0.03, 3], cv=3, scoring="accuracy", kernel=shared_letters).fit(texts, y)
    for search in ours, theirs:
        assert search.best_score_ > 0.9
        assert (search.predict(texts) == y).all()
    assert ours.set_params(kernel="linear").fit(X, y).n_features_in_ == 3


@pytest.mark.parametrize("kind", ["names", "places", "bits"])
def test_a_function_that_cannot_read_doubles_gets_the_table_as_given(kind):
    _, X, y = words()
    X = (X > 1).astype(float)
    given, function = {
        "names": (pd.DataFrame(X, columns=[*"abc"]), lambda a, b: a[[*"abc"]] @ b[[*"abc"]].T),
        "places": (np.arange(len(X))[:, None], lambda a, b: X[a[:, 0]] @ X[b[:, 0]].T),
        "bits": (X > 0, lambda a, b: (a[:, None] & b).sum(axis=2)),
    }[kind]
    ours, theirs = (m.SVC(kernel=function, tol=1e-9).fit(given, y == 0) for m in (qpsvm, svm))
    expected = theirs.decision_function(given[:9])
    assert ours.decision_function(given[:9]) == pytest.approx(expected, abs=1e-3)


def test_a_kernel_function_must_return_every_value():
    with pytest.raises(ValueError, match=r"must return shape \(2, 2\)"):
        qpsvm.SVC(kernel=lambda a, b: [[1.0]]).fit(["a", "b"], [0, 1])


@pytest.mark.parametrize("options", [{"penalty": "l1"}, {"multi_class": "crammer_singer"}])
@pytest.mark.parametrize("classes", [2, 3])
def test_another_linear_problem_is_fitted_and_claims_nothing(options, classes, tmp_path):
    X, y = make_classification(n_informative=4, n_classes=classes, random_state=0)
    options = options | {"C": 0.05, "random_state": 0, "class_weight": "balanced"}
    with pytest.warns(UserWarning, match="scikit-learn's, and is not verified") as caught:
        ours, theirs = qpsvm.LinearSVC(**options).fit(X, y), svm.LinearSVC(**options).fit(X, y)
    assert caught[0].filename == __file__
    assert (ours.coef_ == theirs.coef_).all()
    assert ours.certificates_ == []
    if "penalty" in options:  # under Crammer-Singer, scikit-learn 1.7 leaves the count unset
        assert ours.n_iter_ == theirs.n_iter_
    assert "another problem" in qpsvm.audit(ours, X, y)[0].findings[0]
    qpsvm.save_model(ours, tmp_path / "model")
    assert (qpsvm.load_model(tmp_path / "model").predict(X) == theirs.predict(X)).all()
    ours.set_params(penalty="l2", multi_class="ovr", warm_start=True).fit(X, y)
    assert ours.certificates_[0].optimal


def test_linear_weights_can_be_made_sparse_and_replaced():
    X, y = load_iris(return_X_y=True)
    model = qpsvm.LinearSVC().fit(X, y)
    w, b = model.coef_, model.intercept_
    assert sparse.issparse(model.sparsify().coef_)
    assert (model.coef_.toarray() == model.densify().coef_).all()
    model.coef_, model.intercept_ = 2 * w, b + 1
    assert model.decision_function(X) == pytest.approx(X @ (2 * w).T + b + 1)
    assert model.certificates_ == []
    regressor = qpsvm.LinearSVR(fit_intercept=False).fit(X, y)
    regressor.coef_, regressor.intercept_ = [1, 0, 0, 0], 5
    assert regressor.predict(X) == pytest.approx(X[:, 0] + 5)


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_two_rows_give_exact_attributes(kernel):
    X = np.array([[-1.0, -1], [1, 1]])
    model = qpsvm.SVC(kernel=kernel).fit(X if kernel == "linear" else X @ X.T, [0, 1])
    assert (model.dual_coef_.tolist(), model.intercept_) == ([[-0.25, 0.25]], 0)
    if kernel == "linear":
        with pytest.raises(ValueError, match="read-only"):
            model.coef_[0, 0] = 0


def test_an_infinite_C_puts_every_target_in_the_tube():
    # The flattest line within 0.5 of (0, 0) and (1, 3) has the slope 2.
    model = qpsvm.SVR(kernel="linear", C=math.inf, epsilon=0.5)
    assert model.fit([[0], [1]], [0, 3]).coef_[0, 0] == pytest.approx(2)
    with pytest.raises(ValueError, match="Use a finite C"):
        model.fit([[0], [1], [2]], [0, 3, 0])


def test_an_infinite_C_that_runs_out_of_time_says_so_and_stops():
    X, y = np.random.default_rng(0).normal(size=(2, 600, 1))
    with pytest.warns(ConvergenceWarning, match="time"):
        fitted = qpsvm.SVR(C=math.inf, time_limit=1e-9).fit(X, y.ravel())
    assert fitted.certificates_[0].status == "time_limit"
    assert np.ptp(y) * 1e3 == fitted.model_.C
