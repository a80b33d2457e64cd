"""What makes a comparison fair: threads, warming up, repeats, limits and claims."""

import math
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import qpsvm
from qpsvm import Answer, Problem, compare, format_comparison, solve, verdict
from qpsvm.backends import cvxopt_, cvxpy_
from qpsvm.numerics.threads import thread_count
from qpsvm.runs.compare import solutions
from qpsvm.solvers.smo import stages

FOUR = Problem([[3, 3], [4, 3], [1, 1], [0, 1]], [1, 1, -1, -1])
RIGHT = Answer(np.array([0.25, 0, 0.25, 0]), -2.0)  # Li Hang's example, and one more row


def taking(*seconds, answers=()):
    """A solver that sleeps for each time in turn, but not on the problem that warms it up."""
    pauses, answers = iter(seconds), iter(answers)

    def solver(problem, request):
        if problem.n == FOUR.n:
            time.sleep(next(pauses, 0))
            yield next(answers, RIGHT)

    return solver


def pools():
    """SCS may bring a BLAS that was built without threads."""
    threaded = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
    return {pool["num_threads"] for pool in threaded}


@pytest.mark.parametrize(("given", "threads"), [({}, 1), ({"threads": 2}, 2)])
def test_every_row_gets_the_same_threads(register, monkeypatch, given, threads):
    seen = {}

    def mine(problem, request):
        seen["mine"] = pools() | {thread_count(), request.threads}
        yield RIGHT

    def spy(self, settings, run=cvxopt_.Cvxopt.run):
        seen["cvxopt"] = pools() | {thread_count()}
        return run(self, settings)

    register("mine", mine)
    monkeypatch.setattr(cvxopt_.Cvxopt, "run", spy)
    solve(FOUR, backend="cvxopt")
    before = pools()
    table = compare(FOUR, "kernel_dual", ["mine", "cvxopt", "smo"], repeats=1, **given)
    assert seen == {"mine": {threads}, "cvxopt": {threads}}
    assert set(table["threads"]) == {threads}
    assert pools() == before


def test_processor_time_is_work_and_not_waiting(register):
    def busy(problem, request):
        until = time.process_time() + 0.05
        while time.process_time() < until:
            pass
        yield RIGHT

    register("busy", busy)
    register("idle", taking(0.2, 0.2, 0.2))
    working, waiting = compare(FOUR, backends=["busy", "idle"], repeats=3).itertuples()
    assert working.cpu_seconds >= 0.049
    assert waiting.cpu_seconds < 0.05 < 0.2 <= waiting.seconds


def test_a_registered_backend_is_warmed_up(register):
    imported = []

    def lazy(problem, request):
        time.sleep(0 if imported else 0.3)
        imported.append(True)
        yield RIGHT

    register("lazy", lazy)
    assert compare(FOUR, backends="lazy", repeats=1)["seconds"][0] < 0.15


def test_a_built_in_solver_is_warmed_up_on_the_paths_that_it_takes(monkeypatch, cancer):
    run, calls = stages.Search.run, []

    def cold_at_first(search):
        time.sleep(0 if calls else 0.3)
        calls.append(True)
        return run(search)

    monkeypatch.setattr(stages.Search, "run", cold_at_first)
    monkeypatch.setattr(stages, "solve_whole", None)  # the way of a tiny problem
    row = compare(Problem(*cancer, kernel="rbf"), backends="smo", repeats=1).iloc[0]
    assert (row["status"], len(calls)) == ("optimal", 2)
    assert row["seconds"] < 0.15


@pytest.mark.parametrize(("pauses", "median"), [((0.3, 0, 0.1), 0.1), ((0.3, 0, 0.2, 0), 0.1)])
def test_the_time_is_the_median_and_the_spread_the_range(register, pauses, median):
    register("uneven", taking(*pauses))
    row = compare(FOUR, backends="uneven", repeats=len(pauses)).iloc[0]
    assert row["repeats"] == len(pauses)
    assert (row["seconds"], row["spread"]) == pytest.approx((median, 0.3), abs=0.04)
    assert row["seconds"] == row["build_seconds"] + row["solve_seconds"]


def test_only_quick_rows_are_repeated_by_default(register):
    for name, pause in {"quick": 0, "middling": 0.11, "slow": 1.0}.items():
        register(name, taking(pause))
    table = compare(FOUR, backends=["quick", "middling", "slow", "liblinear"])
    assert table["repeats"].tolist() == [5, 3, 1, 0]
    assert table["spread"].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("name", ["repeats", "threads"])
@pytest.mark.parametrize("value", [0, 1.5, "3"])
def test_a_bad_count_is_refused(name, value):
    with pytest.raises(ValueError, match=f"{name} must be a whole number"):
        compare(FOUR, backends="smo", **{name: value})


def test_a_row_is_verified_only_if_every_repeat_is(register):
    register("lucky", taking(answers=[RIGHT, Answer(np.zeros(4)), RIGHT]))
    row = compare(FOUR, backends="lucky", repeats=3).iloc[0]
    assert row["status"] == "inaccurate"
    assert row["message"].startswith("1 of 3 runs fell short.")


@pytest.mark.parametrize(
    ("seconds", "spreads", "ending"),
    [
        ([1, 2, 9], [0.9, 0.9, 0.9], "Fastest verified: a on f, 1 s."),
        ([1, 2, 9], [1.1, 0.1, 0.1], "Too close to call: a, b on f, from 1 s."),
        ([1, 2, 3], [0.1, 0.1, 2.5], "Too close to call: a, c on f, from 1 s."),
        ([10, 11, 20], [math.nan] * 3, "Too close to call: a, b on f, from 10 s."),
        ([20, 10, 30], [math.nan] * 3, "Fastest verified: b on f, 10 s."),
    ],
)
def test_the_fastest_must_lead_by_more_than_the_spread(seconds, spreads, ending):
    table = pd.DataFrame({"backend": [*"abc"], "seconds": seconds, "spread": spreads})
    found = verdict(table.assign(formulation="f", status="optimal", primal=1.0, dual=1.0))
    assert found.ok
    assert found.text.endswith(ending)


def test_a_late_answer_keeps_its_bounds_but_is_not_verified_in_time(register):
    register("late", taking(0.1))
    table = compare(FOUR, backends="late", time_limit=0.05)
    assert (table["status"][0], table["primal"][0]) == ("time_limit", pytest.approx(0.25))
    assert table["message"][0].startswith("Too late")
    assert verdict(table).text.endswith("No row is verified in time.")


@pytest.mark.parametrize("backend", ["auto", "smo", "newton", "coordinate", "smo-platt"])
def test_factory_defaults_bind_the_built_in_solvers(backend):
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 200 if backend == "smo-platt" else 900)
    problem = Problem(rng.normal(size=(len(y), 5)) + 0.5 * y[:, None], y, C=0.1)
    loose, tight = (
        solve(problem, backend=backend, tol=tol, factory_defaults=True) for tol in (0.1, 1e-17)
    )
    assert loose.iterations == tight.iterations
    assert loose.alpha == pytest.approx(tight.alpha, abs=1e-12)
    assert (loose.status, tight.status, tight.claim) == ("optimal", "inaccurate", "optimal")


def test_factory_defaults_never_resume_a_registered_solver(register):
    register("second-try", lambda *_: iter([Answer(np.zeros(4)), RIGHT]))
    assert solve(FOUR, backend="second-try").status == "optimal"
    assert solve(FOUR, backend="second-try", factory_defaults=True).status == "inaccurate"


@pytest.mark.parametrize("formulations", [None, "soft_margin"])
def test_auto_is_one_row_of_the_dual(formulations):
    assert compare(FOUR, formulations, "auto")["formulation"].tolist() == ["kernel_dual"]


def test_rows_that_use_the_structure_are_marked(overlap):
    backends = ["cvxopt", "osqp", "clarabel", "cvxpy", "cvxopt-plain", "osqp-plain", "smo"]
    table = compare(Problem(*overlap), "kernel_dual", backends, repeats=1)
    assert table["structure"].tolist() == ["KKT solver", *["low rank"] * 3, "", "", ""]
    for format in ("table", "csv", "json", "markdown", "latex"):
        assert format_comparison(table, format).count("low rank") == 3
    assert " cvxopt* " in format_comparison(table)
    table = compare(Problem(*overlap, kernel="rbf"), "kernel_dual", backends[:4], repeats=1)
    assert table["structure"].tolist() == ["KKT solver", "", "", ""]


@pytest.mark.parametrize(
    ("claim", "claimed"), [(None, False), ("optimal", True), ("failed", False)]
)
@pytest.mark.parametrize("answer", [RIGHT, Answer(np.zeros(4))])
def test_only_a_claim_is_a_claim(register, answer, claim, claimed):
    register("mine", lambda *_: iter([replace(answer, claim=claim) if claim else answer]))
    row = compare(FOUR, backends="mine", repeats=1).iloc[0]
    assert (row["claimed"], row["solver_status"]) == (claimed, "")
    assert (row["status"] == "optimal") == (answer is RIGHT)


def test_a_solver_that_ends_at_its_limit_has_not_claimed_success(register):
    rough = Answer(RIGHT.alpha * 0.99, claim="optimal", solver_status="solved")
    stopped = Answer(np.zeros(4), claim="iteration_limit", solver_status="max_iter")
    register("mine", lambda *_: iter([rough, stopped]))
    row = compare(FOUR, backends="mine", repeats=1).iloc[0]
    assert row[["status", "solver_status", "claimed"]].tolist() == [
        *("iteration_limit", "max_iter", False)
    ]


@pytest.mark.parametrize("solver", ["HIGHS", "PROXQP", "GUROBI", "DAQP", "QPALM", "ECOS", "QOCO"])
def test_cvxpys_solvers_are_tightened(solver, cancer):
    if solver not in cvxpy_.cp.installed_solvers():
        pytest.skip("not installed")
    problem = Problem(cancer[0][::8], cancer[1][::8], C=0.01 if solver == "ECOS" else 100)
    untuned, tightened = (
        solve(problem, backend=f"cvxpy:{solver}", tol=1e-8, factory_defaults=defaults)
        for defaults in (True, False)
    )
    assert (untuned.status, tightened.status, tightened.note) == ("inaccurate", "optimal", "")


def test_a_row_says_when_its_tolerances_are_unknown(monkeypatch, overlap):
    monkeypatch.delitem(cvxpy_.DIALECTS, "CLARABEL")
    for tol in (1e-3, 1e-15):
        table = compare(Problem(*overlap), "kernel_dual", "cvxpy", tol, repeats=1)
        assert "does not know this solver's tolerances" in table["message"][0]
        assert "cvxpy on kernel_dual:" in format_comparison(table)


def test_rows_come_quickest_first_and_the_table_keeps_the_order_given():
    backends = ["cvxpy", "osqp", "sklearn", "smo"]
    assert [row.backend for row in solutions(FOUR, "kernel_dual", backends)] == backends[::-1]
    assert compare(FOUR, "kernel_dual", backends, repeats=1)["backend"].tolist() == backends


def test_a_missing_backend_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "qpsvm.backends.onedal_", None)
    command = 'pip install ".[onedal]"'
    assert qpsvm.list_backends().set_index("name")["install"]["onedal"] == command
    row = compare(FOUR, backends="onedal").iloc[0]
    assert (row["status"], row["repeats"]) == ("skipped", 0)
    assert row["message"].endswith(command)
