import math

import numpy as np
import pytest
from campaign import random_problem
from exact import exact_optimum
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from qpsvm import Problem, solve, verify

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
numbers = st.floats(-1e12, 1e12)


@quick
@given(st.integers(0, 10**6), arrays(float, 12, elements=numbers), numbers, st.floats(0, 1))
def test_the_bounds_enclose_the_exact_optimum_for_any_numbers(seed, noise, b, share):
    problem = random_problem(seed)
    optimum, near = exact_optimum(problem), np.nan_to_num(solve(problem).alpha)
    noise = noise[: problem.n]
    for alpha, intercept in ((noise, b), (near * (1 + noise * 1e-28), None), (near * share, b)):
        certificate = verify(problem, alpha, intercept)
        assert certificate.dual <= optimum <= certificate.primal
        assert optimum == math.inf or not certificate.infeasible


@st.composite
def cases(draw, kernels=("linear", "poly", "rbf", "laplacian")):
    """Data on a grid of eighths, so that shifting it is exact."""
    n, d = draw(st.integers(2, 25)), draw(st.sampled_from([1, 2, 5, 40]))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    X = rng.integers(-16, 17, (n, d)) / 8 * (rng.random((n, d)) < draw(st.sampled_from([0.2, 1])))
    y = np.append([0, 1], rng.integers(2, size=n - 2))
    C = 10.0 ** draw(st.integers(-4, 3))
    return X, y, {"C": C, "kernel": draw(st.sampled_from(kernels)), "gamma": 0.25, "coef0": 1}


def optimum(X, y, **options):
    solution = solve(Problem(X, y, **options))
    assert solution.status == "optimal"
    return solution.objective


def same(first, second):
    return first == pytest.approx(second, rel=2e-6, abs=0)


@quick
@given(cases())
def test_the_optimum_ignores_row_order_swapped_labels_and_sparsity(case):
    X, y, options = case
    expected, order = optimum(X, y, **options), np.random.default_rng(0).permutation(len(y))
    assert same(expected, optimum(X[order], y[order], **options))
    assert same(expected, optimum(X, 1 - y, **options))
    assert same(expected, optimum(sparse.csr_array(X), y, **options))


@quick
@given(cases(("linear", "rbf", "laplacian")), st.integers(-(10**8), 10**8), st.booleans())
def test_the_optimum_ignores_a_shift(case, shift, as_sparse):
    X, y, options = case
    moved = X + shift * (np.arange(X.shape[1]) == 0)
    moved = sparse.csr_array(moved) if as_sparse else moved
    assert same(optimum(X, y, **options), optimum(moved, y, **options))


@quick
@given(cases(), arrays(int, 23, elements=st.integers(0, 3)))
def test_whole_weights_are_repeated_rows(case, counts):
    X, y, options = case
    counts, options = np.append([1, 2], counts)[: len(y)], options | {"gamma": "scale"}
    repeated = optimum(np.repeat(X, counts, axis=0), np.repeat(y, counts), **options)
    assert same(repeated, optimum(X, y, sample_weight=counts, **options))
