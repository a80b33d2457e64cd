"""PIQP, and the solvers that qpsolvers wraps."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from qpsvm import Problem, compare, solve
from qpsvm.backends import qpsolvers_dialects

WRAPPED = [f"qpsolvers:{name}" for name in ("proxqp", "daqp", "highs", "scs")]
ALSO_DIRECT = [f"qpsolvers:{name}" for name in ("osqp", "clarabel", "piqp", "cvxopt")]


@pytest.mark.parametrize("backend", ["piqp", "piqp-plain", *WRAPPED, *ALSO_DIRECT])
@pytest.mark.parametrize("formulation", ["kernel_dual", "soft_margin"])
def test_each_is_tightened_until_it_is_verified(backend, formulation, overlap):
    X, y = overlap
    for problem in (
        Problem(sparse.csr_array(X), y, 10),
        Problem(X, y, 10, "rbf", intercept="none"),
        Problem(X[:, 1:], X[:, 0], kernel="rbf", family="nu_svr"),
    ):
        solution = solve(problem, formulation, backend, tol=1e-7)
        assert (solution.status, solution.note) == ("optimal", "")
        assert solution.objective == pytest.approx(solve(problem, tol=1e-9).objective, rel=2e-7)


@pytest.mark.parametrize("backend", ["qpsolvers:proxqp", "qpsolvers:scs"])
def test_the_defaults_would_not_have_done(backend, overlap):
    problem = Problem(*overlap, 10, "rbf")
    solution = solve(problem, "soft_margin", backend, tol=1e-8, factory_defaults=True)
    assert (solution.status, solution.claim, solution.settings) == ("inaccurate", "optimal", {})


@pytest.mark.parametrize("backend", ["piqp", "qpsolvers:proxqp", "qpsolvers:scs"])
@pytest.mark.parametrize("formulation", ["kernel_dual", "hard_margin"])
def test_rays_are_passed_on(backend, formulation, overlap, recwarn):
    assert solve(Problem(*overlap, math.inf), formulation, backend).status == "infeasible"
    assert not recwarn.list


@pytest.mark.parametrize("backend", ["piqp", *WRAPPED, *ALSO_DIRECT])
def test_a_wrong_option_is_refused(backend, overlap):
    with pytest.raises(ValueError, match=r"refuses the options.*no_such"):
        solve(Problem(*overlap), backend=backend, options={"no_such": 1})


@pytest.mark.parametrize(
    ("backend", "options", "status"),
    [
        ("piqp", {"max_iter": 2}, "iteration_limit"),
        ("qpsolvers:proxqp", {"max_iter": 1}, "iteration_limit"),
        ("qpsolvers:scs", {"max_iters": 2}, "iteration_limit"),
        ("qpsolvers:highs", {"time_limit": 1e-9}, "time_limit"),
    ],
)
def test_limits_are_called_limits(backend, options, status, overlap):
    assert solve(Problem(*overlap, 100), backend=backend, options=options).status == status


def test_a_row_says_what_is_not_known(overlap, monkeypatch):
    monkeypatch.delitem(qpsolvers_dialects.DIALECTS, "scs")
    row = compare(Problem(*overlap), "kernel_dual", "qpsolvers:scs", repeats=1).iloc[0]
    assert "does not know this solver's tolerances" in row["message"]
    assert np.isnan(row["iterations"])
    with pytest.raises(ValueError, match=r"Did you mean 'daqp'.*pip install"):
        solve(Problem(*overlap), backend="qpsolvers:dapq")


def test_sparse_solvers_get_sparse_matrices_and_dense_ones_are_skipped():
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 600)
    problem = Problem(rng.normal(size=(600, 2)) + 3 * y[:, None], y)
    status = {
        name: solve(problem, "soft_margin", f"qpsolvers:{name}", memory_limit=10).status
        for name in ("piqp", "daqp")
    }
    assert status == {"piqp": "optimal", "daqp": "skipped"}


def test_loading_qpsolvers_leaves_cvxopt_alone():
    code = "import cvxopt.solvers as s, qpsvm.backends.qpsolvers_; assert s.options == {}"
    subprocess.run([sys.executable, "-c", code], check=True)
