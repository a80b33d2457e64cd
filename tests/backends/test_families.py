"""Every family, loss and intercept, in every formulation and library."""

import math
from dataclasses import replace
from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import qpsvm
from qpsvm import Answer, Problem, compare, solve
from qpsvm.backends.kkt import factoriser
from qpsvm.formulations import hard_margin, hinge_loss, kernel_dual, soft_margin
from qpsvm.problems.families import FAMILIES

LIBRARIES = ["cvxopt", "osqp", "clarabel", "cvxpy", "sklearn"]
PLAIN = ["cvxopt-plain", "osqp-plain", "clarabel-plain"]

rng = np.random.default_rng(0)
SIGNS = np.resize([1, -1], 30)
X = rng.normal(size=(30, 3)) + 0.4 * SIGNS[:, None] + 1
TARGETS = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.2 * rng.normal(size=30)
WEIGHTS = np.resize([1, 0, 2.5], 30)
GIVEN = {"C": 2, "nu": 0.6, "epsilon": 0.2, "quantile": 0.8, "intercept_scaling": 3}

variants = pytest.mark.parametrize(
    ("family", "squared", "intercept"),
    [
        (name, squared, intercept)
        for name, family in FAMILIES.items()
        for squared in [False, True][: 1 + ("squared" in family.parameters)]
        for intercept in ["free", "penalised", "none"][: 1 + 2 * ("intercept" in family.parameters)]
    ],
)
kernels = pytest.mark.parametrize("kernel", ["linear", "precomputed"])


def posed(family, squared=False, intercept="free", kernel="linear", **changes):
    """The same problem under either kernel."""
    y = TARGETS if FAMILIES[family].task == "regression" else SIGNS
    given = {"X": X if kernel == "linear" else X @ X.T, "y": y, "sample_weight": WEIGHTS, **GIVEN}
    options = {"family": family, "squared": squared, "intercept": intercept, "kernel": kernel}
    return Problem(**given | options | changes)


@cache
def textbook_optimum(family, squared, intercept):
    """From each family's own definition, with none of qpsvm's code."""
    w, b, rho, epsilon = cp.Variable(3), cp.Variable(), cp.Variable(), cp.Variable(nonneg=True)
    f = X @ w + (intercept != "none") * b
    r, margins, nu_W = TARGETS - f, cp.multiply(SIGNS, f), 0.6 * WEIGHTS.sum()
    C, losses, more = {
        "c_svc": (2, cp.pos(1 - margins), 0),
        "nu_svc": (1, cp.pos(rho - margins), -nu_W * rho),
        "one_class": (1, cp.pos(-f), nu_W * b),
        "epsilon_svr": (2, cp.pos(cp.abs(r) - 0.2), 0),
        "nu_svr": (2, cp.pos(cp.abs(r) - epsilon), 2 * nu_W * epsilon),
        "quantile": (2, cp.maximum(0.8 * r, -0.2 * r), 0),
    }[family]
    norm = cp.sum_squares(w) + (intercept == "penalised") * cp.square(b / 3)
    loss = C * WEIGHTS @ (cp.square(losses) if squared else losses)
    return cp.Problem(cp.Minimize(norm / 2 + loss + more)).solve(cp.CLARABEL)


@kernels
@variants
def test_every_library_finds_the_textbooks_optimum(family, squared, intercept, kernel):
    problem = posed(family, squared, intercept, kernel)
    table = compare(problem, backends=LIBRARIES[:4] + PLAIN)
    assert set(table["status"]) == {"optimal"}
    assert_allclose(table["primal"], textbook_optimum(family, squared, intercept), rtol=2e-6)


@kernels
@variants
def test_scikit_learn_finds_it_or_says_why_not(family, squared, intercept, kernel):
    problem = posed(family, squared, intercept, kernel)
    row = compare(problem, backends="sklearn", tol=1e-5).iloc[0]  # its kernel values are float32
    if family == "quantile" or squared or intercept != "free":
        assert (row["status"], row["message"].split()[0]) == ("skipped", "sklearn")
    else:
        assert row["status"] == "optimal"
        assert row["primal"] == pytest.approx(textbook_optimum(family, False, "free"), rel=2e-5)


@kernels
@variants
def test_a_cvxpy_problem_has_the_optimum_as_its_value(family, squared, intercept, kernel):
    problem = posed(family, squared, intercept, kernel)
    forms = soft_margin, hinge_loss, kernel_dual
    values = [form.cvxpy_problem(problem).solve(cp.CLARABEL) for form in forms]
    assert_allclose(values, textbook_optimum(family, squared, intercept), rtol=1e-6)


@kernels
@variants
def test_a_start_at_the_optimum_meets_the_qps_conditions(family, squared, intercept, kernel):
    problem = posed(family, squared, intercept, kernel)
    best = solve(problem, backend="cvxopt", tol=1e-11)
    start, optimum = (
        Answer(best.alpha, best.b, best.w),
        textbook_optimum(family, squared, intercept),
    )
    dual = kernel_dual.matrices(problem)
    for qp, sign in (soft_margin.matrices(problem), 1), (dual, -1), (dual.lifted(), -1):
        x, z, y = qp.locate(start)
        assert sign * (x @ (qp.P @ x) / 2 + qp.q @ x) == pytest.approx(optimum, rel=1e-5)
        assert_allclose(qp.P @ x + qp.q + qp.G.T @ z + qp.A.T @ y, 0, atol=1e-4)
        back = qp.recover(x, z, y)
        assert_allclose([*back.alpha, back.b], [*best.alpha, best.b], atol=1e-5)


@kernels
@variants
def test_the_structured_step_solves_the_newton_system(family, squared, intercept, kernel):
    problem, rng = posed(family, squared, intercept, kernel), np.random.default_rng(1)
    for qp in soft_margin.matrices(problem), kernel_dual.matrices(problem):
        D = 10 ** rng.uniform(-4, 4, len(qp.h))
        rx, rz, ry = (rng.normal(size=len(part)) for part in (qp.q, qp.h, qp.b))
        dx, dz, dy = factoriser(qp)(D)(rx, rz, ry)
        assert_allclose(qp.P @ dx + qp.A.T @ dy + qp.G.T @ dz, rx, atol=1e-5)
        assert_allclose(qp.A @ dx, ry, atol=1e-5)
        assert_allclose(qp.G @ dx - dz / D, rz, atol=1e-5)


@pytest.mark.parametrize("formulation", ["soft_margin", "kernel_dual"])
@variants
def test_a_warm_start_saves_iterations(family, squared, intercept, formulation):
    problem = posed(family, squared, intercept)
    best = solve(problem, backend="cvxopt", tol=1e-10)
    for backend in "cvxopt", "osqp":
        cold, warm = (solve(problem, formulation, backend, warm_start=s) for s in (None, best))
        assert warm.status == "optimal"
        assert warm.iterations < cold.iterations + (backend == "osqp")  # it checks every 25


def test_a_regressions_matrices_are_the_manuals():
    problem = Problem([[1], [2]], [3, 5], C=2, family="nu_svr", nu=0.25)
    dual, primal = kernel_dual.matrices(problem), soft_margin.matrices(problem)
    assert_allclose(dual.P, np.outer([1, 2, -1, -2], [1, 2, -1, -2]))
    assert dual.A.toarray().tolist() == [[1, 1, -1, -1], [1, 1, 1, 1]]
    assert (dual.q.tolist(), dual.b.tolist()) == ([-3, -5, 3, 5], [0, 1])
    assert primal.q.tolist() == [0, 0, 1, 2, 2, 2, 2]
    assert primal.G.toarray()[2].tolist() == [1, 1, -1, 0, 0, -1, 0]


@pytest.mark.parametrize(
    ("intercept", "optimum"),
    [
        ("none", 1 / 2),  # 2w >= 1 and w >= 1
        ("penalised", 5 / 18),  # the free optimum, w = 2/3 and b = -1/3, but b counts
    ],
)
def test_a_hard_margin_with_another_intercept(intercept, optimum):
    for kernel, rows in ("linear", [[2], [-1]]), ("precomputed", [[4, -2], [-2, 1]]):
        problem = Problem(rows, [1, -1], math.inf, kernel, intercept=intercept)
        assert_allclose(compare(problem, backends=LIBRARIES[:4])["primal"], optimum, rtol=1e-6)
        assert hard_margin.cvxpy_problem(problem).solve(cp.CLARABEL) == pytest.approx(optimum)
    overlap = posed("c_svc", intercept=intercept, C=math.inf)
    assert set(compare(overlap, backends=LIBRARIES[:4])["status"]) == {"infeasible"}


@pytest.mark.parametrize("family", FAMILIES)
def test_sparse_rows_with_empty_columns(family):
    intercept = "penalised" if "intercept" in FAMILIES[family].parameters else "free"
    wide = sparse.hstack([sparse.csr_array((30, 500)), X], format="csr")
    table = compare(posed(family, False, intercept, X=wide), backends=LIBRARIES[:4])
    assert_allclose(table["primal"], textbook_optimum(family, False, intercept), rtol=2e-6)


@pytest.mark.parametrize("family", ["nu_svc", "nu_svr"])
def test_a_kernel_semidefinite_only_on_the_feasible_set(family):
    K = -np.square(X[:, None] - X).sum(axis=2) / 2
    table = compare(posed(family, kernel="precomputed", X=K), backends=LIBRARIES[:4])
    assert_allclose(table["primal"], textbook_optimum(family, False, "free"), rtol=2e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e5, 0), (1, 1e7)])
@pytest.mark.parametrize("family", ["epsilon_svr", "nu_svr"])
def test_targets_of_any_size(family, scale, shift):
    """Scaling the targets, C and epsilon together scales the optimum by the square."""
    problem = posed(family, y=scale * TARGETS + shift, C=2 * scale, epsilon=0.2 * scale)
    table = compare(problem, backends=LIBRARIES[:4])
    assert set(table["status"]) == {"optimal"}
    assert_allclose(table["primal"], scale**2 * textbook_optimum(family, False, "free"), rtol=2e-6)


def test_a_tiny_nu():
    """No bound is met, so both rows get nu, and the optimum is -|nu (x1 + x2)|^2 / 2."""
    table = compare(Problem(np.eye(2), family="one_class", nu=1e-5), backends=LIBRARIES[:4])
    assert set(table["status"]) == {"optimal"}
    assert_allclose(table["primal"], -1e-10, rtol=2e-6)


@pytest.mark.parametrize("squared", [False, True])
def test_a_tube_that_holds_every_target(squared):
    table = compare(posed("epsilon_svr", squared, epsilon=9), backends=LIBRARIES[:4])
    assert set(table["status"]) == {"optimal"}
    assert_allclose(table["primal"], 0, atol=1e-6)
    assert qpsvm.verdict(table).ok


def test_the_verdict_on_a_negative_optimum():
    problem = Problem([[1, 0], [0, 1], [1, 1]], family="one_class", nu=1 / 9)  # w = (1/6, 1/6)
    table = compare(problem, "kernel_dual", "cvxopt", tol=1e-11)
    assert "[-0.02777777778, -0.02777777777]" in qpsvm.verdict(table).text
    assert "-0.027778" in qpsvm.format_comparison(table)


@pytest.mark.parametrize("backend", LIBRARIES[:4])
@pytest.mark.parametrize("run", [compare, qpsvm.trace])
def test_too_small_a_nu_is_an_error(run, backend):
    with pytest.raises(ValueError, match="nu is too small"):
        run(posed("nu_svc", nu=0.02), backends=backend)


def test_scikit_learn_is_given_the_class_weights():
    weighted = posed("nu_svc", sample_weight=None, class_weight={1: 2}, nu=0.5)
    copies = np.where(SIGNS > 0, 2, 1)
    repeated = Problem(X.repeat(copies, axis=0), SIGNS.repeat(copies), family="nu_svc")
    expected = solve(repeated, backend="cvxopt").objective
    assert solve(weighted, backend="sklearn").objective == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("family", ["nu_svc", "one_class"])
def test_the_largest_nu_leaves_one_feasible_point(family):
    table = compare(posed(family, nu=1, sample_weight=None), backends=LIBRARIES)
    assert table["backend"][table["status"] != "optimal"].tolist() == ["sklearn"]
    assert "largest feasible nu" in table["message"][table["status"] == "skipped"].item()
    w = (SIGNS if family == "nu_svc" else np.ones(30)) @ X
    assert_allclose(table["primal"].dropna(), -w @ w / 2, rtol=2e-6)


@pytest.mark.parametrize("backend", ["smo-simple", "smo-platt", "old"])
@pytest.mark.parametrize(
    ("variant", "reason"),
    [
        (("nu_svr",), "solves c_svc, not nu_svr"),
        (("c_svc", True), "no squared loss"),
        (("c_svc", False, "none"), "needs a free intercept"),
    ],
)
def test_a_solver_for_c_svc_is_given_nothing_else(backend, variant, reason, register):
    register("old", print)
    with pytest.raises(ValueError, match=reason):
        solve(posed(*variant), backend=backend)


def test_a_registered_solver_may_be_general(register):
    def mine(problem, request):
        form = hinge_loss.cvxpy_form(problem)
        form.posed.solve(cp.CLARABEL)
        yield replace(form.recover(), solver_status="done")

    register("mine", mine, general=True)
    assert solve(posed("nu_svr"), backend="mine").status == "optimal"


def test_what_needs_a_C_says_so():
    with pytest.raises(ValueError, match="one_class family has no C"):
        qpsvm.solve_path(posed("one_class"), [1, 2])
    with pytest.raises(ValueError, match="nu_svc family has no hard_margin"):
        hard_margin.matrices(posed("nu_svc"))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_trace_brackets_the_optimum(family):
    points = qpsvm.trace(posed(family), backends=["cvxopt", "osqp", "clarabel"])
    optimum = textbook_optimum(family, False, "free")
    assert (points.groupby("backend")["relative_gap"].last() <= 1e-6).all()
    assert points["dual"].max() - 1e-6 <= optimum <= points["primal"].min() + 1e-6


@pytest.mark.parametrize(
    ("family", "kernel", "optimum"),
    [
        ("nu_svc", "rbf", -44.0470502),
        ("nu_svc", "linear", -511.2127052),
        ("one_class", "rbf", -3366.9354415),
        ("one_class", "linear", -8750.8374221),
        ("epsilon_svr", "rbf", 95.5099746),
        ("epsilon_svr", "linear", 109.3443378),
        ("nu_svr", "rbf", 107.4050510),
        ("nu_svr", "linear", 112.7620240),
    ],
)
def test_heart_scale_at_libsvms_defaults(public_data, family, kernel, optimum):
    data = qpsvm.read_data(public_data / "heart_scale")
    problem = Problem(data.X, data.y.astype(float), kernel=kernel, gamma=1 / 13, family=family)
    table = compare(problem, "kernel_dual", LIBRARIES)
    assert set(table["status"]) == {"optimal"}
    assert_allclose(table["primal"], optimum, rtol=1e-6)
