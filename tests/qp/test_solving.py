"""General QPs through `solve`, `compare` and `trace`."""

import math
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import qpsvm
from qpsvm import QP, Problem, compare, solve, trace
from qpsvm.backends import registry
from qpsvm.formulations import hard_margin, kernel_dual, soft_margin

WITH_RAYS = ["auto", "piqp", "clarabel", "osqp", "cvxpy", "qpsolvers:proxqp", "qpsolvers:scs"]
BACKENDS = [*WITH_RAYS, "cvxopt", "qpsolvers:daqp", "qpsolvers:highs"]
PUBLISHED = {  # by Maros and Meszaros
    "HS21": -99.960000,
    "HS35": 0.11111111,
    "HS118": 664.82045,
    "GENHS28": 0.92717369,
    "LOTSCHD": 2398.4159,
    "QAFIRO": -1.5907818,
    "QADLITTL": 480318.86,
    "QSCAGR7": 2.6865949e7,
    "CVXQP1_S": 11590.718,
    "DUAL1": 0.035012966,
    "DUALC1": 6155.2508,
    "PRIMAL1": -0.035012965,
    "QPCBLEND": -0.0078425409,
    "QPTEST": 4.3718750,
}


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(registry, "_backends", dict(registry._backends))
    return lambda solver: qpsvm.register_backend("mine", solver, ["qp"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_backend_finds_the_known_answer(hs21, backend):
    solution = solve(hs21.with_constraints([1, 1], math.inf), backend=backend)
    assert solution.status == "kkt"
    assert_allclose([*solution.x, solution.objective], [2, 0, -99.96], atol=1e-5)
    assert_allclose(solution.z, [0, 0.04, 0, 0, 0, 0], atol=1e-5)


@pytest.mark.parametrize(("name", "optimum"), PUBLISHED.items())
def test_the_published_optima(public_data, name, optimum):
    qp = qpsvm.read_qp(public_data / "qp" / f"{name}.mat")
    for backend in "auto", "clarabel", "qpsolvers:highs":
        solution = solve(qp, backend=backend)
        assert solution.status == "kkt"
        assert solution.objective == pytest.approx(optimum, rel=1e-6)
    assert qpsvm.verify(qp, x=solution.x).kkt


@pytest.mark.parametrize(("spread", "cost"), [(0, 1), (0, 1e-8), (0, 1e8), (2, 1)])
def test_awkward_problems_are_solved_and_never_misjudged(planted, spread, cost):
    qp, _, optimum = planted(1, spread, cost)
    for backend in "auto", "clarabel", "piqp", "cvxopt", "qpsolvers:daqp":
        solution = solve(qp, backend=backend)
        assert solution.status == "kkt" if backend == "auto" else solution.status != "infeasible"
        if solution.status == "kkt":
            assert solution.objective == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("backend", ["auto", "clarabel", "osqp", "cvxopt", "cvxpy"])
@pytest.mark.parametrize(
    ("qp", "optimum"),
    [
        (QP(np.eye(2), [1, 1]), -1),
        (QP(np.eye(2), [0, 0]).with_bounds(lower=0), 0),
        (QP(None, [1, 1]).with_bounds(lower=0, upper=1), 0),
        (QP(2 * np.eye(2), [-2, -2], constant=2).with_bounds(lower=0), 0),
    ],
)
def test_no_constraints_and_optima_of_zero(qp, optimum, backend):
    solution = solve(qp, backend=backend)
    assert (solution.status, solution.objective) == ("kkt", pytest.approx(optimum, abs=1e-8))


@pytest.mark.parametrize("backend", [*WITH_RAYS, "cvxopt", "qpsolvers:osqp"])
def test_a_problem_without_a_solution_has_a_ray(backend):
    empty = solve(QP(np.eye(2), [1, 1], [1, 1], -1).with_bounds(lower=0), backend=backend)
    endless = solve(QP(np.diag([1, 0]), [1, -1]).with_bounds(lower=0), backend=backend)
    assert empty.status == endless.status == "infeasible"
    assert_allclose(empty.certificate.ray.z, [1, 1, 1])
    assert_allclose(endless.certificate.ray.x, [0, 1])
    assert "unbounded" in endless.message
    assert np.isnan([empty.objective, *empty.x]).all()


def test_false_claims_are_not_believed(hs21, register):
    for claim in "optimal", "infeasible":

        def liar(qp, _, claim=claim):
            yield replace(qp.recover([1e9, 1e9], np.ones(5), None), claim=claim)

        register(liar)
        assert solve(hs21, backend="mine").status == "inaccurate"


def test_a_backend_of_ones_own(hs21, register):
    register(lambda qp, _: iter([qp.recover([2, 0], None, None)]))
    assert compare(hs21, backends="mine")["status"].tolist() == ["kkt"]
    register(lambda qp, _: iter([qp.recover([2], None, None)]))
    assert "x must have length 2" in solve(hs21, backend="mine").message


def test_auto_goes_on_without_piqp(hs21, monkeypatch):
    from qpsvm.backends import in_turn

    monkeypatch.setitem(in_turn.SOLVERS, "piqp", registry._missing(ImportError(), "piqp", "piqp"))
    assert solve(hs21).settings["solver"] == "clarabel"


def test_a_comparison_has_objectives_and_no_bounds(hs21):
    table = compare(hs21, repeats=2)
    assert set(table["backend"]) == {"cvxopt", "osqp", "clarabel", "cvxpy"}
    assert set(zip(table["formulation"], table["status"], strict=True)) == {("qp", "kkt")}
    assert_allclose(table[["objective", "dual_objective"]], -99.96)
    assert table[["primal", "dual"]].isna().all(axis=None)
    assert qpsvm.verdict(table).ok
    assert "Objective -99.96" in qpsvm.verdict(table).text
    for format in "table", "markdown", "latex":
        assert "-99.96" in qpsvm.format_comparison(table, format)
    assert compare(hs21, backends=["smo", "auto"])["status"].tolist() == ["skipped", "kkt"]
    with pytest.raises(ValueError, match="Choose from: qp"):
        solve(hs21, "kernel_dual")


def test_limits_and_warm_starts(planted):
    qp, *_ = planted()
    cold = solve(qp, backend="osqp")
    assert solve(qp, backend="osqp", warm_start=cold).iterations < cold.iterations
    assert solve(qp, backend="osqp", options={"max_iter": 2}).status == "iteration_limit"
    assert solve(qp, memory_limit=1e-3).status == "skipped"


def test_a_trace_ends_at_the_optimum_and_is_drawn(hs21, tmp_path):
    table = trace(hs21, backends=["cvxopt", "clarabel"])
    assert len(qpsvm.plot_trace(table, Figure().subplots()).lines) == 2
    with pytest.raises(ValueError, match="For a QP, use compare"):
        qpsvm.write_report(tmp_path / "page.html", hs21)
    points = table.groupby("backend")
    assert points.size()["cvxopt"] > 1  # a re-solve is left out if a tighter one was quicker
    assert_allclose(points["objective"].last(), -99.96)


@pytest.mark.parametrize(("form", "C"), [(soft_margin, 10), (hard_margin, math.inf)])
def test_weights_can_be_kept_positive(form, C):
    """Unconstrained, w = (1/2, -1/2). With w_2 = 0, the margins need 2 w_1 + b = 1 and b = -1."""
    svm = form.matrices(Problem([[2, 0], [0, 2]], [1, -1], C))
    for qp, expected in (svm, [0.5, -0.5, 0]), (svm.with_bounds("w", lower=0), [1, 0, -1]):
        found = solve(qp, tol=1e-9)
        model = svm.recover(found.x, found.z, found.y)
        assert found.status == "kkt"
        assert_allclose([*model.w, model.b], expected, atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_svms_matrices_make_a_qp_with_its_optimum(kernel):
    rng = np.random.default_rng(0)
    problem = Problem(rng.normal(size=(30, 2)), rng.normal(size=30), 1, kernel, family="nu_svr")
    dual, optimum = kernel_dual.matrices(problem), solve(problem).objective
    rebuilt = QP(dual.P, dual.q, dual.G, dual.h, dual.A, dual.b)
    assert solve(rebuilt).objective == pytest.approx(-optimum, rel=2e-6)
    assert solve(soft_margin.matrices(problem)).objective == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("seed", range(4))
def test_an_interior_points_blurred_ray_is_accepted(planted, seed):
    qp, (_, z, y), _ = planted(seed)
    active = z > 0
    beyond = z[active] @ qp.h[active] + y @ qp.b + 0.1
    empty = qp.with_constraints(-(z @ qp.G + y @ qp.A), -beyond)
    assert solve(empty, backend="clarabel").status == "infeasible"


def test_a_backend_that_changes_its_matrices_is_judged_on_the_original(register):
    def regularised(qp, request):
        qp.P[np.diag_indices(2)] += 1
        yield qp.recover(np.linalg.solve(qp.P, -qp.q), None, None)

    register(regularised)
    qp = qpsvm.QP(np.eye(2), [-1, -1])
    assert solve(qp, backend="mine").status == "inaccurate"
    assert_allclose(qp.P, np.eye(2))


def test_osqps_mark_for_a_missing_number_is_not_a_point():
    qp = qpsvm.QP(None, [1, 0], [[-1e-9, 1]], [-1]).with_bounds(lower=0)
    solution = solve(qp, backend="osqp")
    assert solution.solver_status == "primal infeasible inaccurate"
    assert solution.status == "iteration_limit"
    assert np.isnan(solution.x).all()
