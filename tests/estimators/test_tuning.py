import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    ParameterGrid,
    ShuffleSplit,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qpsvm
from qpsvm.models import tuning
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import outputs_along
from qpsvm.models.settings import Settings
from qpsvm.models.training import Trainer

# At smaller C some folds have an interval of optimal intercepts, where LIBSVM may take an end.
CS, GAMMAS = [10, 3, 1], [0.05, 0.5]


def assert_same_scores(ours, theirs):
    for name in [name for name in theirs.cv_results_ if name.endswith("test_score")]:
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=1e-12)
    assert ours.best_index_ == theirs.best_index_
    assert ours.cv_results_["verified"].all()


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"scoring": "roc_auc", "cv": ShuffleSplit(3, train_size=0.5, random_state=0)}),
        (3, {}),
        (3, {"scoring": "f1_macro", "cv": 3}),
    ],
)
def test_the_search_is_grid_search(blobs, monkeypatch, stored, classes, options):
    monkeypatch.setattr(tuning.costs, "WORTH_KEEPING", 0 if stored else np.inf)
    X, y = blobs(classes, n=101)
    ours = qpsvm.SVCCV(CS, GAMMAS, class_weight="balanced", **options).fit(X, y)
    svc = svm.SVC(tol=1e-9, class_weight="balanced")
    theirs = GridSearchCV(svc, {"C": CS, "gamma": GAMMAS}, **options).fit(X, y)
    assert_same_scores(ours, theirs)
    assert {"C": ours.C_, "gamma": ours.gamma_} == ours.best_params_ == theirs.best_params_
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_a_shared_gram_matrix_of_wide_rows_changes_no_score(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=301)
    X = rng.normal(size=(6, 70))[rng.integers(6, size=301)] * 30 + rng.normal(size=(301, 70))
    X[:, 0] += 4 * y
    shared = qpsvm.SVCCV([1], [0.005], cv=3).fit(X, y)
    monkeypatch.setattr(tuning.costs, "WORTH_KEEPING", np.inf)
    assert_same_scores(shared, qpsvm.SVCCV([1], [0.005], cv=3).fit(X, y))


def test_scaling_is_fitted_within_each_fold(blobs, tmp_path):
    X, y = blobs(3)
    X[0, 0] = 1e3  # changes the scaling of the folds that train on it
    frame = pd.DataFrame(X, columns=list("abcd"))
    ours = qpsvm.SVCCV(CS, GAMMAS, scale=True).fit(frame, y)
    pipeline = make_pipeline(StandardScaler(), svm.SVC(tol=1e-9))
    theirs = GridSearchCV(pipeline, {"svc__C": CS, "svc__gamma": GAMMAS}).fit(frame, y)
    assert_same_scores(ours, theirs)
    qpsvm.save_model(ours, tmp_path / "model")
    assert_array_equal(qpsvm.load_model(tmp_path / "model").predict(frame), theirs.predict(frame))


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_kernels_without_gamma_with_groups_and_weights(blobs, kernel):
    X, y = blobs(3)
    X = rbf_kernel(X) if kernel == "precomputed" else sparse.csr_matrix(X)
    extras = {"groups": np.arange(len(y)) % 7, "sample_weight": 1.0 + np.arange(len(y)) % 3}
    ours = qpsvm.SVCCV(CS, cv=GroupKFold(3), kernel=kernel).fit(X, y, **extras)
    theirs = GridSearchCV(svm.SVC(kernel=kernel, tol=1e-9), {"C": CS}, cv=GroupKFold(3))
    assert_same_scores(ours, theirs.fit(X, y, **extras))
    assert ours.gamma_ is None


def test_the_default_grid_follows_the_units_of_the_data(blobs):
    X, y = blobs(n=60)
    calls = []
    small = qpsvm.SVCCV().fit(X, y, progress=lambda *counts: calls.append(counts))
    large = qpsvm.SVCCV().fit(1024 * X, y)
    assert (large.C_, large.gamma_) == pytest.approx((small.C_, small.gamma_ / 1024**2))
    assert max(calls) == (25, 25)


def test_unverified_folds_warn(blobs):
    with pytest.warns(ConvergenceWarning) as caught:
        search = qpsvm.SVCCV([1], [1], cv=2, tol=1e-30).fit(*blobs(n=30))
    assert "2 of 2 fits on folds are not verified" in str(caught[0].message)
    assert not search.cv_results_["verified"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": 10}, "Cs must be a list"),
        ({"Cs": [1, 0]}, "positive"),
        ({"cv": [([0], [1])]}, "Fold 1 of 1 has at most one class"),
        ({"gammas": []}, "gammas must be a list"),
        ({"scoring": ["accuracy", "f1"]}, "one name"),
    ],
)
def test_a_bad_search_is_refused(blobs, options, message):
    with pytest.raises(ValueError, match=message):
        qpsvm.SVCCV(**options).fit(*blobs())


@pytest.mark.filterwarnings("ignore")
def test_the_search_passes_the_estimator_checks():
    results = check_estimator(qpsvm.SVCCV([1], ["scale"], cv=2), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_a_path_by_hand():
    # For the points -1 and 1, w = min(2C, 1), so the optimum is 2C - 2C^2 up to C = 1/2.
    problem = qpsvm.Problem([[-1.0], [1]], [0, 1])
    path = qpsvm.solve_path(problem, [np.inf, 0.1, 2, 0.25], tol=1e-9)
    assert path.C.tolist() == [np.inf, 0.1, 2, 0.25]
    assert_allclose(path.primal, [0.5, 0.18, 0.5, 0.375])
    assert (path.status == "optimal").all()
    assert_allclose([solution.w[0] for solution in path.solution], [1, 0.2, 1, 0.5], rtol=1e-4)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("inner", [GroupKFold(2), 2])
def test_routed_groups_reach_the_splitter_that_asks_for_them(inner, blobs):
    X, y = blobs()
    searches = (
        qpsvm.SVCCV(CS, GAMMAS, cv=inner, scoring="balanced_accuracy"),
        GridSearchCV(
            svm.SVC(tol=1e-9), {"C": CS, "gamma": GAMMAS}, cv=inner, scoring="balanced_accuracy"
        ),
    )
    routed = {"cv": GroupKFold(2), "params": {"groups": np.arange(len(y)) % 6}}
    with config_context(enable_metadata_routing=True):
        ours, theirs = (
            cross_validate(search, X, y, return_estimator=True, **routed) for search in searches
        )
    for our_fit, their_fit in zip(ours["estimator"], theirs["estimator"], strict=True):
        assert_same_scores(our_fit, their_fit)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_the_search_for_a_regression_is_grid_search(sample, monkeypatch, stored, scoring):
    monkeypatch.setattr(tuning.costs, "WORTH_KEEPING", 0 if stored else np.inf)
    X, y = sample("SVR")
    grid = {"C": CS, "gamma": GAMMAS, "epsilon": [0.3, 0.05]}
    ours = qpsvm.SVRCV(CS, GAMMAS, 3, scoring, epsilons=grid["epsilon"], tol=1e-9).fit(X, y)
    theirs = GridSearchCV(svm.SVR(tol=1e-9), grid, cv=3, scoring=scoring).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-4)
    assert {"C": ours.C_, "gamma": ours.gamma_, "epsilon": ours.epsilon_} == theirs.best_params_
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


@pytest.mark.parametrize("scale", [False, True])
def test_the_default_grid_follows_the_units_of_the_targets(sample, scale):
    X, y = sample("SVR")
    small, large = (qpsvm.SVRCV(gammas=[0.1], cv=2, scale=scale).fit(X, y * k) for k in (1, 1024))
    assert_allclose(large.predict(X) / 1024, small.predict(X), atol=1e-3)
    unit = 1 if scale else 1024
    assert (large.C_, large.epsilon_) == pytest.approx((small.C_ * unit, small.epsilon_ * unit))


@pytest.mark.filterwarnings("ignore")
def test_the_search_for_a_regression_passes_the_estimator_checks():
    results = check_estimator(qpsvm.SVRCV([1], ["scale"], cv=2, epsilons=[0.1]), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("family", "theirs", "names"),
    [
        ("nu_svc", svm.NuSVC, ["gamma", "nu"]),
        ("nu_svr", svm.NuSVR, ["C", "gamma", "nu"]),
        ("one_class", svm.OneClassSVM, ["gamma", "nu"]),
    ],
)
def test_a_grid_covers_what_the_family_reads(sample, monkeypatch, stored, family, theirs, names):
    monkeypatch.setattr(tuning.costs, "WORTH_KEEPING", 0 if stored else np.inf)
    X, y = sample(family.upper(), 2)
    grid = {"C": [3, 1], "epsilon": [0.1, 1], "gamma": GAMMAS, "nu": [0.41, 0.63]}
    folds = list(ShuffleSplit(2, test_size=0.3, random_state=0).split(X))
    found = tuning.cross_validate(
        Labelled.of(X, y, family=family),
        Settings(family=family, tol=1e-10),
        grid,
        folds,
        lambda model, rows, outputs: outputs.scores.mean(),
    )
    assert found.points == list(ParameterGrid({name: grid[name] for name in names}))
    for point, scores in zip(found.points, found.scores, strict=True):
        for (training, rows), score in zip(folds, scores, strict=True):
            fitted = theirs(**point, tol=1e-9).fit(X[training], y[training])
            f = getattr(fitted, "decision_function", fitted.predict)(X[rows])
            assert score == pytest.approx(f.mean(), abs=1e-3)


def test_a_nu_without_a_model_gets_no_score(blobs):
    X, y = blobs()
    data, every = Labelled.of(X, y, 1.0 + (y == 7)), np.arange(len(y))

    def search(nus):
        settings = Settings(family="nu_svc", kernel="linear")
        return tuning.cross_validate(data, settings, {"nu": nus}, [(every, every)], lambda *_: 1)

    found = search([0.001, 0.65, 0.9])  # too small, feasible, and past the limit of 2/3
    assert_array_equal(found.scores.ravel(), [np.nan, 1, np.nan])
    assert found.verified(1e-6).tolist() == [False, True, False]
    with pytest.raises(ValueError, match=r"No point .* largest feasible nu is 0\.666666"):
        search([0.9])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "given",
    [
        {"probability": True, "scale": True},
        {"against_rest": True},
        {"family": "epsilon_svr", "scale": True},
        {"family": "epsilon_svr", "epsilon": 100},  # no support vectors
    ],
)
@pytest.mark.parametrize(("classes", "rows"), [(2, 3), (4, 3), (2, 2000), (4, 2000)])
def test_a_path_gives_each_model_its_own_outputs(storage, given, classes, rows):
    rng, settings = np.random.default_rng(0), Settings(kernel="rbf", **given)
    y = np.arange(200) % classes
    X, new = rng.normal(size=(200, 3)) + y[:, None], storage(rng.normal(size=(rows, 3)))
    path = Trainer(Labelled.of(storage(X), y, family=settings.family), settings).path([0.1, 1, 30])
    for model, outputs in zip(path, outputs_along(path, new), strict=True):
        assert outputs.predictions == pytest.approx(model.predict(new), abs=1e-10)
        assert outputs.scores == pytest.approx(model.decision_function(new), abs=1e-10)
        if settings.probability:
            assert outputs.probabilities == pytest.approx(model.predict_proba(new), abs=1e-10)
