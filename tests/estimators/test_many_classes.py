"""What many classes must not cost: memory, file size, objects and time."""

import pickle
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

import qpsvm
from qpsvm.models.parts import part_at, parts_of, place_of
from qpsvm.models.reuse import from_vectors


def texts(classes=20, each=6):
    y = np.arange(classes * each) % classes
    return sparse.csr_array(sparse.random(len(y), 8000, 0.01, random_state=0)), y


def test_pairs_are_found_by_number():
    for count in (2, 3, 4, 57):
        for place, part in enumerate(parts_of(count)):
            assert part_at(place, count) == part
            assert place_of(*part, count) == place


def test_a_linear_model_of_many_pairs_is_its_vectors(tmp_path):
    X, y = texts()
    ours, theirs = qpsvm.SVC(kernel="linear").fit(X, y), svm.SVC(kernel="linear", tol=1e-9)
    assert ours.model_.w is None
    assert_allclose(ours.coef_.toarray(), theirs.fit(X, y).coef_.toarray(), atol=1e-5)
    assert_allclose(ours.certificates_[7].w, -ours.coef_[7].toarray()[0], atol=1e-15)
    qpsvm.save_model(ours, tmp_path / "ours")
    qpsvm.write_libsvm(ours, tmp_path / "libsvm")
    assert (tmp_path / "ours").stat().st_size < (tmp_path / "libsvm").stat().st_size


@pytest.mark.parametrize("backend", ["auto", "smo"])
@pytest.mark.parametrize("shift", [0, 1e7])
def test_what_is_certified_is_what_predicts(backend, shift):
    X, y = make_blobs(120, 2, centers=40, random_state=0)
    X, y = (X + shift)[y < 14], y[y < 14]
    fitted = qpsvm.SVC(kernel="linear", backend=backend).fit(X, y)
    assert (fitted.model_.w is None) == (shift == 0)
    values = fitted.model_.pair_values(X)
    for place, found in list(enumerate(fitted.certificates_))[::9]:
        proof = qpsvm.prove(qpsvm.Problem(X[found.rows], found.y), found.alpha, found.b, found.w)
        assert found.optimal
        assert found.dual <= proof.dual <= proof.primal <= found.primal
        assert_allclose(values[found.rows, place], found.scores, atol=1e-9)


def test_only_the_certificates_that_are_read_are_built(tmp_path, monkeypatch):
    X, y = texts()
    fitted = qpsvm.SVC().fit(X, y)
    assert fitted.model_.certificates.shortfalls.tolist() == [
        each.shortfall for each in fitted.certificates_
    ]
    monkeypatch.setattr("qpsvm.models.ledger.PairCertificate", None)
    again = pickle.loads(pickle.dumps(fitted))
    qpsvm.save_model(again, tmp_path / "model")
    assert len(qpsvm.load_model(tmp_path / "model").certificates) == len(again.n_iter_) == 190
    assert again.fit_status_ == 0


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "sigmoid"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 30])
def test_one_row_is_predicted_as_in_a_batch(kernel, container, classes, monkeypatch):
    X, y = make_blobs(60, 20, centers=classes, cluster_std=8, random_state=0)
    X = container(X * (X > 2) / 10)
    options = {"kernel": kernel, "gamma": 1e-3 if kernel == "sigmoid" else 0.1, "C": 10}
    model = qpsvm.SVC(**options, assume_psd=True).fit(X, y).model_
    alone = [(model.pair_values(X[[i]])[0], model.predict(X[[i]])[0]) for i in range(60)]
    monkeypatch.setattr("qpsvm.numerics.costs.few_rows", lambda *_: False)
    assert_allclose([values for values, _ in alone], model.pair_values(X), atol=1e-12)
    assert_array_equal([label for _, label in alone], model.predict(X))


def test_a_sparse_row_far_from_the_origin_keeps_its_digits():
    X, y = make_blobs(40, 2, centers=2, cluster_std=3, random_state=0)
    near = qpsvm.SVC(gamma=0.1).fit(X, y).decision_function(X[:1])
    far = sparse.csr_array(np.c_[X + 1e7, np.zeros((40, 30))])
    assert_allclose(qpsvm.SVC(gamma=0.1).fit(far, y).decision_function(far[:1]), near, atol=1e-6)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "LinearSVC"])
def test_parts_that_time_does_not_reach_have_true_bounds(name):
    X, y = make_blobs(60, 3, centers=5, random_state=0)
    weights = 0.1 + np.arange(60) % 3
    best = getattr(qpsvm, name)().fit(X, y, weights)
    with pytest.warns(ConvergenceWarning, match="Out of time"):
        late = getattr(qpsvm, name)(time_limit=1e-9).fit(X, y, weights)
    assert late.fit_status_ == 1
    assert len(late.predict(X)) == 60
    for found, solved in zip(late.certificates_, best.certificates_, strict=True):
        assert found.dual <= solved.dual <= solved.primal <= found.primal
        assert found.primal == pytest.approx(0 if name == "NuSVC" else solved.upper.sum())
        assert "not optimal" in repr(found)
    assert late.set_params(time_limit=None, warm_start=True).fit(X, y, weights).fit_status_ == 0


@pytest.mark.parametrize("backend", ["auto", "smo"])
def test_a_time_limit_covers_all_pairs(backend):
    X, y = np.random.default_rng(0).normal(size=(6000, 20)), np.arange(6000) % 300
    qpsvm.SVC(backend=backend).fit(X[y < 3], y[y < 3])
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"), qpsvm.limit_threads(1):
        fitted = qpsvm.SVC(backend=backend, time_limit=0.1).fit(X, y)
    assert time.process_time() - began < 1
    assert fitted.fit_status_ == 1


def test_the_benchmark_times_verified_fits_of_the_same_model(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks import classes, solvers, timing

    monkeypatch.setattr(timing, "SETTLE", 0)
    monkeypatch.setattr(classes, "CALLS", 1)
    monkeypatch.setattr(solvers, "installed", lambda *_: ["SVC"])
    fit, one_row = classes.race("iris", *classes.GENERATED["iris"])
    for row in fit, one_row:
        assert row["speed-up"] == row["SVC (s)"] / row["qpsvm (s)"]
        assert (row["classes"], row["difference"]) == (3, 0)


def test_a_wide_pair_is_solved_further_rather_than_keep_its_w():
    X, y = texts(classes=2, each=20)
    problem = qpsvm.Problem(X, y, C=0.05)
    exact = qpsvm.solve(problem, tol=1e-10)
    alpha = exact.alpha * (1 - 1e-4)  # the dual hardly notices, and the primal of their w does
    loose = replace(exact, certificate=qpsvm.verify(problem, alpha, exact.b, exact.w))
    assert loose.certificate.optimal
    assert not qpsvm.verify(problem, alpha, exact.b).optimal
    lean = from_vectors(loose, lambda p, near, tol: qpsvm.solve(p, tol=tol, warm_start=near))
    assert (lean.w, lean.certificate.optimal, lean.certificate.tol) == (None, True, 1e-6)
