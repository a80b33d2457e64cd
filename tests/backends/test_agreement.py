"""An adapter takes what its library takes, and reports the ending that it met."""

import math

import numpy as np
import osqp
import pytest
from scipy import sparse

from qpsvm import Problem, solve

ITERATION_LIMITS = {
    "cvxopt": "maxiters",
    "osqp": "max_iter",
    "clarabel": "max_iter",
    "sklearn": "max_iter",
    "cvxpy": "max_iter",
    "cvxpy:OSQP": "max_iter",
    "cvxpy:SCS": "max_iters",
    "cvxpy:CVXOPT": "max_iters",
    "cvxpy:HIGHS": "qp_iteration_limit",
}
TIME_LIMITS = {
    **dict.fromkeys(["osqp", "clarabel", "cvxpy", "cvxpy:OSQP", "cvxpy:HIGHS"], "time_limit"),
    "cvxpy:SCS": "time_limit_secs",
}


@pytest.mark.parametrize(("backend", "name"), ITERATION_LIMITS.items())
def test_every_iteration_limit_is_called_one(backend, name, overlap):
    """Just short of their tolerances, libraries say "almost solved" or "inaccurate"."""
    for problem in Problem(*overlap, C=100), Problem(*overlap, C=math.inf):
        if problem.hard_margin and backend == "sklearn":
            continue  # it runs to any limit
        unlimited = solve(problem, backend=backend, tol=1e-5).status
        for limit in [*range(1, 12), 25, 50, 100, 200, 400]:
            status = solve(problem, backend=backend, options={name: limit}, tol=1e-5).status
            assert status.verified or status in ("iteration_limit", unlimited), limit


@pytest.mark.parametrize(("backend", "name"), TIME_LIMITS.items())
def test_a_librarys_own_time_limit_is_called_one(backend, name, cancer):
    solution = solve(Problem(*cancer, C=1e4), backend=backend, options={name: 1e-6})
    assert solution.status == "time_limit"


def test_a_time_limit_of_zero_means_what_it_does_to_the_library(overlap):
    problem = Problem(*overlap)
    assert solve(problem, backend="cvxpy", options={"time_limit": 0}).status == "time_limit"
    endless = {"time_limit_secs": 0, "max_iters": 2}
    assert solve(problem, backend="cvxpy:SCS", options=endless).status == "iteration_limit"


def test_a_resumed_osqp_does_not_repeat_its_last_status(cancer):
    X, y = cancer
    solution = solve(Problem(X[:, :5], y, C=100), "soft_margin", "osqp", options={"max_iter": 3000})
    assert (solution.status, solution.iterations) == ("iteration_limit", 3000)


@pytest.mark.parametrize("backend", ["osqp", "cvxpy:OSQP"])
@pytest.mark.parametrize("name", ["polish", "polishing"])
def test_osqp_is_not_polished_against_the_users_word(backend, name, overlap, monkeypatch):
    polishing, original = set(), osqp.OSQP.solve
    solve(Problem(*overlap), backend=backend)

    def spy(self, **arguments):
        polishing.add(self.settings.polishing)
        return original(self, **arguments)

    monkeypatch.setattr(osqp.OSQP, "solve", spy)
    solution = solve(Problem(*overlap), backend=backend, options={name: False})
    assert (polishing, solution.settings["polishing"]) == ({False}, False)


@pytest.mark.parametrize(
    ("backend", "options", "used"),
    [
        ("cvxpy:SCS", {"eps": 0.1}, {"eps_abs": 0.1, "eps_rel": 0.1}),
        ("cvxpy:HIGHS", {"highs_options": {"qp_iteration_limit": 3}}, {"qp_iteration_limit": 3}),
    ],
)
def test_an_alias_prevails_and_is_recorded(backend, options, used, overlap):
    solution = solve(Problem(*overlap), backend=backend, options=options)
    assert solution.status in ("inaccurate", "iteration_limit")
    assert used.items() <= solution.settings.items()


@pytest.mark.parametrize(("backend", "name"), ITERATION_LIMITS.items())
def test_numpy_scalars_are_options(backend, name, overlap):
    others = {
        "cvxopt": {"reltol": np.float32(1e-8), "show_progress": np.False_},
        "sklearn": {"tol": np.float32(1e-8), "shrinking": np.False_},
        "cvxpy:CVXOPT": {"reltol": np.float32(1e-8)},
    }.get(backend) or {TIME_LIMITS[backend]: np.float32(60), "verbose": np.False_}
    solution = solve(Problem(*overlap), backend=backend, options={name: np.int64(2), **others})
    assert (solution.status, type(solution.settings[name])) == ("iteration_limit", int)


@pytest.mark.parametrize(
    ("backend", "options"),
    [("sklearn", {"max_iter": -1}), ("sklearn", {"max_iter": 10**12}), ("cvxopt", {"reltol": 0})],
)
def test_no_limit_is_a_value(backend, options, overlap):
    solution = solve(Problem(*overlap), backend=backend, options=options, tol=1e-5)
    assert solution.status == "optimal"


@pytest.mark.parametrize("backend", [*ITERATION_LIMITS, "osqp-plain", "cvxopt-plain"])
def test_wide_sparse_indices_reach_every_library(backend, overlap):
    X, y = overlap
    narrow = sparse.csr_array(X)
    columns, starts = narrow.indices.astype(np.int64), narrow.indptr.astype(np.int64)
    for kernel, stride in ("linear", 1), ("rbf", 2**32):
        wide = sparse.csr_array((narrow.data, columns * stride, starts), shape=(40, 3 * stride))
        optimum = solve(Problem(X, y, kernel=kernel, gamma=1)).objective
        for formulation in ["kernel_dual", "soft_margin"][: 1 if backend == "sklearn" else 2]:
            problem = Problem(wide, y, kernel=kernel, gamma=1)
            solution = solve(problem, formulation, backend, tol=1e-4)
            assert solution.status == "optimal", solution.message
            assert solution.objective == pytest.approx(optimum, rel=1e-4)
