"""Small models without classes, solved without `solve`: their certificates are the verifier's."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qpsvm
from qpsvm.models import training
from qpsvm.models.labelled import Labelled
from qpsvm.models.settings import Settings

CASES = {
    "tube": {"family": "epsilon_svr", "C": 10},
    "no tube": {"family": "epsilon_svr", "epsilon": 0},
    "nu": {"family": "nu_svr", "nu": 0.4},
    "nu without a tube": {"family": "nu_svr", "nu": 1},
    "quantile": {"family": "quantile", "quantile": 0.2},
    "one class": {"family": "one_class", "nu": 0.2},
}


def rows(n):
    rng = np.random.default_rng(n)
    X, weights = rng.normal(size=(n, 3)) + 2, rng.uniform(0.5, 2, n) * (np.arange(n) % 7 > 0)
    return X, np.sin(X[:, 0]) + X[:, 1] + rng.normal(size=n) / 4, weights


def problem_of(found, X, weights, settings):
    given = vars(settings.parameters) | {"kernel": settings.kernel, "gamma": settings.gamma}
    given |= {"family": settings.family, "sample_weight": weights[found.rows]}
    return qpsvm.Problem(X[found.rows], found.terms.target, **given)


@pytest.mark.parametrize("n", [30, 140])  # the second needs working sets
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("case", CASES)
def test_the_part_is_optimal_in_ball_arithmetic(case, kernel, n, monkeypatch):
    X, y, weights = rows(n)
    settings = Settings(kernel=kernel, gamma=0.3, batch_from=1, **CASES[case])
    alone = training.train(X, y, replace(settings, batch_from=9), weights)
    monkeypatch.setattr(training, "solve", None)
    model = training.train(X, y, settings, weights)
    [found], [other] = model.certificates, alone.certificates
    problem = problem_of(found, X, weights, settings)
    proof = qpsvm.prove(problem, found.alpha, found.b, found.w)
    assert found.optimal
    assert found.dual <= proof.dual <= found.primal
    if settings.family == "nu_svr":  # the proof chooses an epsilon of its own
        assert proof.primal == pytest.approx(found.primal, rel=1e-6)
        assert found.epsilon >= 0
    else:
        assert proof.primal <= found.primal
    assert found.primal == pytest.approx(other.primal, rel=1e-6)
    assert (found.terms.total, found.terms.budget) == (other.terms.total, other.terms.budget)
    assert_allclose(model.decision_function(X[found.rows]), found.scores, atol=1e-10)
    assert qpsvm.verify(problem, found.alpha, found.b).optimal


@pytest.mark.parametrize(("factor", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e6)])
def test_the_targets_units_do_not_matter(factor, shift, monkeypatch):
    X, y, _ = rows(140)
    monkeypatch.setattr(training, "solve", None)
    plain = qpsvm.SVR().fit(X, y).predict(X)
    moved = qpsvm.SVR(C=factor, epsilon=0.1 * factor).fit(X, y * factor + shift).predict(X)
    assert_allclose((moved - shift) / factor, plain, atol=1e-4)


def test_no_row_on_the_boundary_is_an_outlier(monkeypatch):
    X, _, _ = rows(140)
    monkeypatch.setattr(training, "solve", None)
    model = qpsvm.OneClassSVM(nu=0.1).fit(X)
    assert (model.predict(X)[model.certificates_[0].alpha < 0.99] == 1).all()


@pytest.mark.parametrize("family", ["epsilon_svr", "nu_svr"])
def test_a_path_has_the_models_of_separate_fits(family, monkeypatch):
    (X, y, _), settings, Cs = rows(140), Settings(family=family, batch_from=1), [1.0, 4.0, 0.5]
    monkeypatch.setattr(training, "solve", None)
    path = training.Trainer(Labelled.of(X, y, family=family), settings).path(Cs)
    for C, model in zip(Cs, path, strict=True):
        cold = training.train(X, y, replace(settings, C=C))
        assert_allclose(model.predict(X), cold.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        qpsvm.SVR(C=1e-6),
        qpsvm.SVR(epsilon=100),
        qpsvm.OneClassSVM(gamma=1e-30),
        qpsvm.OneClassSVM(kernel="linear"),
    ],
)
def test_a_constant_model_is_reported(model):
    X, y, _ = rows(30)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert model.fit(X - X.mean(axis=0), y).fit_status_ == 0
    assert ["says little" in str(each.message) for each in caught] == [True]


def test_a_stiff_problem_is_handed_on_before_long(monkeypatch):
    """Compiled code looks at no clock, so its work must have a limit of its own."""
    X, y, _ = rows(750)
    monkeypatch.setattr(training, "map_solves", lambda *_: None)  # nothing is solved again
    [found] = training.train(X, y, Settings(family="nu_svr", C=1e7, batch_from=1)).certificates
    assert 0 < found.iterations < 3 * 8 * 1500  # three rounds of SMO on all the variables
    assert found.dual < found.primal < np.inf
