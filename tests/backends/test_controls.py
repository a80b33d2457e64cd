"""Options, limits, warm starts and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from qpsvm import Problem, solve

LIBRARIES = ["cvxopt", "osqp", "clarabel", "cvxpy", "sklearn"]


@pytest.mark.parametrize(
    "backend", [*LIBRARIES, "cvxpy:OSQP", "cvxpy:SCS", "cvxpy:CVXOPT", "smo-platt"]
)
def test_a_misspelt_option_is_refused(backend, overlap):
    with pytest.raises(ValueError, match="max_itter"):
        solve(Problem(*overlap), backend=backend, options={"max_itter": 5})


@pytest.mark.parametrize(
    ("backend", "name"),
    [("cvxopt", "maxiters"), *((name, "max_iter") for name in [*LIBRARIES[1:], "smo-simple"])],
)
def test_an_iteration_limit_is_kept_and_recorded(backend, name, overlap):
    solution = solve(Problem(*overlap), backend=backend, options={name: 2})
    assert (solution.status, solution.settings[name]) == ("iteration_limit", 2)
    assert 1e-6 < solution.certificate.relative_gap < np.inf
    with pytest.raises(ValueError, match=name):
        solve(Problem(*overlap), backend=backend, options={name: "many"})


def test_factory_defaults_show_what_solved_is_worth(cancer):
    problem = Problem(*cancer, C=100)
    loose = solve(problem, "soft_margin", "osqp", factory_defaults=True)
    assert (loose.solver_status, loose.status, loose.settings) == ("solved", "inaccurate", {})
    assert solve(problem, "soft_margin", "osqp").status == "optimal"


@pytest.mark.parametrize("backend", [*LIBRARIES, "cvxopt-plain", "smo-simple"])
def test_a_time_limit_returns_true_bounds(backend, cancer):
    solution = solve(Problem(*cancer, C=1e4), backend=backend, time_limit=1e-4)
    optimum = solve(Problem(*cancer, C=1e4), backend="cvxopt").objective
    assert solution.status == "time_limit"
    assert solution.certificate.dual < optimum < solution.certificate.primal


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("formulation", "backend"),
    [
        *((form, name) for form in ("soft_margin", "kernel_dual") for name in ("cvxopt", "osqp")),
        ("kernel_dual", "smo-platt"),
    ],
)
def test_a_warm_start_saves_iterations(formulation, backend, kernel, overlap):
    problem = Problem(*overlap, kernel=kernel)
    cold = solve(problem, formulation, backend)
    warm = solve(problem, formulation, backend, warm_start=cold)
    assert warm.status == "optimal"
    assert warm.iterations < cold.iterations


@pytest.mark.parametrize("backend", LIBRARIES[:-1])
def test_a_huge_gram_matrix_is_skipped_with_advice(backend):
    n = 100_000
    solution = solve(Problem(np.arange(n)[:, None], np.arange(n) % 2, 1, "rbf"), backend=backend)
    assert solution.status == "skipped"
    assert all(part in solution.message for part in ("100,000 x 100,000", "smo", "memory_limit"))


def test_the_linear_dual_needs_no_gram_matrix(cancer):
    problem = Problem(*cancer)
    assert solve(problem, backend="cvxopt", memory_limit=4).status == "optimal"
    assert solve(problem, backend="cvxopt-plain", memory_limit=4).status == "skipped"


@pytest.mark.skipif(sys.platform == "win32", reason="sends itself SIGINT")
@pytest.mark.parametrize("backend", [*LIBRARIES, "cvxpy:OSQP", "smo-simple"])
def test_ctrl_c_is_not_swallowed(backend, cancer, overlap, capfd):
    solve(Problem(*overlap), backend=backend)  # so that the signal lands in the solver
    problem = Problem(*cancer, 1e4, "rbf", gamma=1e-3)
    timer = threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT))

    def keep_solving():
        timer.start()
        for _ in range(30):
            solve(problem, backend=backend, tol=1e-14, time_limit=0.5)

    with pytest.raises(KeyboardInterrupt):
        keep_solving()
    assert capfd.readouterr().out == ""


def test_a_log_goes_to_stderr(overlap, capfd):
    solve(Problem(*overlap), backend="cvxopt", options={"show_progress": True})
    solve(Problem(*overlap), backend="osqp", options={"verbose": True})
    solve(Problem(*overlap), backend="clarabel", options={"verbose": True})
    printed = capfd.readouterr()
    assert printed.out == ""
    assert all(word in printed.err for word in ("pcost", "OSQP", "Clarabel"))


@pytest.mark.parametrize("backend", ["smo-simple", "smo-platt"])
def test_the_textbook_variants_are_seeded(backend, overlap):
    first, again, other = (
        solve(Problem(*overlap), backend=backend, options={"seed": seed}) for seed in (1, 1, 2)
    )
    assert first.alpha.tolist() == again.alpha.tolist() != other.alpha.tolist()


def test_listing_backends_imports_no_solver():
    code = (
        "import sys, qpsvm; table = qpsvm.list_backends(); "
        "print(table.installed[table.install == ''].all(), "
        "{'cvxopt', 'osqp', 'clarabel', 'cvxpy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True set()"
