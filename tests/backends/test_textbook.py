"""The textbook SMOs' log, tolerance and rows of the Gram matrix."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qpsvm import Problem, solve

both = pytest.mark.parametrize("backend", ["smo-simple", "smo-platt"])


def logged(problem, backend, **options):
    steps = []
    return solve(problem, backend=backend, options={"log": steps.append, **options}), steps


@pytest.mark.parametrize(
    ("C", "expected"),
    [
        # E = -y and eta = 18 + 2 - 12, so alpha_2 = -(-1 - 1) / 8. Then b = 1 - (3/2 + 3/2).
        (1, (0, 2, -1, 1, 8, 0, 1, 0.25, 0.25, 0.25, -2)),
        # Clipped, w = (0.2, 0.2). The two rows ask for b = 1 - 1.2 and b = -1 - 0.4.
        (0.1, (0, 2, -1, 1, 8, 0, 0.1, 0.1, 0.1, 0.1, -0.8)),
    ],
)
def test_the_first_step_by_hand(C, expected):
    solution, steps = logged(Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C), "smo-platt")
    assert_allclose(steps[0], expected)
    assert_allclose(solution.alpha, [expected[8], 0, expected[9]])


@both
@pytest.mark.parametrize("origin", [0, 10_000])
def test_every_step_follows_platts_formulas_in_exact_arithmetic(backend, origin):
    rng = np.random.default_rng(1)
    X, y = rng.integers(-9, 10, (14, 3)) + origin, np.resize([1, -1], 14).tolist()
    C = [0, *rng.integers(1, 4, 13).tolist()]
    solution, steps = logged(Problem(X, y, sample_weight=C), backend, max_iter=40)
    assert len(steps) == solution.iterations > 20
    K, alpha, b = (X @ X.T).tolist(), [Fraction(0)] * 14, Fraction(0)
    for step in steps:
        i, j = step.i, step.j
        g = {k: sum(a * s * v for a, s, v in zip(alpha, y, K[k], strict=True)) for k in (i, j)}
        E_i, E_j = g[i] + b - y[i], g[j] + b - y[j]
        eta, s = K[i][i] + K[j][j] - 2 * K[i][j], y[i] * y[j]
        ends = sorted(alpha[j] + s * (alpha[i] - end) for end in (0, C[i]))
        L, H = max(0, ends[0]), min(C[j], ends[1])
        change = min(max(alpha[j] + y[j] * (E_i - E_j) / eta, L), H) - alpha[j]
        alpha[i], alpha[j] = alpha[i] - s * change, alpha[j] + change
        wanted = {k: y[k] - g[k] - y[j] * change * (K[j][k] - K[i][k]) for k in (i, j)}
        free = [wanted[k] for k in (i, j) if 0 < alpha[k] < C[k]]
        b = free[0] if free else sum(wanted.values()) / 2
        exact = E_i, E_j, eta, L, H, change, alpha[i], alpha[j], b
        assert_allclose(step[2:], np.array(exact, float), rtol=1e-9, atol=1e-9)


@both
def test_logging_changes_no_step_and_can_go_to_stderr(backend, overlap, capsys):
    quiet = solve(Problem(*overlap), backend=backend)
    loud = solve(Problem(*overlap), backend=backend, options={"log": True})
    printed = capsys.readouterr()
    header, *lines = printed.err.splitlines()
    assert " ".join(header.split()) == "i j E_i E_j eta L H step alpha_i alpha_j b"
    assert (printed.out, len(lines)) == ("", quiet.iterations)
    assert_allclose(loud.alpha, quiet.alpha, atol=1e-12)


@both
def test_the_kkt_tolerance_is_kept(backend, overlap):
    problem = Problem(*overlap, kernel="rbf")
    loose, tight = (solve(problem, backend=backend, options={"tol": t}) for t in (0.1, 1e-9))
    assert (loose.status, loose.settings["tol"], tight.status) == ("inaccurate", 0.1, "optimal")
    short = 1 - loose.certificate.margins
    violation = max(short[loose.alpha < 1 - 1e-9].max(), -short[loose.alpha > 0].min())
    assert 0.01 < violation <= 0.1


@pytest.mark.parametrize("option", [{"tol": 0}, {"tol": "a"}, {"log": "a.txt"}, {"cache_size": -1}])
def test_a_bad_option_is_named(option, overlap):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        solve(Problem(*overlap), backend="smo-platt", options=option)


@both
@pytest.mark.parametrize("rows_kept", [2, 7])
def test_a_few_rows_give_the_same_steps_as_the_whole_matrix(backend, rows_kept, overlap):
    X, y = overlap
    problem = Problem(X, y, kernel="rbf", sample_weight=np.arange(len(y)) % 5)
    size = (rows_kept + 0.5) * 8 * len(problem.rows) / 2**20
    whole, few = (solve(problem, backend=backend, options={"cache_size": s}) for s in (99, size))
    assert (few.status, few.iterations) == ("optimal", whole.iterations)
    assert_allclose(few.alpha, whole.alpha, atol=1e-9)


@both
def test_a_gram_matrix_of_80_gigabytes_is_not_made(backend):
    x = np.random.default_rng(0).uniform(1, 2, 100_000) * np.resize([1, -1], 100_000)
    problem = Problem(x[:, None], x > 0, kernel="rbf")
    tracemalloc.start()
    solution = solve(problem, backend=backend, options={"cache_size": 8, "max_iter": 30})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (solution.status, solution.iterations) == ("iteration_limit", 30)
    assert solution.certificate.dual > 0
    assert peak < 100e6
