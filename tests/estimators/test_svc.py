import math
import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qpsvm
from qpsvm.common.arrays import dense
from qpsvm.common.cancelling import stop_if_cancelled
from qpsvm.models import scaling
from qpsvm.models.draft import NotSeparableError
from qpsvm.models.parallel import map_solves
from qpsvm.models.settings import Settings
from qpsvm.models.training import train


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_every_estimator_check_passes():
    results = check_estimator(qpsvm.SVC(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    passed = {r["check_name"] for r in results if r["status"] == "passed"}
    assert {
        f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
    } < passed


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_attributes_have_the_layout_and_signs_of_scikit_learn(blobs, classes, kernel, container):
    X, y = blobs(classes)
    X, options = container(X), {"kernel": kernel, "C": 0.7, "class_weight": "balanced"}
    ours = qpsvm.SVC(**options, tol=1e-10).fit(X, y)
    theirs = svm.SVC(**options, tol=1e-9).fit(X, y)
    for name in ("classes_", "support_", "n_support_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    numbers = ["dual_coef_", "intercept_", "support_vectors_", "class_weight_"]
    for name in numbers + ["coef_"] * (kernel == "linear"):
        mine, reference = getattr(ours, name), getattr(theirs, name)
        assert sparse.issparse(mine) == sparse.issparse(reference)
        assert_allclose(dense(mine), dense(reference), atol=2e-3)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    new = container(blobs(classes, seed=1)[0])
    for options in (
        {"decision_function_shape": "ovo"},
        {"decision_function_shape": "ovr"},
        {"break_ties": True},
    ):
        ours.set_params(**options), theirs.set_params(**options)
        assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=2e-3)
        assert_array_equal(ours.predict(new), theirs.predict(new))
    assert [c.optimal for c in ours.certificates_] == [True] * len(theirs.intercept_)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_kernel_by_name_by_function_and_precomputed_agree(blobs, classes):
    (X, y), new = blobs(classes), blobs(classes, seed=1)[0]
    weights = np.arange(len(y)) % 3

    def kernel(A, B):
        return laplacian_kernel(A, B, gamma=0.3)

    named = qpsvm.SVC(kernel="laplacian", gamma=0.3).fit(X, y, weights).decision_function(new)
    called = qpsvm.SVC(kernel=kernel).fit(X, y, weights).decision_function(new)
    stored = qpsvm.SVC(kernel="precomputed").fit(kernel(X, X), y, weights)
    assert_allclose(called, named, atol=1e-6)
    assert_allclose(stored.decision_function(kernel(new, X)), named, atol=1e-6)


def test_rows_keep_their_numbers_when_some_have_no_weight(blobs):
    X, y = blobs(4)
    weights = (np.arange(len(y)) % 3 > 0) & (y != 4)
    model = qpsvm.SVC().fit(X, y, weights)
    assert_array_equal(model.classes_, [-2, 7, 30])
    assert_array_equal(X[model.support_], model.support_vectors_)
    values = -model.set_params(decision_function_shape="ovo").decision_function(X)
    for pair, certificate in enumerate(model.certificates_):
        table = certificate.table
        assert_array_equal(table.index, np.flatnonzero(weights & np.isin(y, certificate.classes)))
        assert_allclose(table.functional_margin, table.y * values[table.index, pair], atol=1e-12)
        assert set(certificate.support) <= set(model.support_)


def test_hard_margin_by_hand():
    model = qpsvm.SVC(math.inf, kernel="linear").fit([[0.0], [2], [3], [7]], ["a", "b", "b", "c"])
    assert_allclose(model.coef_.ravel(), [-1, -2 / 7, -1 / 2], rtol=1e-5)
    assert_allclose(model.intercept_, [1, 1, 5 / 2], rtol=1e-5)


def test_an_inseparable_hard_margin_names_the_classes_and_the_rows():
    with pytest.raises(NotSeparableError, match=r"'c' against 'b'.*not separable: rows 1, 2, 3"):
        qpsvm.SVC(math.inf, kernel="linear").fit([[-9.0], [1], [2], [3]], ["a", "b", "c", "b"])


@pytest.mark.parametrize("options", [{"tol": 1e-30}, {"time_limit": 1e-9, "C": 100}])
def test_an_unverified_fit_warns_with_its_gap_and_still_predicts(blobs, options):
    X, y = blobs(n=1200)
    with pytest.warns(ConvergenceWarning, match=r"relative gap of \d"):
        model = qpsvm.SVC(**options).fit(X, y)
    assert model.fit_status_ == 1
    assert set(model.predict(X)) <= set(y)


def test_a_warm_start_reaches_the_same_model_in_fewer_steps(blobs):
    X, y = blobs(3, n=300)
    warm = qpsvm.SVC(C=5, warm_start=True).fit(X, y).set_params(C=5.1).fit(X, y)
    cold = qpsvm.SVC(C=5.1).fit(X, y)
    assert warm.n_iter_.sum() < cold.n_iter_.sum()
    assert_allclose(warm.decision_function(X), cold.decision_function(X), atol=1e-3)
    assert warm.fit(X[:50, :2], y[:50]).fit_status_ == 0


@pytest.mark.parametrize(
    ("backend", "formulation"), [("cvxopt", "kernel_dual"), ("clarabel", "soft_margin")]
)
def test_other_backends_give_the_same_few_support_vectors(blobs, backend, formulation):
    X, y = blobs(3)
    model = qpsvm.SVC(kernel="linear", backend=backend, formulation=formulation, tol=1e-9).fit(X, y)
    assert_array_equal(model.support_, svm.SVC(kernel="linear", tol=1e-9).fit(X, y).support_)


def test_an_interior_point_kernel_model_does_not_keep_every_row(blobs):
    X, y = blobs(n=300)
    model = qpsvm.SVC(backend="cvxopt").fit(X, y)
    assert model.fit_status_ == 0
    assert len(model.support_) <= len(svm.SVC(tol=1e-9).fit(X, y).support_) + 3


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_column_of_timestamps_changes_no_linear_prediction(blobs, container):
    X, y = blobs(3)
    X = X.round(3) * [1000, 1, 1, 1]
    moved = container(X + np.array([1.7e9, 0, 0, 0]))
    near, far = (qpsvm.SVC(kernel="linear", tol=1e-8).fit(rows, y) for rows in (X, moved))
    assert_allclose(far.model_.pair_values(moved), near.model_.pair_values(X), atol=1e-3)


def test_scale_is_a_standard_scaler_and_keeps_large_data_sparse(blobs, monkeypatch):
    X, y = blobs(3)
    X = np.column_stack([X * [1, 10, 100, 1000] * (X > 1), np.full(len(X), 0.1), 0 * y])
    expected = make_pipeline(StandardScaler(), qpsvm.SVC()).fit(X, y).decision_function(X)
    for rows in (X, sparse.csr_array(X)):
        assert_allclose(
            qpsvm.SVC(scale=True).fit(rows, y).decision_function(rows), expected, atol=1e-9
        )
    monkeypatch.setattr(scaling, "DENSE_LIMIT", 0)
    model = qpsvm.SVC(scale=True).fit(sparse.csr_array(X), y)
    assert sparse.issparse(model.support_vectors_)
    assert_allclose(model.model_.scaling.scale, StandardScaler().fit(X).scale_)


def test_many_rows_are_predicted_alike_in_batches_and_threads(blobs):
    X, y = blobs(5, n=300)
    model = qpsvm.SVC().fit(X, y)
    assert_array_equal(model.predict(np.tile(X, (230, 1))), np.tile(model.predict(X), 230))


def test_in_searches_calibration_and_text_pipelines(blobs):
    X, y = blobs(3)
    frame, grid = pd.DataFrame(X, columns=list("abcd")), {"svc__C": [0.01, 1]}
    scores = [
        GridSearchCV(make_pipeline(StandardScaler(), svc), grid, n_jobs=jobs)
        .fit(frame, y)
        .cv_results_["mean_test_score"]
        for svc, jobs in ((qpsvm.SVC(), 2), (svm.SVC(tol=1e-8), 1))
    ]
    assert_allclose(*scores)
    chances = [
        CalibratedClassifierCV(svc).fit(X, y).predict_proba(X)
        for svc in (qpsvm.SVC(), svm.SVC(tol=1e-8))
    ]
    assert_allclose(*chances, atol=1e-4)
    texts = ["red apple", "green apple", "fast car", "slow car", "warm rain", "cold rain"]
    reader = make_pipeline(TfidfVectorizer(), qpsvm.SVC(kernel="linear"))
    reader.fit(texts, ["fruit", "fruit", "auto", "auto", "sky", "sky"])
    assert reader.predict(["an apple", "rain", "a car"]).tolist() == ["fruit", "sky", "auto"]


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        ([1, 2, np.nan], {}, "missing label"),
        (["a", None, "b"], {}, "missing label"),
        ([1, 2], {}, "length 3"),
        ([1, 2, 3], {"class_weight": {4: 1}}, "names 4"),
        ([1, 2, 3], {"class_weight": {1: 0, 2: 0}}, "weight is zero"),
        ([1, 2, 3], {"kernel": "precomputed"}, "must be square"),
        ([1, 2, 3], {"C": -1}, "C must be a positive"),
        ([1, 2, 3], {"backend": "smoo"}, "Did you mean 'smo'"),
    ],
)
def test_bad_input_is_named(y, settings, message):
    with pytest.raises(ValueError, match=message):
        train([[0.0], [1], [2]], y, Settings(**settings))


def test_an_interruption_stops_the_solves_in_other_threads():
    caller, started, stopped = threading.get_ident(), threading.Event(), threading.Event()

    def solve(_):
        if threading.get_ident() == caller:
            started.wait(5)
            raise KeyboardInterrupt
        started.set()
        try:
            for _ in range(1000):
                stop_if_cancelled()
                time.sleep(0.005)
        finally:
            stopped.set()

    with qpsvm.limit_threads(2), pytest.raises(KeyboardInterrupt):
        map_solves(solve, [0, 1])
    assert stopped.wait(2)


def test_a_pairs_certificate_numbers_rows_as_the_data_does(blobs):
    X, y = blobs(classes=3)
    model = qpsvm.SVC().fit(X, y)
    for certificate in [*model.certificates_, *qpsvm.audit(model, X, y)]:
        own = np.flatnonzero(np.isin(y, certificate.classes))
        assert_array_equal(certificate.table.index, own)
        assert_array_equal(certificate.support, own[certificate.alpha > 0])
        assert set(certificate.worst_rows().index) <= set(own)
