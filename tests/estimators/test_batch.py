"""Pairs that are solved together: their bounds hold, and they agree with `solve`."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm.kernels import convexity
from qpsvm.models import batch, training
from qpsvm.models.labelled import Labelled
from qpsvm.models.settings import Settings


@pytest.fixture
def solves(monkeypatch):
    """The problems that were left to `solve`."""
    problems, solve = [], training.solve

    def counted(problem, *others, **options):
        problems.append(problem)
        return solve(problem, *others, **options)

    monkeypatch.setattr(training, "solve", counted)
    return problems


def problem_of(found, X, weights, settings):
    given = {name: getattr(settings, name) for name in ("C", "kernel", "gamma", "coef0", "nu")}
    given |= {"sample_weight": weights[found.rows], "family": settings.family}
    return qpsvm.Problem(X[found.rows], found.y, **given)


CASES = {
    "plain": {},
    "huge C": {"C": 1e9},
    "large C": {"C": 1e5},
    "hard margin": {"C": math.inf},
    "no free vector": {"C": 1e-4},
    "opposite twins": {"C": 1e3},
    "far": {},
    "very far": {},
    "weights": {"C": 3.0},
    "nu": {"family": "nu_svc", "nu": 0.6},
    "nu weights": {"family": "nu_svc", "nu": 0.65},
}


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("case", CASES)
def test_the_batchs_own_bounds_hold_in_ball_arithmetic(case, kernel, monkeypatch):
    monkeypatch.setattr(training, "map_solves", lambda *_: None)  # nothing is solved again
    rng = np.random.default_rng(len(case))
    y = np.arange(32) % 4
    X = rng.normal(size=(32, 3)) + rng.normal(size=(4, 3))[y] * (9 if "hard" in case else 1)
    X += {"far": 30, "very far": 1e7}.get(case, 0)
    if case == "opposite twins":
        X[1:8] = X[0]
    weights = rng.uniform(0.5, 2, 32) * (np.arange(32) % 5 > 0) if "weights" in case else y * 0 + 1
    settings = Settings(kernel=kernel, gamma=0.3, coef0=1.0, batch_from=1, **CASES[case])
    model = training.train(X, y, settings, weights)
    for found in model.certificates:
        problem = problem_of(found, X, weights, settings)
        for w in [None, found.w] if kernel == "linear" else [None]:
            proof = qpsvm.prove(problem, found.alpha, found.b, w)
            assert found.dual <= proof.dual
            assert proof.primal <= found.primal
        if case not in ("huge C", "large C", "far", "very far") or kernel in ("rbf", "laplacian"):
            vanishes = (case, kernel) == ("nu weights", "linear") and found.w_norm < 1e-6
            assert found.optimal or case == "huge C" or vanishes
        if found.optimal and case == "plain":
            again = qpsvm.verify(problem, found.alpha, found.b)
            assert_allclose(found.scores, again.scores, atol=1e-10)
            assert found.w_norm == pytest.approx(again.w_norm)
            assert found.complementarity == pytest.approx(again.complementarity, abs=1e-10)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([3] * 40, {}),  # several bands
        ([700, 300, 5, 20], {"C": 10}),  # working sets
        ([300, 300, 300], {"gamma": 3, "C": 10}),  # too many free rows to pivot on
        ([150, 200, 120], {"kernel": "linear", "C": 100}),  # which stalls SMO
        ([200, 150, 180], {"family": "nu_svc", "nu": 0.5}),
        ([30, 40], {"kernel": "linear"}),
    ],
)
def test_a_batch_agrees_with_solve(sizes, options, container, solves):
    X, y = make_blobs(sizes, 5, cluster_std=6, random_state=0)
    X, settings = container(X / 6), Settings(batch_from=1, **options)
    together = training.train(X, y, settings)
    assert not solves
    alone = training.train(X, y, replace(settings, backend="smo", tol=1e-8))
    assert together.certificates.verified.all()
    ours, theirs = (model.certificates.numbers["primal"] for model in (together, alone))
    assert_allclose(ours, theirs, rtol=1e-6)
    assert_allclose(together.pair_values(X), alone.pair_values(X), atol=2e-3)


def test_what_the_batch_leaves_is_solved(solves, monkeypatch):
    X, y = make_blobs([600, 20, 20, 20], 2, cluster_std=8, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # some pairs are constant
        assert qpsvm.SVC(cache_size=2).fit(X, y).fit_status_ == 0  # the large class does not fit
        assert sorted(problem.n for problem in solves) == [620] * 3
        assert qpsvm.SVC(kernel="linear").fit(X[y > 0] + 1e7, y[y > 0]).fit_status_ == 0
        assert len(solves) == 6
        monkeypatch.setattr("qpsvm.models.space.MOST_HELD", 5)
        assert qpsvm.SVC().fit(X[y > 0], y[y > 0]).fit_status_ == 0
        assert len(solves) == 9


def test_a_path_and_a_warm_start_save_steps(solves):
    X, y = make_blobs(300, 4, centers=5, cluster_std=5, random_state=0)
    settings, Cs = Settings(batch_from=1), [1.0, 2.0, 4.0]
    path = training.Trainer(Labelled.of(X, y), settings).path(Cs)
    cold = training.train(X, y, replace(settings, C=4))
    warm = training.train(X, y, replace(settings, C=4), warm_start=cold)
    assert not solves
    for model in path[-1], warm:
        assert_allclose(model.pair_values(X), cold.pair_values(X), atol=1e-6)
    steps = [model.certificates.numbers["iterations"].sum() for model in (warm, cold)]
    assert steps[0] < steps[1] / 10


def test_a_constant_pair_is_reported_as_solve_reports_it():
    X, y = make_blobs([40, 4, 4], 2, cluster_std=20, random_state=0)
    ours, theirs = (
        training.train(X, y, Settings(C=1e-5, batch_from=least)).certificates for least in (1, 9)
    )
    assert ours.findings == theirs.findings != {}


def test_a_fit_inside_another_does_not_disturb_its_matrices(solves):
    X, y = make_blobs([200] * 3, 4, cluster_std=5, random_state=0)
    settings = Settings(batch_from=1)
    plain = training.train(X, y, settings)
    nested = training.train(X, y, settings, progress=lambda *_: training.train(X**2, y, settings))
    assert not solves
    assert np.array_equal(nested.alpha, plain.alpha)


@pytest.mark.parametrize("noise", [0, 1e-15])
@pytest.mark.parametrize("kernel", ["precomputed", "function", "assumed"])
def test_one_check_of_a_users_kernel_serves_every_pair(kernel, noise, solves):
    X, y = make_blobs(40, 3, centers=5, cluster_std=4, random_state=0)
    K = rbf_kernel(X, gamma=0.1) * (1 + noise * np.random.default_rng(0).normal(size=(40, 40)))
    settings = Settings(kernel="precomputed", C=10, batch_from=1, assume_psd=kernel == "assumed")
    if kernel == "function":
        settings = replace(settings, kernel=lambda a, b: K[np.ix_(*map(np.intp, (a.T[0], b.T[0])))])
    model = training.train(np.arange(40.0)[:, None] if kernel == "function" else K, y, settings)
    assert not solves
    for found in model.certificates:
        assert found.optimal
        assert found.convexity == ("assumed" if kernel == "assumed" else "checked")
        problem = qpsvm.Problem(K[np.ix_(found.rows, found.rows)], found.y, 10, "precomputed")
        proof = qpsvm.prove(problem, found.alpha, found.b)
        assert found.dual <= proof.dual <= proof.primal <= found.primal


@pytest.mark.parametrize("C", [0.1, 10, 1e4])
def test_pairs_without_convexity_meet_the_kkt_conditions_and_claim_no_bounds(C, solves):
    X, y = make_blobs(60, 3, centers=5, cluster_std=4, random_state=0)
    model = training.train(X, y, Settings(kernel="sigmoid", gamma=0.05, batch_from=1, C=C))
    assert len(solves) <= (C > 100)  # of ten pairs
    for found in model.certificates:
        assert (found.status, found.convexity) == ("kkt", "indefinite")
        assert np.isnan([found.primal, found.dual]).all()
        assert "nothing bounds the optimum" in found.findings[0]
        rows, c = X[found.rows], found.alpha * found.y
        excess = 1 - found.y * (np.tanh(0.05 * rows @ rows.T) @ c + found.b)
        gaps = found.alpha * (-excess).clip(0) + (C - found.alpha) * excess.clip(0)
        assert gaps.sum() <= found.complementarity * found.scale <= 1e-6 * found.alpha.sum()
        assert abs(c.sum()) <= 1e-12 * found.alpha.sum()


@pytest.mark.parametrize(
    "given", [{"assume_psd": True}, {"family": "nu_svc"}, {"cache_size": 0.01}]
)
def test_pairs_are_checked_alone_where_one_check_would_not_do(given, solves):
    X, y = make_blobs(60, 3, centers=3, cluster_std=4, random_state=0)
    training.train(X, y, Settings(kernel="sigmoid", gamma=0.05, batch_from=1, **given))
    assert len(solves) >= 3


def test_a_clock_that_steps_back_leaves_no_pair_to_an_earlier_fits_kernel(monkeypatch):
    X, y = make_blobs(60, 3, centers=3, cluster_std=4, random_state=0)
    right = qpsvm.SVC(gamma=0.1).fit(X, y)
    qpsvm.SVC(gamma=1).fit(X, y)
    readings = iter([math.inf])
    monkeypatch.setattr(batch, "clock", lambda: next(readings, 0.0))
    assert_allclose(qpsvm.SVC(gamma=0.1).fit(X, y).intercept_, right.intercept_, atol=1e-5)


@pytest.mark.parametrize("assume_psd", [False, True])
def test_a_large_matrix_that_is_assumed_convex_is_not_checked(assume_psd, monkeypatch):
    sizes, check = [], convexity.is_semidefinite
    monkeypatch.setattr(
        convexity, "is_semidefinite", lambda K, *rest: sizes.append(len(K)) or check(K, *rest)
    )
    X, y = make_blobs(800, 3, centers=2, cluster_std=4, random_state=0)
    fitted = qpsvm.SVC(kernel="precomputed", assume_psd=assume_psd).fit(rbf_kernel(X), y)
    assert fitted.certificates_[0].optimal
    assert (800 in sizes) != assume_psd
