"""The ways to make fewer or cheaper kernel values, against ball arithmetic and LIBSVM."""

import numpy as np
import pytest
from flint import ctx
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from qpsvm import Problem, limit_threads, prove, solve, verify
from qpsvm.kernels import data_gram, symmetric
from qpsvm.kernels.low_rank import factor
from qpsvm.kernels.rough_sums import RoughSums, has_rough_sums
from qpsvm.numerics import costs
from qpsvm.problems.sums import kernel_sums
from qpsvm.proof.bounds import balls
from qpsvm.proof.kernels import kernel_times
from qpsvm.verifier import screening


def layouts():
    rng = np.random.default_rng(1)
    normal = rng.normal(size=(150, 60))
    thin, groups = normal * (rng.random(normal.shape) < 0.1), np.eye(5).repeat(30, axis=0)
    return {
        "narrow": normal[:, :3],
        "with outliers": normal[:, :3] + 40 * (np.arange(150) % 20 == 0)[:, None],
        "in far clusters": normal[:, :3] + 300 * groups[:, :3],
        "wide": normal / 4,
        "wide in two clusters": normal / 4 + groups[:, :1],
        "sparse": sparse.csr_array(thin),
        "sparse with large columns": sparse.csr_array(np.hstack([thin / 3, 90 * groups])),
    }


def exact_sums(problem, c):
    X = sparse.csr_array(problem.X)
    with ctx.workprec(200):
        return kernel_times(problem.kernel, X, X, balls(c[:, None]), lambda _: None)[:, 0]


def weights(n):
    rng = np.random.default_rng(2)
    return rng.normal(size=n) * 10.0 ** rng.integers(-3, 3, n) * (np.arange(n) % 7 > 0)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize("layout", ["narrow", "wide", "sparse"])
def test_sums_by_symmetry_keep_the_allowance_of_plain_ones(layout, kernel, monkeypatch):
    monkeypatch.setattr(data_gram, "SIDE", 8)
    monkeypatch.setattr(symmetric, "SIDE", 37)
    monkeypatch.setattr(symmetric, "PIECES", 3)
    monkeypatch.setattr(costs, "WORTH_MIRRORING", 0)
    problem, c = Problem(layouts()[layout], np.arange(150) % 2, kernel=kernel), weights(150)
    rows = np.random.default_rng(3).permutation(150)[:120]  # not all of the support, and more
    values, errors = kernel_sums(problem, c, rows=rows)
    with ctx.workprec(200):
        assert all(abs(balls(values) - exact_sums(problem, c)[rows]) <= errors)
    with limit_threads(1):
        assert np.array_equal(kernel_sums(problem, c, rows=rows).values, values)


@pytest.mark.parametrize("gamma", [2.0**-15, 0.3, 8])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("layout", layouts())
def test_sums_in_float32_are_within_their_bound(layout, kernel, gamma):
    X = layouts()[layout][::2]
    problem, every = Problem(X, np.arange(75) % 2, kernel=kernel, gamma=gamma), np.arange(75)
    assert has_rough_sums(problem.gram)
    for c in weights(75), np.eye(75)[20]:  # in one term, no errors can cancel
        exact = np.array([float(value) for value in exact_sums(problem, c)])
        for size in 2.0**-200, 1, 2.0**200:
            values, errors = RoughSums(problem.gram, c * size).on(every)
            assert all(np.abs(values - exact * size) <= errors)
            assert layout != "narrow" or errors.max() < 1e-3 * size * np.abs(c).sum()


KINDS = {
    "c_svc": {},
    "hard": {"C": np.inf, "gamma": 1},
    "squared": {"squared": True, "intercept": "none"},
    "nu_svc": {"family": "nu_svc", "nu": 0.2},
    "one_class": {"family": "one_class", "nu": 0.1},
    "epsilon_svr": {"family": "epsilon_svr", "epsilon": 0.3},
    "nu_svr": {"family": "nu_svr", "nu": 0.1},
}


@pytest.mark.parametrize("kind", KINDS)
def test_screened_bounds_hold_and_give_nothing_away(kind, monkeypatch):
    monkeypatch.setattr(costs, "WORTH_SCREENING", 0)
    monkeypatch.setattr(screening, "PROBES", 16)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 3))
    X[:, 0] += 0.3 * np.sign(X[:, 0])
    y = np.sin(X[:, 0]) + 0.1 * rng.normal(size=700) if "svr" in kind else X[:, 0] > 0
    counts = rng.integers(0, 9, 700).clip(max=1)
    problem = Problem(X, y, kernel="rbf", sample_weight=counts, **{"gamma": 0.3} | KINDS[kind])
    found = solve(problem).certificate
    plain, proof = verify(problem, found.alpha, found.b), prove(problem, found.alpha, found.b)
    assert found.optimal
    assert proof.optimal
    assert found.dual <= proof.primal
    assert found.primal >= proof.dual
    assert found.primal == pytest.approx(plain.primal, rel=1e-9)
    rough = np.abs(found.scores - plain.scores) > 1e-10
    assert rough.mean() > 0.3
    assert not found.alpha[rough].any()
    assert np.abs(found.scores - plain.scores).max() < 1e-3


def test_a_row_that_rounding_could_hide_gets_every_digit(monkeypatch):
    """The rough scores are spoiled by as much as their bound allows, in the flattering way."""
    monkeypatch.setattr(costs, "WORTH_SCREENING", 0)
    monkeypatch.setattr(screening, "PROBES", 16)
    X = np.random.default_rng(0).normal(size=(700, 3))
    problem = Problem(X, X[:, 0] > 0, C=10, kernel="rbf", gamma=0.3)
    c = solve(problem, tol=1e-2).alpha * problem.y
    true = kernel_sums(problem, c).values
    monkeypatch.setattr(
        RoughSums, "on", lambda _, r: (true[r] + 0.09 * problem.y[r], np.full(len(r), 0.1))
    )
    values, errors = screening.screened_sums(problem, c)
    assert 0.3 < np.mean(errors == 0.1) < 0.9
    assert all(np.abs(values - true) <= errors + 1e-12)
    margins = problem.y * (true + solve(problem).b)
    assert all(margins[errors == 0.1] > 1.05)


def test_a_factor_leaves_no_more_than_its_remainder():
    X = np.random.default_rng(0).normal(size=(900, 3))
    gram, rows = Problem(X, X[:, 0] > 0, kernel="rbf", gamma=0.01).gram, np.arange(1, 900)
    L = factor(gram, rows, 1e-10, 300)
    assert np.abs(L @ L.T - rbf_kernel(X[rows], gamma=0.01)).max() < 1.1e-10
    assert factor(gram, rows, 1e-10, L.shape[1] // 2) is None


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({"C": 8}, svm.SVC(C=8)),
        ({"C": 2**15}, None),
        ({"family": "epsilon_svr", "C": 8, "epsilon": 0}, svm.SVR(C=8, epsilon=0)),
    ],
)
def test_rows_that_tie_are_solved_on_a_factor_of_low_rank(options, peer):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 4)), np.where(rng.random(1500) < 0.1, 1.0, -1.0)
    solution = solve(Problem(X, y, kernel="rbf", gamma=2.0**-13, **options))
    assert solution.status == "optimal"
    assert solution.settings["rank"] < 100
    if peer:
        peer.set_params(gamma=2.0**-13).fit(X, y)
        theirs = getattr(peer, "decision_function", peer.predict)(X)
        assert solution.decision_function(X) == pytest.approx(theirs, abs=5e-3)
