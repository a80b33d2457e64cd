"""Every family through `Problem`, `solve`, `verify` and `prove`."""

import json
import math
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from campaign import trial
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import Problem, prove, solve, verify
from qpsvm.solvers.smo import search, smo_phase

CASES = {
    path.stem: json.loads(path.read_text())
    for path in (Path(__file__).parents[1] / "cases" / "families").glob("*.json")
}
LOSSES = [
    {"family": "c_svc"},
    {"family": "c_svc", "squared": True},
    {"family": "nu_svc"},
    {"family": "epsilon_svr"},
    {"family": "epsilon_svr", "epsilon": 0},
    {"family": "epsilon_svr", "squared": True},
    {"family": "nu_svr"},
    {"family": "quantile"},
]
KINDS = [{"family": "one_class"}] + [
    loss | {"intercept": intercept}
    for loss in LOSSES
    for intercept in ("free", "penalised", "none")
]
every_kind = pytest.mark.parametrize(
    "kind", KINDS, ids=lambda kind: "-".join(map(str, kind.values()))
)


def data(kind, n=80, d=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) + 1
    t = np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=n)
    return X, np.where(t > 1.5, 1, -1) if "svc" in kind["family"] else t, np.arange(n) % 4 / 2


def posed(kind, n=80, **more):
    X, y, weights = data(kind, n)
    given = {"C": 2, "nu": 0.6, "quantile": 0.8, "intercept_scaling": 3, "sample_weight": weights}
    return Problem(X, y, **given | kind | more)


def textbook_optimum(kind):
    """Of `posed(kind)`, from each family's own primal, written out here."""
    (X, y, u), C, nu, tau = data(kind), 2, 0.6, 0.8
    w, b, rho, tube = cp.Variable(4), cp.Variable(), cp.Variable(), cp.Variable(nonneg=True)
    f, power = X @ w + b * (kind.get("intercept") != "none"), 1 + kind.get("squared", 0)
    loss = {
        "c_svc": C * u @ cp.pos(1 - cp.multiply(y, f)) ** power,
        "nu_svc": u @ cp.pos(rho - cp.multiply(y, f)) - nu * u.sum() * rho,
        "one_class": u @ cp.pos(-f) + nu * u.sum() * b,
        "epsilon_svr": C * u @ cp.pos(cp.abs(y - f) - kind.get("epsilon", 0.1)) ** power,
        "nu_svr": C * (u @ cp.pos(cp.abs(y - f) - tube) + nu * u.sum() * tube),
        "quantile": C * u @ cp.maximum(tau * (y - f), (tau - 1) * (y - f)),
    }[kind["family"]]
    penalty = cp.square(b / 3) / 2 * (kind.get("intercept") == "penalised")
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss + penalty)).solve("CLARABEL")


@every_kind
def test_each_built_in_solver_finds_the_textbook_optimum(kind):
    problem, optimum = posed(kind), textbook_optimum(kind)
    for backend in ("smo", "newton", "coordinate"):
        solution = solve(problem, backend=backend)
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(optimum, rel=2e-6)
    solution = solve(problem)
    for numbers in ([solution.alpha], [solution.alpha, solution.b], [None, solution.b, solution.w]):
        assert verify(problem, *numbers).optimal
        assert prove(problem, *numbers).optimal
    found = solution.certificate
    assert max(found.stationarity, found.complementarity, found.dual_feasibility) < 1e-6
    assert found.b_interval[0] - 1e-6 <= found.b <= found.b_interval[1] + 1e-6
    assert_allclose(solution.decision_function(problem.X), found.scores / found.divisor, atol=1e-9)


@every_kind
def test_any_numbers_bound_the_optimum_and_the_rows_explain_the_gap(kind):
    problem, optimum, rng = posed(kind), textbook_optimum(kind), np.random.default_rng(1)
    for alpha in (
        rng.normal(size=80),
        np.zeros(80),
        100 * rng.random(80),
        0.9 * solve(problem).alpha,
    ):
        for found in (verify(problem, alpha), prove(problem, alpha)):
            assert found.dual - 1e-6 <= optimum <= found.primal + 1e-6
            assert not found.optimal
    feasible = verify(problem, verify(problem, rng.random(80)).alpha)
    rest = feasible.stationarity**2 + feasible.complementarity
    assert rest * feasible.scale == pytest.approx(feasible.gap)
    assert feasible.table["gap_share"].between(0, 1).all()


@every_kind
def test_large_problems_take_every_path_of_smo(kind, monkeypatch):
    monkeypatch.setattr(search, "FIRST_BATCH", 200)
    monkeypatch.setattr(smo_phase, "WORKING_SET", 200)
    problem = posed(kind, 1500, kernel="rbf")
    cold = solve(problem)
    assert cold.status == "optimal"
    assert solve(problem, warm_start=cold).iterations <= cold.iterations / 2
    assert solve(problem.with_C(5), warm_start=cold).status == "optimal"
    linear = [solve(posed(kind, 1500), backend=name) for name in ("newton", "coordinate")]
    assert {each.status for each in linear} == {"optimal"}


@every_kind
def test_weights_are_repeated_rows_in_any_form_of_the_data(kind):
    (X, y, _), counts = data(kind, 40), np.arange(40) % 3 * 30
    options = kind | {"C": 0.1, "kernel": "rbf", "gamma": 0.3}
    expected = solve(Problem(X, y, sample_weight=counts, **options)).objective
    X, y = np.repeat(X, counts, axis=0), np.repeat(y, counts)
    stored = options | {"kernel": "precomputed"}
    for problem in (
        Problem(sparse.csr_array(X), y, **options),
        Problem(rbf_kernel(X[::30], gamma=0.3), y[::30], sample_weight=np.full(39, 30), **stored),
    ):
        assert solve(problem).objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("name", sorted(CASES))
def test_the_default_solve_gets_each_hard_case(name):
    case = CASES[name]
    given = {key: value for key, value in case.items() if key not in ("about", "expect")}
    if case["expect"]["status"] == "error":
        with pytest.raises(ValueError, match="nu is too small"):
            solve(Problem(**given))
        return
    solution = solve(Problem(**given))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(case["expect"]["objective"], rel=1e-6, abs=1e-300)
    assert prove(solution.problem, solution.alpha, solution.b).optimal
    if "outliers" in case["expect"]:
        assert (solution.predict(case["X"]) == -1).sum() == case["expect"]["outliers"]
    hint = {"svr_large_targets": "C is too small", "svr_tube_holds_all": "Lower epsilon"}.get(name)
    assert hint in solution.message if hint else "constant" not in solution.message


@pytest.mark.parametrize(
    ("family", "rbf", "linear"),
    [
        ("nu_svc", -44.0470502, -511.2127052),
        ("one_class", -3366.9354415, -8750.8374221),
        ("epsilon_svr", 95.5099746, 109.3443378),
        ("nu_svr", 107.4050510, 112.7620240),
    ],
)
def test_libsvms_published_runs_on_heart_scale(public_data, family, rbf, linear):
    heart = qpsvm.read_data(public_data / "heart_scale")
    for kernel, optimum in (("rbf", rbf), ("linear", linear)):
        found = solve(Problem(heart.X, heart.y, kernel=kernel, gamma=1 / 13, family=family))
        assert (found.status, found.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))


@pytest.mark.parametrize("n", [80, 1200])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("family", ["epsilon_svr", "nu_svr", "quantile"])
def test_targets_may_have_any_unit_and_origin(family, kernel, n):
    X, y, _ = data({"family": family}, n)
    expected = solve(Problem(X, y, kernel=kernel, family=family)).objective
    for unit, origin in ((1e-40, 0), (1e40, 0), (1, 1e7)):
        found = solve(Problem(X, unit * y + origin, unit, kernel, family=family, epsilon=unit / 10))
        assert found.status == "optimal"
        assert found.objective == pytest.approx(expected * unit**2, rel=3e-6, abs=0)


@pytest.mark.parametrize("n", [80, 1200])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_nu_may_be_at_its_limits(kernel, n):
    X, y, _ = data({"family": "nu_svc"}, n)
    most = 2 * min((y > 0).mean(), (y < 0).mean())
    for family, nu in (
        ("nu_svc", most),
        ("one_class", 1),
        ("one_class", 1e-12),
        ("nu_svr", 1),
        ("nu_svr", 1e-9),
    ):
        solution = solve(Problem(X + 3, y, kernel=kernel, family=family, nu=nu))
        assert solution.status == "optimal"
        assert np.isfinite(solution.decision_function(X)).all()
        if family == "one_class":
            assert (solution.predict(X + 3) == -1).sum() == (n - 1 if nu == 1 else 0)


def test_an_infeasible_nu_is_told_the_largest_feasible_one():
    X, y = np.arange(7.0)[:, None], [0, 0, 0, 0, 0, 0, 1]
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.285714,"):
        Problem(X, y, family="nu_svc")
    assert solve(Problem(X, y, family="nu_svc", nu=0.285714)).status == "optimal"


@pytest.mark.parametrize("n", [80, 1200])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_one_class_optimum_of_zero_flags_no_row_and_says_why(kernel, n):
    X = np.random.default_rng(0).normal(size=(n, 3))
    solution = solve(Problem(X, kernel=kernel, degree=1, family="one_class"))
    assert (solution.status, solution.certificate.zero_optimum) == ("optimal", True)
    assert "surround the origin" in solution.message
    assert not solution.decision_function(np.vstack([X, 1e3 * X])).any()
    assert (solution.predict(X) == 1).all()
    with pytest.warns(UserWarning, match="surround the origin"):
        model = qpsvm.OneClassSVM(kernel=kernel, degree=1).fit(X)
    assert (model.predict(1e3 * X) == 1).all()


def test_the_optimum_is_not_zero_where_a_penalised_intercept_carries_it():
    X, y = [[1e4], [-1e4]] * 3, [1, 1, 1, 1, -1, -1]
    problem = Problem(X, y, family="nu_svc", nu=0.9, intercept="penalised")
    for check in (verify, prove):
        assert not check(problem, [1, 1, 1, 1, 0.7, 0.7]).optimal
    assert solve(problem).objective == pytest.approx(-(1.4**2) / 2)  # sum(c) = 3.4 - 2


@pytest.mark.parametrize("epsilon", [0, 0.1])
@pytest.mark.parametrize("origin", [1e6, 1e9])
def test_far_targets_do_not_excuse_a_poor_intercept_at_a_zero_optimum(origin, epsilon):
    y = origin + epsilon * np.cos(np.arange(40))
    problem = Problem(np.arange(40)[:, None], y, family="epsilon_svr", epsilon=epsilon)
    assert solve(problem).status == "optimal"
    for check in (verify, prove):
        assert not check(problem, np.zeros(40), origin + 0.01).optimal


@pytest.mark.parametrize("backend", ["auto", "newton", "smo"])
@pytest.mark.parametrize("X", [np.ones((4, 1)), np.random.default_rng(0).random((1200, 40)) < 0.05])
def test_a_nu_that_leaves_no_classifier_is_an_error(X, backend):
    with pytest.raises(ValueError, match="nu is too small"):
        solve(Problem(X, np.arange(len(X)) % 2, family="nu_svc", nu=0.1), backend=backend)


def test_a_budget_far_beyond_the_multipliers_loses_no_digits():
    problem = Problem([[0], [1e8]], [0, 1], C=1e6, family="nu_svr")  # the line through both
    assert solve(problem).certificate.dual == pytest.approx(0.5e-16, rel=1e-6, abs=0)


@pytest.mark.parametrize("family", ["epsilon_svr", "nu_svr", "quantile"])
@pytest.mark.parametrize("value", [0, 0.3])
def test_equal_targets_give_that_constant(family, value):
    X = np.random.default_rng(0).normal(size=(700, 3))
    solution = solve(Problem(X, np.full(700, value), kernel="rbf", family=family, epsilon=0))
    assert (solution.status, len(solution.support)) == ("optimal", 0)
    assert_allclose(solution.predict(X), value, atol=1e-15)


def test_a_zero_optimum_does_not_excuse_a_poor_model_at_a_huge_C():
    problem = Problem([[0], [1]], [0.1, 0.3], C=1e30, family="epsilon_svr", epsilon=0.2)
    assert verify(problem, [0, 0], 0.2).optimal
    assert not verify(problem, [0, 0], 0.1, [0.2]).optimal


@pytest.mark.parametrize("kind", [{"family": "one_class"}, {"intercept": "none"}])
def test_without_a_zero_sum_nothing_is_centred_and_the_whole_matrix_is_checked(kind):
    X, y = np.array([[1000.0], [1001.0]]), [-1, 1]
    optimum = -(1000**2) / 2 if "family" in kind else 2 - 1 / 1001 + 1 / (2 * 1001**2)
    assert solve(Problem(X, y, **kind)).objective == pytest.approx(optimum, rel=1e-8)
    with pytest.raises(ValueError, match="not positive semidefinite"):
        Problem(-np.square(X - X.T), y, kernel="precomputed", **kind)


@pytest.mark.parametrize("n", [2, 900])
@pytest.mark.parametrize(
    ("intercept", "status"), [("penalised", "optimal"), ("none", "infeasible")]
)
def test_a_hard_margin_may_need_its_intercept(intercept, status, n):
    X = np.column_stack([np.linspace(1, 2, n), np.cos(np.arange(n)) * (n > 2)])
    X[n // 2 :, 0] += 1
    assert solve(Problem(X, X[:, 0] > 2, math.inf, intercept=intercept)).status == status


def test_quantile_regression_at_a_large_C_is_scikit_learns():
    X, y, _ = data({"family": "quantile"}, 200)
    solution = solve(Problem(X, y, C=1e5, family="quantile", quantile=0.9))
    assert_allclose(solution.w, QuantileRegressor(quantile=0.9, alpha=0).fit(X, y).coef_, atol=1e-6)
    assert set(solution.certificate.table["kind"]) == {"on the fit", "off the fit"}


def test_tables_use_each_familys_words():
    tube = verify(Problem([[0]] * 3, [0, 1, 3], family="epsilon_svr", epsilon=1), [-1, 0, 1], b=1)
    assert tube.table["kind"].tolist() == ["on the tube", "inside the tube", "outside the tube"]
    assert tube.table["slack"].tolist() == [0, 0, 1]
    # w = 1 + 2/2, so the scores are 2, 4 and 6, and the boundary is at 4.
    region = solve(Problem([[1], [2], [3]], family="one_class")).certificate
    assert region.table["kind"].tolist() == ["outlier", "on the boundary", "inside"]
    assert (region.b, region.primal) == pytest.approx((-4, -2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": "svr"}, "Unknown family"),
        ({"family": "nu_svc", "nu": 0}, r"nu must be a number in \(0, 1\]"),
        ({"family": "epsilon_svr", "epsilon": -1}, "epsilon must be"),
        ({"family": "quantile", "quantile": 1}, "quantile must be"),
        ({"family": "nu_svr", "squared": True}, "no squared loss"),
        ({"family": "one_class", "intercept": "none"}, "free intercept"),
        ({"family": "epsilon_svr", "class_weight": "balanced"}, "no classes"),
        ({"family": "epsilon_svr", "C": math.inf}, "must be below"),
        ({"family": "epsilon_svr", "y": ["a", "b"]}, "real numbers"),
        ({"family": "epsilon_svr", "y": [1, math.nan]}, "NaN at row 1"),
        ({"family": "one_class", "sample_weight": [0, 0]}, "weight zero"),
        ({"intercept": False}, "Unknown intercept"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Problem(**{"X": [[0], [1]], "y": [0, 1]} | arguments)


@pytest.mark.filterwarnings("error")
def test_the_families_share_of_the_campaign_has_no_false_verdict():
    outcomes = {seed: trial(seed) for seed in range(1, 300, 2)}
    assert not [seed for seed, (*_, false) in outcomes.items() if false]
    assert sum(status == "optimal" for _, status, _ in outcomes.values()) > 120
