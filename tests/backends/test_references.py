"""LIBLINEAR and oneDAL solve the very problem that they are given."""

import math
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import sparse

from qpsvm import Problem, compare, solve
from qpsvm.backends.liblinear_ import Liblinear
from qpsvm.backends.sklearn_ import Sklearn
from qpsvm.problems.answers import Request

needs_onedal = pytest.mark.skipif(not find_spec("sklearnex"), reason="oneDAL is not installed")
WEIGHTS = np.resize([1, 0, 2, 0.5, 3], 40)


def posed(overlap, family, **settings):
    X, y = overlap
    y = y if family.endswith("svc") else X[:, 0] + y
    return Problem(X, y, family=family, sample_weight=WEIGHTS, **settings)


def assert_agrees(problem, backend):
    solution = solve(problem, backend=backend)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(solve(problem, backend="cvxopt").objective, rel=2e-6)


@pytest.mark.parametrize("family", ["c_svc", "epsilon_svr"])
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("intercept", ["penalised", "none"])
def test_liblinear_agrees(overlap, family, squared, intercept):
    form = {"squared": squared, "intercept": intercept, "intercept_scaling": 2}
    assert_agrees(posed(overlap, family, C=0.3, **form), "liblinear")


def test_liblinear_keeps_the_columns_of_wide_data(overlap):
    X = sparse.hstack([sparse.csr_array((40, 500)), overlap[0]], format="csr")
    assert_agrees(Problem(X, overlap[1], intercept="none", sample_weight=WEIGHTS), "liblinear")


@needs_onedal
@pytest.mark.parametrize("family", ["c_svc", "nu_svc", "epsilon_svr", "nu_svr"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_onedal_agrees(overlap, family, kernel):
    assert_agrees(posed(overlap, family, kernel=kernel, nu=0.7), "onedal")


@needs_onedal
def test_onedal_with_empty_sparse_rows_or_no_support_vector(overlap):
    problem = Problem(sparse.eye(40, 30, format="csr"), overlap[1], kernel="rbf")
    assert_agrees(problem, "onedal")
    assert solve(problem, backend="onedal", memory_limit=1e-3).status == "skipped"
    assert solve(posed(overlap, "epsilon_svr", epsilon=50), backend="onedal").status == "optimal"


@pytest.mark.parametrize(
    ("backend", "settings", "reason"),
    [
        ("liblinear", {}, "no free intercept"),
        ("liblinear", {"intercept": "none", "kernel": "rbf"}, "linear kernel only"),
        ("liblinear", {"intercept": "none", "C": math.inf}, "finite C"),
        ("onedal", {"family": "one_class"}, "not one_class"),
        pytest.param("onedal", {"kernel": "laplacian"}, "no Gram matrix", marks=needs_onedal),
    ],
)
def test_what_a_library_lacks_is_skipped(overlap, backend, settings, reason):
    (row,) = compare(Problem(*overlap, **settings), backends=backend).itertuples()
    assert row.status == "skipped"
    assert reason in row.message


@pytest.mark.parametrize("backend", ["liblinear", pytest.param("onedal", marks=needs_onedal)])
def test_limits_are_kept_and_options_checked(cancer, backend):
    problem = Problem(*cancer, 100, intercept="none" if backend == "liblinear" else "free")
    stopped = solve(problem, backend=backend, options={"max_iter": 1})
    assert (stopped.status, stopped.claim, stopped.iterations) == (*["iteration_limit"] * 2, 1)
    assert solve(problem, backend=backend, time_limit=1e-4).status == "time_limit"
    with pytest.raises(ValueError, match="Did you mean 'tol'"):
        solve(problem, backend=backend, options={"tool": 1})


@pytest.mark.parametrize("given", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("adapter", "columns"), [(Sklearn, 20), (Liblinear, 2)])
def test_a_library_gets_the_storage_that_suits_it(adapter, columns, given):
    for width, as_sparse in (columns, True), (1, False):
        X = given(np.eye(width)[np.arange(40) % width] * np.arange(1, 41)[:, None])
        problem = Problem(X, np.arange(40) < 20, intercept="none")
        assert sparse.issparse(adapter(problem, Request()).X) == as_sparse
