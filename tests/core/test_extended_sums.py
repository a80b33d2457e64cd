"""Kernel sums in pairs of doubles, against ball arithmetic."""

import pickle

import numpy as np
import pytest
from flint import ctx
from scipy import sparse

from qpsvm import Problem, limit_threads
from qpsvm.kernels import data_gram
from qpsvm.kernels.extended import WIDTH
from qpsvm.numerics import double_doubles
from qpsvm.numerics.compiled import compiled
from qpsvm.numerics.lanes import load, store
from qpsvm.problems import sums
from qpsvm.proof.bounds import balls
from qpsvm.proof.kernels import kernel_times

U = 2.0**-53


@pytest.fixture(autouse=True)
def long_balls():
    with ctx.workprec(1400):
        yield


@compiled
def apply(is_tanh, parts):
    half = len(parts) // 2
    for first in range(0, half, WIDTH):
        x = load(parts, first), load(parts, half + first)
        high, low = double_doubles.tanh(x) if is_tanh else double_doubles.exp_minus(x)
        store(parts, first, high)
        store(parts, half + first, low)


def test_exp_and_tanh_are_within_their_stated_errors():
    rng = np.random.default_rng(0)
    turns = np.arange(320) * 0.17328679513998632  # where the power of two changes, and between
    t = np.r_[10 ** rng.uniform(-200, 200, 960), 10 ** rng.uniform(-3, 2.5, 960), turns]
    t = np.r_[t, rng.uniform(0, 3, 1920)]
    allowed = double_doubles.FUNCTION_ERROR * U
    for is_tanh, high in [(False, t), (True, t), (True, -t)]:
        parts = np.r_[high, high * rng.uniform(-U, U, len(t))]
        x = balls(parts).reshape(2, -1).sum(axis=0)
        apply(is_tanh, parts)
        exact = np.tanh(x) if is_tanh else np.exp(-x)
        errors = abs(balls(parts).reshape(2, -1).sum(axis=0) - exact)
        assert all(errors <= (abs(exact) if is_tanh else 1) * allowed)


def layouts():
    """70 rows, which are two full runs of lanes and a part, in each form that has its own path."""
    rng = np.random.default_rng(1)
    normal = rng.normal(size=(70, 60))
    thin = normal * (rng.random(normal.shape) < 0.1)
    groups = np.eye(7).repeat(10, axis=0)
    return {
        "narrow": normal[:, :3],
        "wide": normal / 4,
        "narrow and raw": normal[:, :3] + [1.7e9, 0, 1e4] + 1e8 * groups[:, :3],
        "wide and raw": normal / 4 + 300 * (np.arange(60) % 2),
        "sparse": sparse.csr_array(thin),
        "sparse with large columns": sparse.csr_array(
            np.hstack([thin / 3, groups * (1e9 + normal[:, :7])])
        ),
        "of every size": normal[:, :3] * 10.0 ** rng.integers(-170, 20, (70, 1)),
    }


def cancelling(problem):
    """Multipliers whose sums are small at the first rows, so that the last rounding hides less."""
    K = problem.gram.block()[:, :30] / problem.gram.magnitudes[:, None]
    return np.linalg.svd(K / np.abs(K).max(axis=0).clip(1e-300))[0][:, -1] / (
        problem.gram.magnitudes
    )


def check(problem, c, gram=None, delta=0.0):
    X = sparse.csr_array(problem.X)
    exact = kernel_times(problem.kernel, X, X, balls(c[:, None]), lambda _: None)[:, 0]
    values, errors = sums.kernel_sums(problem, c, True, gram)
    assert all(abs(balls(values) - exact - balls(c) * delta) <= errors)


def posed(X, **options):
    return Problem(X, np.arange(X.shape[0]) % 2, **{"assume_psd": True, **options})


@pytest.mark.parametrize("gamma", [2.0**-15, 0.3, 8])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "sigmoid"])
@pytest.mark.parametrize("layout", layouts())
def test_sums_are_within_a_far_smaller_allowance(layout, kernel, gamma):
    problem = posed(layouts()[layout], kernel=kernel, gamma=gamma, coef0=0.1 * (gamma > 1))
    check(problem, c := cancelling(problem))
    plain, extended = (sums.kernel_errors(problem.gram, c, each) for each in (False, True))
    assert layout == "of every size" or all(extended < plain / 1e5)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("beside_dense", [False, True])
def test_sparse_distances_that_cancel_are_made_again(kernel, beside_dense, monkeypatch):
    X = layouts()["sparse with large columns"]
    if beside_dense:  # no entry of the sparse part is large, but their sum is
        block = np.kron(np.eye(7), np.ones((10, 40))) * (900 if kernel == "laplacian" else 30)
        X = sparse.hstack([X, block * (1 + np.random.default_rng(2).random(block.shape) / 1e5)])
    else:
        monkeypatch.setattr(data_gram, "SPLIT_CELLS", 0)
        X = sparse.block_diag([X[:10, :], *[X[10:12, -7:]] * 60], "csr")[:, ::-1]
    problem = posed(sparse.csr_array(X), kernel=kernel, gamma=1)
    assert problem.gram.norms.max() > 4000
    assert bool(problem.gram.points.dense.size) == beside_dense
    check(problem, cancelling(problem))


@pytest.mark.parametrize("size", [1e-70, 1e70])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "sigmoid"])
def test_data_in_extreme_units(kernel, size):
    gamma = 1 / size if kernel == "laplacian" else 1 / size**2
    problem = posed(layouts()["narrow"] * size, kernel=kernel, gamma=gamma, degree=20)
    assert sums.can_extend(problem)
    check(problem, cancelling(problem))


def test_distances_that_overflow_give_zero():
    problem = posed(layouts()["narrow"].repeat(2, axis=0) * 1e149, kernel="rbf", gamma=1e140)
    values = sums.kernel_sums(problem, np.ones(140), True).values
    assert values.tolist() == [2] * 140


def test_a_gamma_too_extreme_falls_back_to_doubles():
    problem = posed(layouts()["narrow"] * 1e-150, kernel="rbf", gamma=1e300)
    assert not sums.can_extend(problem)
    check(problem, cancelling(problem))


def test_stored_kept_and_shifted_matrices():
    X = layouts()["narrow"]
    for problem in (posed(X @ X.T, kernel="precomputed"), posed(X, kernel="rbf").with_gram_kept()):
        check(problem, c := cancelling(problem))
        assert all(sums.kernel_errors(problem.gram, c, True) < 1e-4 * U * np.abs(c).sum())
    shifted = posed(X, kernel="sigmoid", gamma=1e-6, assume_psd=False)
    assert shifted.delta
    check(shifted, cancelling(shifted), shifted.given_gram)
    check(shifted, cancelling(shifted), shifted.gram, shifted.delta)


@pytest.mark.parametrize("lopsided", [False, True])
def test_a_repaired_matrix_counts_as_its_exact_formula(lopsided):
    X = layouts()["narrow"]
    K = X @ X.T * (1 + 1e-11 * np.random.default_rng(4).random((70, 70)))
    K = K if lopsided else np.maximum(K, K.T)
    problem = pickle.loads(pickle.dumps(posed(K, kernel="precomputed", assume_psd=False)))
    assert problem.delta
    exact = (balls(K) + balls(K.T)) / 2 + balls(np.eye(70) * problem.delta)
    values, errors = sums.kernel_sums(problem, c := cancelling(problem), True)
    assert all(abs(balls(values) - exact @ balls(c)) <= errors)


@pytest.mark.parametrize("extended", [False, True])
def test_chosen_rows_threads_and_pieces_change_nothing(extended, monkeypatch):
    rng = np.random.default_rng(3)
    problem = posed(rng.integers(0, 12, (1500, 3)) / 7, kernel="rbf")  # many rows are equal
    c, chosen = rng.normal(size=1500), rng.permutation(1500)
    with limit_threads(1):
        whole = np.array(sums.kernel_sums(problem, c, extended))
    monkeypatch.setattr(sums.costs, "BETWEEN_LOOKS", 1)
    for rows in (chosen[:0], chosen[:40], chosen[:1200]):
        with limit_threads(3):
            part = sums.kernel_sums(problem, c, extended, rows=rows, deadline=1e300)
        assert np.array_equal(part, whole[:, rows])
