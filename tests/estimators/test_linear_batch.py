"""Linear parts that are solved without `solve`: their certificates are the verifier's own."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import qpsvm
from qpsvm.models import linear_batch, training
from qpsvm.models.settings import Settings
from qpsvm.problems.answers import watch_gap

LINEAR = Settings(kernel="linear", intercept="penalised", against_rest=True, batch_from=1)
CASES = {
    "classes": {},
    "two classes": {"intercept_scaling": 10.0},
    "no intercept": {"intercept": "none"},
    "class weights": {"class_weight": {0: 3, 1: 0, 2: 0.5}},
    "regression": {"family": "epsilon_svr", "epsilon": 0.0},
    "tube": {"family": "epsilon_svr", "epsilon": 0.3},
}
SHAPES = {"narrow": (90, 4, 1), "narrow and sparse": (300, 60, 0.05), "wide": (240, 9000, 0.001)}


def rows(case, shape):
    rng, (n, d, filled) = np.random.default_rng(len(case)), SHAPES[shape]
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < filled)
    y = X @ rng.normal(size=d) + rng.normal(size=n) + 1
    if "family" not in CASES[case]:
        y = np.digitize(y, [1] if case == "two classes" else [0, 1.5])
    weights = rng.uniform(0.5, 2, n) * (np.arange(n) % 7 > 0)
    return X if filled == 1 else sparse.csr_array(X), y, weights


def problem_of(found, X, settings):
    given = vars(settings.parameters) | {"C": 1, "family": settings.family}
    return qpsvm.Problem(X[found.rows], found.terms.target, sample_weight=found.upper, **given)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("case", CASES)
def test_the_parts_are_optimal_in_ball_arithmetic(case, shape, squared, monkeypatch):
    X, y, weights = rows(case, shape)
    settings = replace(LINEAR, squared=squared, **CASES[case])
    alone = training.train(X, y, replace(settings, batch_from=9), weights)
    monkeypatch.setattr(training, "solve", None)
    monkeypatch.setattr(linear_batch, "narrow" if shape == "wide" else "sweep", None)
    model = training.train(X, y, settings, weights)
    assert_allclose(model.pair_values(X), alone.pair_values(X), atol=1e-2)
    for found, other in zip(model.certificates, alone.certificates, strict=True):
        proof = qpsvm.prove(problem_of(found, X, settings), found.alpha, found.b, found.w)
        assert found.dual <= proof.dual <= proof.primal <= found.primal
        assert found.optimal
        assert found.primal == pytest.approx(other.primal, rel=1e-6)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_rough_answer_has_the_residuals_that_verify_gives(case, squared):
    X, y, weights = rows(case, "wide")  # thrice, since a small problem is solved exactly
    X, y, weights = (
        sparse.block_diag([X] * 3, "csr"),
        np.tile(y, 3),
        np.tile(weights, 3),
    )
    settings = replace(LINEAR, squared=squared, tol=1e-2, **CASES[case])
    for found in training.train(X, y, settings, weights).certificates:
        again = qpsvm.verify(problem_of(found, X, settings), found.alpha, found.b, found.w)
        assert found.complementarity > 1e-10
        for name in ("primal", "dual", "stationarity", "complementarity", "w_norm", "epsilon"):
            assert getattr(found, name) == pytest.approx(getattr(again, name), abs=1e-11)
        assert_allclose(found.scores, again.scores, atol=1e-12)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("shift", "C"), [(1e7, 1), (0, 1e9), (0, 1e-9)])
def test_hard_parts_end_as_they_do_alone(loss, shift, C):
    X, y, _ = rows("classes", "narrow")
    with warnings.catch_warnings(action="ignore"):
        ours = qpsvm.LinearSVC(loss=loss, C=C).fit(X + shift, y).model_.certificates
    settings = replace(LINEAR, squared=loss != "hinge", C=C, batch_from=9)
    alone = training.train(X + shift, y, settings).certificates
    assert (ours.verified >= alone.verified).all()
    assert ours.findings.keys() <= alone.findings.keys()


def test_a_constant_model_is_reported():
    X, y, _ = rows("tube", "narrow")
    with pytest.warns(UserWarning, match="C is too small"):
        qpsvm.LinearSVR(C=1e-6).fit(X, y)
    with pytest.warns(UserWarning, match="holds all"):
        qpsvm.LinearSVR(epsilon=100).fit(X, y)


def test_long_rows_that_fit_their_targets_exactly_are_verified():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(200, 5000)), rng.normal(size=200), rng.uniform(0.1, 5, 200)
    for model in qpsvm.LinearSVR(C=100), qpsvm.SVR(kernel="linear", C=100, epsilon=0):
        assert model.fit(X, y, weights).fit_status_ == 0
        assert_allclose(model.predict(X), y, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The fit is optimal but says little")
@pytest.mark.parametrize("shape", SHAPES)
def test_a_stopped_part_has_true_bounds(shape, monkeypatch):
    X, y, _ = rows("classes", shape)
    monkeypatch.setattr(training, "solve", None)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        stopped = qpsvm.LinearSVC(loss="hinge", max_iter=2).fit(X, y)
    best = qpsvm.LinearSVC(loss="hinge").fit(X, y)
    for found, other in zip(stopped.certificates_, best.certificates_, strict=True):
        assert (found.status, found.iterations) == ("iteration_limit", 2)
        assert found.dual < other.dual <= other.primal < found.primal


def test_the_time_limit_and_an_interruption_are_seen_between_parts(monkeypatch):
    X, y, _ = rows("classes", "narrow")
    gaps = []
    monkeypatch.setattr(linear_batch, "clock", lambda: math.inf if gaps else 0.0)
    monkeypatch.setattr(training, "clock", linear_batch.clock)
    with watch_gap(gaps.append), qpsvm.limit_threads(1):
        model = training.train(X, y, replace(LINEAR, time_limit=1))
    assert [found.status for found in model.certificates] == ["optimal", *["time_limit"] * 2]

    def interrupt(gap):
        raise KeyboardInterrupt

    gaps.clear()
    monkeypatch.setattr(training, "solve", None)
    with watch_gap(interrupt), pytest.raises(KeyboardInterrupt):
        training.train(X, y, LINEAR)
