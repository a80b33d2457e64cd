"""The built-in solvers at sizes that reach all their parts, against scikit-learn's LIBSVM."""

import math
import multiprocessing
import os
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from threadpoolctl import threadpool_info

import qpsvm
from qpsvm import Problem, solve
from qpsvm.problems import answers
from qpsvm.solvers.smo import smo_phase
from qpsvm.solvers.smo.block_pivots import BlockPivots
from qpsvm.solvers.smo.kernel_rows import KernelRows, cache_memory


def libsvm_dual(X, y, **options):
    """LIBSVM's dual objective, worked out here without the package."""
    model = SVC(tol=1e-5, **options).fit(X, y)
    c = model.dual_coef_[0]
    scores = model.decision_function(X[model.support_]) - model.intercept_
    return np.abs(c).sum() - c @ scores / 2


@pytest.mark.parametrize(
    ("n", "d", "filled", "options"),
    [
        (900, 4, 1, {"kernel": "rbf"}),
        (5000, 4, 1, {"kernel": "rbf"}),
        (2500, 5, 1, {"kernel": "rbf", "gamma": 1, "C": 100}),  # many free rows
        (2000, 150, 1, {"kernel": "rbf", "C": 10}),  # costly kernel values
        (3500, 60, 0.05, {"kernel": "rbf"}),  # sparse, with equal rows
        (2000, 6, 1, {"kernel": "poly", "coef0": 1}),
    ],
)
@pytest.mark.parametrize("cache_size", [1024, 1])
def test_smo_agrees_with_libsvm(overlap, n, d, filled, options, cache_size):
    X, y = overlap(n, d, filled=filled)
    solution = solve(Problem(X, y, **options), backend="smo", options={"cache_size": cache_size})
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(libsvm_dual(X, y, **options), rel=3e-6)
    assert_allclose(y * solution.decision_function(X), solution.certificate.margins, atol=1e-8)


@pytest.mark.parametrize("backend", ["auto", "smo", "newton", "coordinate"])
@pytest.mark.parametrize(("n", "d", "filled"), [(2000, 5, 1), (1500, 500, 0.02)])
def test_linear_solvers_agree_with_libsvm(overlap, backend, n, d, filled):
    X, y = overlap(n, d, filled=filled)
    solution = solve(Problem(sparse.csr_array(X) if filled < 1 else X, y, C=0.1), backend=backend)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(libsvm_dual(X, y, kernel="linear", C=0.1), rel=3e-6)


@pytest.mark.parametrize("backend", ["smo", "newton", "coordinate"])
def test_an_intercept_that_is_not_unique_is_the_middle_one(backend):
    # All four multipliers are at C, so w = 0.06, and b may lie from -1 to 0.76.
    solution = solve(Problem([[0], [1], [3], [4]], [0, 0, 1, 1], C=0.01), backend=backend)
    assert solution.b == pytest.approx(-0.12)


def test_a_large_C_is_reached(overlap):
    X, y = overlap(1500, 2)
    features = np.column_stack([X**2, math.sqrt(2) * X[:, 0] * X[:, 1], math.sqrt(2) * X])
    solution = solve(Problem(X, y, C=1e4, kernel="poly", degree=2, gamma=1, coef0=1))
    assert solution.status == "optimal"
    explicit = solve(Problem(features, y, C=1e4), "soft_margin", "clarabel")
    assert solution.objective == pytest.approx(explicit.objective, rel=2e-6)


def test_block_pivots_solve_the_box_problem(overlap):
    X, y = overlap(200, 8)
    K, lower, upper = rbf_kernel(X), np.minimum(y, 0.0), np.maximum(y, 0.0)
    best = solve(Problem(K, y, kernel="precomputed"), backend="clarabel", tol=1e-10)
    start = 2 * solve(Problem(K, y, C=0.5, kernel="precomputed")).alpha * y
    pivots = BlockPivots(np.float64)
    pivots.append(K[:150, :150].copy())
    pivots.append(K[150:].copy())
    assert_allclose(pivots.improve(y - K @ start, start, lower, upper), best.alpha * y, atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_warm_start_saves_steps_and_changes_no_answer(overlap, kernel):
    problem = Problem(*overlap(2000), kernel=kernel, C=1.2)
    cold, warm = solve(problem), solve(problem, warm_start=solve(problem.with_C(1)))
    assert warm.objective == pytest.approx(cold.objective, rel=1e-6)
    assert solve(problem, warm_start=cold).iterations <= cold.iterations / 3
    with pytest.raises(ValueError, match="same 60 rows"):
        solve(Problem(*overlap()), warm_start=cold)


@pytest.mark.parametrize(
    ("backend", "kernel"), [("smo", "rbf"), ("newton", "linear"), ("coordinate", "linear")]
)
def test_a_time_limit_leaves_true_bounds_and_a_start(overlap, monkeypatch, backend, kernel):
    problem = Problem(*overlap(4000), kernel=kernel)
    looks = iter(range(10**9))
    with monkeypatch.context() as patch:
        patch.setattr(answers.Request, "out_of_time", property(lambda _: next(looks) > 0))
        stopped = solve(problem, backend=backend)
    resumed = solve(problem, backend=backend, warm_start=stopped)
    assert (stopped.status, resumed.status) == ("time_limit", "optimal")
    assert stopped.certificate.dual < resumed.objective < stopped.certificate.primal


def test_a_tolerance_beyond_doubles_ends_as_inaccurate(overlap):
    for n, kernel in ((60, "rbf"), (800, "rbf"), (800, "linear")):
        solution = solve(Problem(*overlap(n), kernel=kernel), tol=1e-18)
        assert solution.status == "inaccurate"
        assert solution.certificate.relative_gap < 1e-9


def test_ctrl_c_gets_through(overlap):
    def interrupt(_):
        signal.raise_signal(signal.SIGINT)

    with answers.watch_gap(interrupt), pytest.raises(KeyboardInterrupt):
        solve(Problem(*overlap(3000), kernel="rbf"))


def test_memory_is_the_cache_and_little_more(overlap):
    problem = Problem(*overlap(8000), kernel="rbf")  # its Gram matrix would take 512 MB
    solve(problem)
    tracemalloc.start()
    status = solve(problem, options={"cache_size": 8}).status
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert status == "optimal"
    assert peak < 20e6


def blas_threads():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


def test_threads_change_neither_the_answer_nor_blas(overlap):
    problem = Problem(*overlap(2000, 100), kernel="rbf")
    with qpsvm.limit_threads(1):
        alone = solve(problem)
    before = blas_threads()
    with ThreadPoolExecutor(3) as pool:
        objectives = [solution.objective for solution in pool.map(solve, [problem] * 3)]
    assert objectives == pytest.approx([alone.objective] * 3, rel=1e-6)
    assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_solve(overlap):
    problem = Problem(*overlap(3000), kernel="rbf")
    here = solve(problem)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(solve, [problem]).get(timeout=120)
    assert there.objective == pytest.approx(here.objective, rel=1e-6)


def test_smo_does_not_crawl_on_an_uncentred_gram_matrix():
    data = qpsvm.bundled("breast_cancer")
    solution = solve(Problem(data.X @ data.X.T, data.y, kernel="precomputed"))
    assert solution.objective == pytest.approx(solve(Problem(data.X, data.y)).objective, rel=2e-6)
    assert solution.iterations < 500_000


@pytest.mark.parametrize("size", [50, 5e4])
def test_a_dominant_column_does_not_stall_coordinate_descent(overlap, size):
    X, y = overlap(1500, 1000, filled=0.02)
    X[:, :2] = size * np.random.default_rng(1).uniform(0.5, 1.5, (1500, 2))
    problem = Problem(sparse.csr_array(X), y, C=0.05)
    solution = solve(problem, backend="coordinate")
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(solve(problem, backend="newton").objective, rel=2e-6)


def test_a_gram_matrix_kept_for_one_solve_is_let_go(overlap):
    X, y = overlap(1100, 400)
    problem = Problem(X, y, kernel="rbf", gamma=0.01, C=10)
    made_on_demand = problem.gram
    solution = solve(problem)
    assert problem.gram is made_on_demand
    assert qpsvm.verify(problem, solution.alpha, solution.b).optimal
    assert_allclose(
        problem.gram.store(np.empty((1100, 1100))), rbf_kernel(X, gamma=0.01), atol=1e-13
    )


@pytest.mark.parametrize("d", [4, 200])
@pytest.mark.parametrize("cache_bytes", [1e5, 1e9])
def test_cached_rows_stay_right_as_the_active_set_changes(overlap, d, cache_bytes):
    X, y = overlap(900, d)
    gram, K = Problem(X, y, kernel="rbf", gamma=1 / d).gram, rbf_kernel(X)
    rng = np.random.default_rng(0)
    kernel = KernelRows(gram, np.arange(400), cache_memory(gram, 900, cache_bytes))
    for share, newcomers in [(1, 10), (0.5, 0), (1, 300), (0.7, 5), (0.3, 100), (1, 0)]:
        for _ in range(3):
            chosen, weights = rng.choice(len(kernel.rows), 60, replace=False), rng.normal(size=60)
            expected = K[np.ix_(kernel.rows[chosen], kernel.rows)]
            assert_allclose(kernel.block(chosen, chosen), expected[:, chosen], atol=1e-12)
            assert_allclose(kernel.sums(weights, chosen), weights @ expected, atol=1e-12)
        kept = np.flatnonzero(rng.random(len(kernel.rows)) < share)
        others = np.setdiff1d(np.arange(900), kernel.rows)[:newcomers]
        kernel = kernel.changed(kept, others, rng.random(len(kept)) < 0.8)


def test_costly_rows_too_many_to_make_in_full(overlap, monkeypatch):
    X, y = overlap(3500, 150)
    problem = Problem(X + y[:, None] / 10, y, kernel="rbf", C=10)
    expected = solve(problem)
    monkeypatch.setattr(smo_phase, "FULL_ROWS", 0)
    solution = solve(problem)
    assert solution.status == "optimal"
    assert solution.iterations < 3 * expected.iterations
