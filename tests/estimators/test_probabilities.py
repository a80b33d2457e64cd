import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import datasets, svm
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import qpsvm
from qpsvm import SVC, SVCCV, NuSVC
from qpsvm.models import held_out
from qpsvm.models.parts import pair_classes
from qpsvm.models.probabilities import class_probabilities
from qpsvm.models.settings import Settings
from qpsvm.models.sigmoids import DOUBT
from qpsvm.models.training import train

pytestmark = pytest.mark.filterwarnings("ignore:.*`prob.*deprecated:FutureWarning")

ON = {"probability": True, "random_state": 0}


def blobs(*sizes, spread=3.0):
    return datasets.make_blobs(list(sizes), 4, cluster_std=spread, random_state=1)


@pytest.fixture
def seen(monkeypatch):
    """The values that each fit gives its sigmoids."""
    values, fit = [], held_out.fit_sigmoids

    def record(*given):
        values.append(given[1])
        return fit(*given)

    monkeypatch.setattr(held_out, "fit_sigmoids", record)
    return values


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVCCV])
def test_the_methods_exist_only_when_asked_for(kind):
    for method in ("predict_proba", "predict_log_proba"):
        assert not hasattr(kind(), method)
        assert not hasattr(make_pipeline(kind(probability="deprecated")), method)
        assert hasattr(make_pipeline(kind(probability=True)), method)


def test_asking_too_late_or_wrongly_is_explained():
    X, y = blobs(10, 10)
    plain = SVC(probability="deprecated").fit(X, y)
    assert plain.probA_.size == plain.probB_.size == 0
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        plain.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="probability=True"):
        plain.model_.predict_proba(X)
    with pytest.raises(NotFittedError):
        SVC(**ON).predict_proba(X)
    with pytest.raises(ValueError, match="True or False"):
        SVC(probability="no").fit(X, y)


def test_the_model_is_the_same_and_serves_an_ensemble():
    X, y = blobs(20, 20, 20)
    model = SVC(**ON).fit(X, y)
    assert (model.decision_function(X) == SVC().fit(X, y).decision_function(X)).all()
    vote = VotingClassifier([("svc", SVC(**ON))], voting="soft").fit(X, y)
    assert vote.predict_proba(X) == pytest.approx(np.exp(model.predict_log_proba(X)))
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X) == model.predict_proba(X)).all()


def test_random_state_repeats_the_folds():
    def slope(state):
        return SVC(probability=True, random_state=state).fit(*blobs(30, 30, spread=6)).probA_[0]

    assert slope(3) == slope(np.int64(3)) != slope(4)
    state = np.random.RandomState(5)
    assert slope(state) == slope(np.random.RandomState(5)) != slope(state)
    assert len({slope(None) for _ in range(4)}) > 1


@pytest.mark.parametrize("batch_from", [1, 1000])
@pytest.mark.parametrize(
    "given", [{"C": 3}, {"C": math.inf}, {"family": "nu_svc", "nu": 0.4}, {"kernel": "linear"}]
)
def test_each_value_comes_from_a_model_without_its_row(seen, given, batch_from):
    X, y = blobs(17, 12, 21)
    weights = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    settings = Settings(gamma=0.1, tol=1e-9, probability=True, batch_from=batch_from, **given)
    train(X, y, settings, weights)
    factors = held_out.deal(np.where(weights > 0, y, -1), weights, 0)
    assert ((factors == 0).sum(axis=0)[weights > 0] == 1).all()
    theirs = svm.NuSVC(nu=0.4) if "nu" in given else svm.SVC(C=min(settings.C, 1e6))
    theirs.set_params(kernel=settings.kernel, gamma=0.1, tol=1e-9)
    for factor in factors:
        for a, b in zip(*pair_classes(3), strict=True):
            rows = np.isin(y, [a, b]) & (weights > 0)
            kept, held = rows & (factor > 0), np.flatnonzero(rows & (factor == 0))
            f = theirs.fit(X[kept], y[kept], (weights * factor)[kept]).decision_function(X[held])
            assert seen[0][a + b - y[held], held] == pytest.approx(f, abs=2e-3)


@pytest.mark.filterwarnings("ignore:The fit has the status kkt")
@pytest.mark.parametrize("kernel", ["sigmoid", "precomputed", rbf_kernel])
def test_folds_are_batched_under_a_kernel_that_needs_a_check(seen, kernel, monkeypatch):
    X, y = blobs(17, 12, 21)
    X = rbf_kernel(X, gamma=0.002).round(6) if kernel == "precomputed" else X
    settings = Settings(kernel=kernel, gamma=0.002, C=5, tol=1e-9, probability=True)
    train(X, y, replace(settings, batch_from=1000))
    monkeypatch.setattr(held_out.Folds, "solve_apart", lambda *_: None)
    train(X, y, replace(settings, batch_from=1))
    assert seen[1] == pytest.approx(seen[0], abs=2e-3)


@pytest.mark.parametrize("against_rest", [False, True])
def test_each_sigmoid_is_a_logistic_regression_on_softened_labels(seen, against_rest):
    X, y = blobs(15, 25, 30, spread=5)
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y))
    settings = Settings(probability=True, against_rest=against_rest, class_weight={0: 3})
    model = train(X, y, settings, weights)
    doubt = DOUBT if against_rest else DOUBT / 2
    for part, sigmoid in zip(model.parts, model.sigmoids.T, strict=True):
        rows = np.flatnonzero(np.isin(y, part) | against_rest)
        f, u, positive = seen[0][part.lines(y[rows]), rows], weights[rows], y[rows] == part.positive
        n = [u[side].sum() ** 2 / (u[side] ** 2).sum() for side in (~positive, positive)]
        t = np.where(positive, (n[1] + doubt) / (n[1] + 2 * doubt), doubt / (n[0] + 2 * doubt))
        both = np.tile(f, 2)[:, None], np.repeat([1, 0], len(f)), np.r_[u * t, u * (1 - t)]
        fit = LogisticRegression(C=1e12, tol=1e-10).fit(*both)
        assert sigmoid == pytest.approx([fit.coef_.item(), fit.intercept_.item()], abs=1e-4)


@pytest.mark.parametrize("count", [2, 3, 12, 40])
def test_pairs_that_agree_with_a_distribution_give_it_back(count):
    p = np.random.default_rng(0).dirichlet(np.ones(count), 11).T
    earlier, later = pair_classes(count)
    identity = np.repeat([[1.0], [0.0]], len(later), axis=1)
    found = class_probabilities(np.log(p[later] / p[earlier]), identity, np.arange(count), False)
    assert found == pytest.approx(p, abs=5e-3)
    extreme = class_probabilities(
        1e9 * np.log(p[later] / p[earlier]), identity, np.arange(count), False
    )
    assert extreme.min() > 0
    assert extreme.sum(axis=0) == pytest.approx(1)
    assert (extreme.argmax(axis=0) == p.argmax(axis=0)).all()


CANCER = datasets.load_breast_cancer()
SETS = {
    "iris": (datasets.load_iris(return_X_y=True), 75, {}),
    "tiny": (datasets.load_iris(return_X_y=True), 6, {}),
    "digits": (datasets.load_digits(return_X_y=True), 100, {"kernel": "linear"}),
    "cancer": ((scale(CANCER.data), CANCER.target), 200, {}),
    "nearly constant": ((scale(CANCER.data), CANCER.target), 200, {"gamma": 3}),
    "small C": ((scale(CANCER.data), CANCER.target), 200, {"C": 1e-3}),
    "skewed": (blobs(950, 50, spread=7), 200, {"class_weight": "balanced"}),
    "separable": (blobs(100, 100, spread=0.5), 40, {}),
    "many classes": (blobs(*[12] * 25, spread=2), 100, {}),
}


@pytest.mark.filterwarnings("ignore:The fit is optimal but")
@pytest.mark.parametrize("name", SETS)
def test_the_log_loss_is_no_worse_than_scikit_learns(name):
    (X, y), size, given = SETS[name]
    losses = np.zeros(2)
    for seed in range(4):
        old, new, known, truth = train_test_split(
            X, y, train_size=size, stratify=y, random_state=seed
        )
        models = (kind(probability=True, random_state=seed, **given) for kind in (SVC, svm.SVC))
        losses += [log_loss(truth, each.fit(old, known).predict_proba(new)) for each in models]
    assert losses[0] < 1.03 * losses[1]  # other folds alone move it by a few percent


@pytest.mark.parametrize("sizes", [(1, 1), (1, 9), (2, 2), (1, 2, 3, 20)])
@pytest.mark.parametrize("model", [SVC(C=10, **ON), NuSVC(nu=0.05, **ON)])
def test_classes_smaller_than_the_folds_keep_their_rows(sizes, model):
    X, y = blobs(*sizes, spread=0.3)
    assert (model.fit(X, y).predict_proba(X).argmax(axis=1) == y).all()


def test_a_constant_model_gives_the_classes_shares():
    with pytest.warns(UserWarning, match="constant"):
        model = SVC(**ON).fit(np.ones((40, 2)), np.arange(40) < 10)
    assert model.predict_proba([[5.0, 1]])[0] == pytest.approx([0.75, 0.25], abs=0.01)


def test_every_form_of_the_same_data_gives_the_same_probabilities():
    X, y = blobs(14, 20, 17, 5)
    kept = (y < 3) & (np.arange(len(y)) % 7 > 0)
    model, K = SVC(gamma=0.1, tol=1e-9, **ON), rbf_kernel(X, gamma=0.1)
    expected = pytest.approx(model.fit(X[kept], y[kept]).predict_proba(X), abs=1e-4)
    function = lambda A, B: rbf_kernel(A, B, gamma=0.1)  # noqa: E731
    for kernel, rows in [("rbf", sparse.csr_array(X)), ("precomputed", K), (function, X)]:
        assert model.set_params(kernel=kernel).fit(rows, y, kept).predict_proba(rows) == expected
    pipeline = make_pipeline(StandardScaler(), SVC(**ON)).fit(X, y)
    scaled = SVC(scale=True, **ON).fit(X, y)
    assert scaled.predict_proba(X) == pytest.approx(pipeline.predict_proba(X), abs=1e-4)


@pytest.mark.parametrize("batch_from", [1, 1000])
def test_the_largest_nu_is_feasible_in_every_fold(batch_from, recwarn):
    X, y = blobs(7, 21)
    model = train(X, y, Settings(family="nu_svc", nu=0.5, probability=True, batch_from=batch_from))
    assert not recwarn
    assert log_loss(y, model.predict_proba(X)) < 0.3


def test_a_fold_without_a_model_is_reported():
    """Without its one row that is apart, the positive class has the same rows as the other."""
    X, y = np.array([[0.0, 0, 0, 0, 0, 0, 0, 50]]).T, np.arange(8) > 3
    with pytest.warns(UserWarning, match="1 of the 4 fits.*nu is too small"):
        model = NuSVC(nu=0.9, kernel="linear", **ON).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_the_time_limit_covers_the_folds(kernel):
    X, y = blobs(20, 20, 20)
    X = X @ X.T if kernel == "precomputed" else X
    with pytest.warns(UserWarning, match="verified|time_limit ran out") as caught:
        model = SVC(kernel=kernel, time_limit=1e-9, **ON).fit(X, y)
    assert "15 of the 15 fits on folds" in str(caught[0].message)
    assert model.predict_proba(X) == pytest.approx(1 / 3)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "accuracy"])
def test_a_search_scores_as_grid_search_does(scoring):
    X, y = blobs(20, 25, 20, spread=5)
    ours = SVCCV([0.3, 3], [0.02], cv=3, scoring=scoring, **ON).fit(X, y)
    theirs = GridSearchCV(SVC(gamma=0.02, **ON), {"C": [0.3, 3]}, cv=3, scoring=scoring).fit(X, y)
    expected = theirs.cv_results_["mean_test_score"]
    assert ours.cv_results_["mean_test_score"] == pytest.approx(expected, abs=1e-3)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))


def test_a_search_says_that_its_score_needs_probabilities():
    with pytest.raises(ValueError, match="needs a classifier with probability=True"):
        SVCCV(scoring="neg_log_loss").fit(*blobs(10, 10))


@pytest.mark.parametrize("sizes", [(20, 30), (20, 30, 15, 25)])
def test_scikit_learns_sigmoids_mean_the_same_here(sizes, tmp_path):
    X, y = blobs(*sizes)
    theirs, ours = svm.SVC(**ON).fit(X, y), SVC(**ON).fit(X, y)
    for write in (qpsvm.save_model, qpsvm.write_libsvm):
        write(theirs, tmp_path / "model")
        model = qpsvm.load_model(tmp_path / "model")
        close = 1e-9 if len(sizes) > 2 else 6e-3  # it iterates for two classes too
        assert model.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=close)
    ours.model_ = replace(ours.model_, sigmoids=model.sigmoids)
    assert (ours.probA_ == theirs._probA).all()
    assert (ours.probB_ == theirs._probB).all()
    if len(sizes) == 2:
        expected = expit(-ours.probA_ * ours.decision_function(X) + ours.probB_)
        assert ours.predict_proba(X)[:, 1] == pytest.approx(expected)


@pytest.mark.parametrize("labels", [(1, 0), (0, 1), (7, 2, 9, 4)])
def test_probabilities_pass_to_and_from_libsvm(labels, tmp_path):
    libsvm = pytest.importorskip("libsvm.svmutil")
    X, codes = blobs(*range(20, 20 + 5 * len(labels), 5))
    X, y, path = X[codes.argsort()].round(3), np.array(labels)[np.sort(codes)], str(tmp_path / "m")

    def as_libsvm_reads():
        model = libsvm.svm_load_model(path)
        table = np.array(libsvm.svm_predict(y, X, model, "-b 1 -q")[2])
        return pytest.approx(table[:, np.argsort(model.get_labels())], abs=1e-9)

    libsvm.svm_save_model(path, libsvm.svm_train(y, X, "-b 1 -g 0.05 -q"))
    loaded, ours = qpsvm.load_model(path), SVC(**ON).fit(X, y)
    assert loaded.predict_proba(X) == as_libsvm_reads()
    for model in (loaded, ours):
        qpsvm.write_libsvm(model, path)
        assert model.predict_proba(X) == as_libsvm_reads()


def test_a_libsvm_file_with_half_a_sigmoid_is_refused(tmp_path):
    qpsvm.write_libsvm(SVC(**ON).fit(*blobs(9, 9)), path := tmp_path / "model")
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if not line.startswith("probB")))
    with pytest.raises(ValueError, match="lacks probB"):
        qpsvm.load_model(path)
